package builtin

import (
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	globsyntax "github.com/gobwas/glob/syntax"
	globast "github.com/gobwas/glob/syntax/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

func patterns() map[string]function {
	match := function{takes: []kind{text, text}, whole: true, emit: func(c Call) values {
		subject := term.Collapse(c.Args[1]).Expr()
		return symbolic.Spread(c.Args[0], text, func(pattern value) values {
			known, constant := pattern.ConstantText()
			if !constant {
				return truth(expr.Method(subject, "matches", pattern.Expr()))
			}
			return withRegexp(known, func(*regexp.Regexp) values { return truth(simplify.Matches(subject, known)) })
		})
	}}
	return map[string]function{
		"regex.match": match,
		"re_match":    match,
		"regex.is_valid": {takes: []kind{anything}, fold: func(c Call) values {
			_, err := regexp.Compile(c.text(0))
			return constant(c.Args[0].Kinds() == text && err == nil)
		}},
		"regex.find_n": {takes: []kind{text, text, number}, known: []int{0}, emit: func(c Call) values {
			return withRegexp(c.text(0), func(*regexp.Regexp) values {
				return wholes(c, func(c Call) values { return listOfTexts(c.cel("string(_1).findAll(_0, _2)")) }, 2)
			})
		}},
		"regex.replace": {takes: []kind{text, text, text}, known: []int{1, 2}, emit: replaceMatches, fold: func(c Call) values {
			return withRegexp(c.text(1), func(re *regexp.Regexp) values { return constant(re.ReplaceAllString(c.text(0), c.text(2))) })
		}},
		"regex.split": {takes: []kind{text, text}, known: []int{0}, emit: splitAtMatches, fold: func(c Call) values {
			return withRegexp(c.text(0), func(re *regexp.Regexp) values { return constantTexts(re.Split(c.text(1), -1)) })
		}},
		"regex.find_all_string_submatch_n": {takes: []kind{text, text, symbolic.Int}, known: []int{0, 2}, emit: submatches},
		"glob.match":                       {takes: []kind{text, array | symbolic.Null, text}, known: []int{0, 1}, emit: matchGlob},
		"glob.quote_meta":                  {takes: []kind{text}, fold: func(c Call) values { return constant(globSpecials.ReplaceAllString(c.text(0), `\$0`)) }},
	}
}

var globSpecials = regexp.MustCompile(`[*?\\\[\]{}]`)

// withRegexp goes on if a pattern is sound.
func withRegexp(pattern string, then func(*regexp.Regexp) values) values {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil
	}
	return then(re)
}

// sequenceOf returns the parts of a sound pattern, of which each follows the one before.
func sequenceOf(pattern string) []*syntax.Regexp {
	re, _ := syntax.Parse(pattern, syntax.Perl)
	return symbolic.RegexpParts(re)
}

// replacing cuts a string into the matches of a pattern and single other characters, and joins them again.
// It returns nil for a pattern that could match nothing, or that looks around.
func replacing(subject expr.Expr, re *regexp.Regexp, replacement func(match expr.Expr) expr.Expr) expr.Expr {
	if re.MatchString("") || slices.ContainsFunc(sequenceOf(re.String()), symbolic.LooksAround) {
		return nil
	}
	part, group := simplify.Variable("part"), "(?:"+re.String()+")"
	parts := expr.Method(subject, "findAll", expr.String(group+"|(?s:.)"))
	return expr.Method(simplify.Bind(parts, operators.Map, part, expr.If(simplify.Matches(part, "^"+group+"$"), replacement(part), part)), "join", expr.String(""))
}

func replaceMatches(c Call) values {
	return withRegexp(c.text(1), func(re *regexp.Regexp) values {
		parts := sequenceOf(c.text(1))
		switch {
		case strings.Contains(c.text(2), "$"):
			return computed(c.unknown("cannot be compiled with a group in its replacement"), text)
		case parts[0].Op == syntax.OpBeginText:
			return computed(c.cel("_0.matches(_1) ? _2 + _0.substring(size(_0.find(_1))) : _0"), text)
		case parts[len(parts)-1].Op == syntax.OpEndText:
			return computed(c.cel("_0.matches(_1) ? _0.substring(0, size(_0) - size(_0.find(_1))) + _2 : _0"), text)
		}
		if replaced := replacing(c.Args[0].Expr(), re, func(expr.Expr) expr.Expr { return c.Args[2].Expr() }); replaced != nil {
			return computed(replaced, text)
		}
		return computed(c.unknown("cannot be compiled with a pattern that matches an empty string or has an anchor within it"), text)
	})
}

