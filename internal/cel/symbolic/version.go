package symbolic

import (
	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
)

const (
	versionNumber = `(0|[1-9][0-9]{0,18})`
	versionWord   = `(0|[1-9][0-9]{0,18}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)`
	versionSyntax = `^` + versionNumber + `([.]` + versionNumber + `){2}(-` + versionWord + `([.]` + versionWord + `)*)?` +
		`([+][0-9A-Za-z-]+([.][0-9A-Za-z-]+)*)?$`
)

// IsVersion tests whether a string, which is a leaf, is a semantic version.
func (v Value) IsVersion() expr.Expr {
	if v.constant != nil {
		return simplify.Matches(v.Expr(), versionSyntax)
	}
	return expr.And(expr.Bool(v.typ.Format <= Plain), expr.Call("isSemver", v.cel))
}

// CompareVersions applies an operator to two semantic versions.
func CompareVersions(operator string, a, b Value) expr.Expr {
	return expr.Call(operator, expr.Template("semver(_0).compareTo(semver(_1))", a.Expr(), b.Expr()), expr.Int(0))
}

// versionKey makes a string of a version that sorts as the version does. A number is preceded by a
// character for its length, and a word of the pre-release by a higher one.
const versionKey = `[_0.split("+")[0].split("-", 2)].map(parts, parts.map(part, part.split(".").map(word,
	(word.matches("^[0-9]+$") ? "@ABCDEFGHIJKLMNOPQRS".charAt(size(word)) : "Z") + word).join(" ")).join("!") + (size(parts) == 1 ? "~" : ""))[0]`

// Library spells the CEL of this package for API servers that have no semantic versions.
var Library = dialect.Library{
	"isSemver": {Since: expr.Semver, Rewrite: func(operands []expr.Expr) (expr.Expr, error) {
		return simplify.Matches(operands[0], versionSyntax), nil
	}},
	".compareTo": {Since: expr.Semver, Rewrite: func(operands []expr.Expr) (expr.Expr, error) {
		if !expr.IsCall(operands[0], "semver") {
			return nil, nil
		}
		key := func(version expr.Expr) expr.Expr { return expr.Template(versionKey, expr.Children(version)[0]) }
		return expr.Template("[[_0, _1]].map(keys, keys[0] < keys[1] ? -1 : keys[0] > keys[1] ? 1 : 0)[0]", key(operands[0]), key(operands[1])), nil
	}},
}
