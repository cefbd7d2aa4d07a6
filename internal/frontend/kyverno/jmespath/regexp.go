package jmespath

import (
	"regexp"
	"regexp/syntax"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

func (c *call) regexp() (*regexp.Regexp, *syntax.Regexp) {
	pattern := c.constant(0, "regular expression")
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err == nil {
		// An open \Q would swallow whatever is put after it.
		_, err = regexp.Compile(entirely(pattern))
	}
	if err != nil {
		symbolic.Reject("invalid-jmespath", "%s(): %v", c.name, err)
	}
	return regexp.MustCompile(pattern), tree
}

// entirely returns a pattern that only a whole text can match.
func entirely(pattern string) string { return "^(?:" + pattern + ")$" }

func regexMatch(c *call) symbolic.Value {
	subject := c.args[1].String().Leaf().Expr()
	if _, constant := c.args[0].Constant(); !constant {
		return symbolic.Test(expr.Method(subject, "matches", c.args[0].Expr()))
	}
	compiled, _ := c.regexp()
	return symbolic.Test(simplify.Matches(subject, compiled.String()))
}

// regexReplace has only find and findAll to work with, which give neither positions nor groups.
func regexReplace(c *call) symbolic.Value {
	compiled, tree := c.regexp()
	subject, replacement := c.args[1].String().Leaf(), c.args[2].String().Leaf()
	literal := c.name == "regex_replace_all_literal"
	with, constant := replacement.ConstantText()
	if text, ok := subject.ConstantText(); ok && constant && literal {
		return symbolic.Const(compiled.ReplaceAllLiteralString(text, with))
	} else if ok && constant {
		return symbolic.Const(compiled.ReplaceAllString(text, with))
	}
	replace := func(expr.Expr) expr.Expr { return replacement.Expr() }
	if !literal && constant {
		replace = c.expansion(compiled, tree, with)
	} else if !literal && replacement.Format() == symbolic.Free {
		c.refuse("cannot be translated with a replacement from the request, which may name a group")
	}
	pattern := compiled.String()
	// Where nothing is put in, an empty match changes nothing.
	if constant && with == "" && tree.Op == syntax.OpStar && tree.Flags&syntax.NonGreedy == 0 {
		tree.Op = syntax.OpPlus
		pattern = tree.String()
	}
	text, parts := subject.Expr(), symbolic.RegexpParts(tree)
	match := expr.Method(text, "find", expr.String(pattern))
	var replaced expr.Expr
	switch first, last := parts[0].Op == syntax.OpBeginText, parts[len(parts)-1].Op == syntax.OpEndText; {
	case first && last:
		replaced = replace(text)
	case first:
		replaced = expr.Template(`_2 + _0.substring(size(_1))`, text, match, replace(match))
	case last:
		replaced = expr.Template(`_0.substring(0, size(_0) - size(_1)) + _2`, text, match, replace(match))
	case symbolic.LooksAround(tree) || regexp.MustCompile(pattern).MatchString(""):
		c.refuse("cannot be translated for a regular expression that matches the empty text, or has an anchor inside it")
	default:
		// The text is cut into matches and single other characters.
		pieces, piece := expr.Method(text, "findAll", expr.String("(?:"+pattern+")|(?s:.)")), simplify.Variable("piece")
		replaced = expr.If(simplify.Matches(piece, entirely(pattern)), replace(piece), piece)
		return symbolic.Text(expr.Method(simplify.Bind(pieces, "map", piece, replaced), "join"), symbolic.Free)
	}
	return symbolic.Text(expr.If(simplify.Matches(text, pattern), replaced, text), symbolic.Free)
}

// RegexReplace returns the CEL that replaces each match of a regular expression in a text. The
// replacement names groups as Go's regexp does. It gives up with a symbolic.Fault.
func RegexReplace(text expr.Expr, pattern string, replacement expr.Expr) expr.Expr {
	args := []symbolic.Value{symbolic.Const(pattern), symbolic.Text(text, symbolic.Free), symbolic.Text(replacement, symbolic.Free)}
	return regexReplace(&call{args: args, fails: expr.False}).Expr()
}
