package jmespath

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

var (
	versionBound    = regexp.MustCompile(`^([<>!=]*)\s*([^\s<>!=]+)\s*`)
	versionWildcard = regexp.MustCompile(`^(\d{1,9})(?:\.(\d{1,9}))?(?:\.x)+$`)
	versionOrders   = map[string]string{
		"": operators.Equals, "=": operators.Equals, "==": operators.Equals, "!": operators.NotEquals, "!=": operators.NotEquals,
		"<": operators.Less, "<=": operators.LessEquals, ">": operators.Greater, ">=": operators.GreaterEquals,
	}
)

// semverCompare tests a version against a range such as ">=1.2.0 <2.0.0 || 3.x". What is no version counts as 0.0.0.
func semverCompare(c *call) symbolic.Value {
	version := symbolic.Choose(c.args[0].IsVersion(), c.args[0], symbolic.Const("0.0.0"))
	wanted := c.constant(1, "range")
	return symbolic.Test(version.When(symbolic.String, func(version symbolic.Value) expr.Expr {
		test := expr.False
		for alternative := range strings.SplitSeq(wanted, "||") {
			all, rest := expr.True, strings.TrimSpace(alternative)
			for more := true; more; more = rest != "" {
				bound := versionBound.FindStringSubmatch(rest)
				if bound == nil || versionOrders[bound[1]] == "" {
					symbolic.Reject("invalid-jmespath", "%q is not a range of versions", wanted)
				}
				all, rest = expr.And(all, withinBound(version, versionOrders[bound[1]], bound[2])), rest[len(bound[0]):]
			}
			test = expr.Or(test, all)
		}
		return test
	}))
}

func withinBound(version symbolic.Value, operator, bound string) expr.Expr {
	compare := func(operator, bound string) expr.Expr {
		if !expr.IsBool(symbolic.Const(bound).IsVersion(), true) {
			symbolic.Reject("invalid-jmespath", "%q is not a semantic version", bound)
		}
		return symbolic.CompareVersions(operator, version, symbolic.Const(bound))
	}
	parts := versionWildcard.FindStringSubmatch(bound)
	if parts == nil {
		return compare(operator, bound)
	}
	major, _ := strconv.Atoi(parts[1])
	minor, err := strconv.Atoi(parts[2])
	first, next := fmt.Sprintf("%d.%d.0", major, minor), fmt.Sprintf("%d.%d.0", major, minor+1)
	if err != nil {
		next = fmt.Sprintf("%d.0.0", major+1)
	}
	reached, passed := compare(operators.GreaterEquals, first), compare(operators.GreaterEquals, next)
	return map[string]expr.Expr{
		operators.GreaterEquals: reached, operators.Less: simplify.Not(reached),
		operators.Greater: passed, operators.LessEquals: simplify.Not(passed),
		operators.Equals: expr.And(reached, simplify.Not(passed)),
		// Kyverno's library asks for both at once, so that no version is unequal to 1.x.
		operators.NotEquals: expr.False,
	}[operator]
}