// splitAtMatches marks the matches with a code point that is no character, and splits there.
func splitAtMatches(c Call) values {
	return withRegexp(c.text(0), func(re *regexp.Regexp) values {
		marked := replacing(c.Args[1].Expr(), re, func(expr.Expr) expr.Expr { return expr.String("\uffff") })
		if marked == nil {
			return c.refuse("cannot be compiled with a pattern that matches an empty string or has an anchor")
		}
		return listOfTexts(expr.Method(marked, "split", expr.String("\uffff")))
	})
}

// replaceEach replaces in one pass, as strings.Replacer does.
func replaceEach(c Call) values {
	known, _ := c.Args[0].Constant()
	pairs, _ := known.(map[string]any)
	var olds []string
	for _, old := range slices.Sorted(maps.Keys(pairs)) {
		if _, isText := pairs[old].(string); !isText {
			return nil
		}
		olds = append(olds, regexp.QuoteMeta(old))
	}
	if len(olds) == 0 {
		return term.Each(c.Args[1]).If(expr.Bool(pairs != nil))
	}
	replaced := replacing(c.Args[1].Expr(), regexp.MustCompile(strings.Join(olds, "|")), func(match expr.Expr) expr.Expr {
		return expr.Call(operators.Index, c.Args[0].Expr(), match)
	})
	if replaced == nil {
		return c.refuse("cannot be compiled for an empty string to replace")
	}
	return computed(replaced, text)
}

// submatches has no counterpart in CEL, which gives no groups. It still knows how many matches there
// are, and the whole of each.
func submatches(c Call) values {
	return withRegexp(c.text(0), func(re *regexp.Regexp) values {
		if subject, known := c.Args[1].ConstantText(); known {
			limit, _ := c.Args[2].Constant()
			return term.Each(term.NewArray(symbolic.FromSlice(re.FindAllStringSubmatch(subject, int(limit.(int64))), symbolic.Strings)))
		}
		groups := slices.Repeat([]value{term.Of(c.unknown("gives groups, which the API server's CEL cannot"), text)}, re.NumSubexp())
		return term.Each(term.NewArray(symbolic.Over(c.cel("string(_1).findAll(_0, _2)"), "found", func(found expr.Expr) values {
			return term.Each(symbolic.Tuple(append([]value{term.Of(found, text)}, groups...)...))
		})))
	})
}

func matchGlob(c Call) values {
	var delimiters string
	given, _ := c.Args[1].Items().Fixed()
	for _, delimiter := range given {
		character, _ := delimiter.ConstantText()
		if delimiters += character; len([]rune(character)) != 1 {
			return nil
		}
	}
	if c.Args[1].Kinds() == array && delimiters == "" {
		delimiters = "."
	}
	tree, err := globsyntax.Parse(c.text(0))
	if err != nil {
		return nil
	}
	ordinary := "."
	if delimiters != "" {
		ordinary = "[^" + inClass(delimiters) + "]"
	}
	pattern := "(?s)^" + globRegexp(tree, ordinary) + "$"
	return withRegexp(pattern, func(*regexp.Regexp) values { return truth(simplify.Matches(c.Args[2].Expr(), pattern)) })
}

// globRegexp translates a glob, given the pattern of a character that is no delimiter.
func globRegexp(node *globast.Node, ordinary string) string {
	var parts []string
	for _, child := range node.Children {
		parts = append(parts, globRegexp(child, ordinary))
	}
	open := map[bool]string{false: "[", true: "[^"}
	switch part := node.Value.(type) {
	case globast.Text:
		return regexp.QuoteMeta(part.Text)
	case globast.List:
		return open[part.Not] + inClass(part.Chars) + "]"
	case globast.Range:
		return open[part.Not] + inClass(string(part.Lo)) + "-" + inClass(string(part.Hi)) + "]"
	}
	switch node.Kind {
	case globast.KindAnyOf:
		return "(" + strings.Join(parts, "|") + ")"
	case globast.KindAny:
		return ordinary + "*"
	case globast.KindSuper:
		return ".*"
	case globast.KindSingle:
		return ordinary
	}
	return strings.Join(parts, "")
}
