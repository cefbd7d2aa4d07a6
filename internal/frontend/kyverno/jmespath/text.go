package jmespath

import (
	"fmt"
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

const (
	str         = symbolic.String
	strOrNumber = symbolic.String | symbolic.Number
)

var textFunctions = map[string]function{
	"starts_with":               {takes: takes(str, str), translate: giving(symbolic.Bool, "_0.startsWith(_1)")},
	"ends_with":                 {takes: takes(str, str), translate: giving(symbolic.Bool, "_0.endsWith(_1)")},
	"equal_fold":                {takes: takes(str, str), translate: giving(symbolic.Bool, `_0.matches("(?i)^\\Q" + _1.replace("\\E", "\\E\\\\E\\Q") + "\\E$")`)},
	"compare":                   {takes: takes(str, str), translate: giving(symbolic.Int, "_0 < _1 ? -1 : _0 > _1 ? 1 : 0")},
	"to_upper":                  {takes: takes(str), translate: changeCase("upperAscii", strings.ToUpper)},
	"to_lower":                  {takes: takes(str), translate: changeCase("lowerAscii", strings.ToLower)},
	"to_string":                 {takes: takes(symbolic.AnyKind), translate: func(c *call) symbolic.Value { return c.args[0].ToString() }},
	"to_boolean":                {takes: takes(str), translate: toBoolean},
	"join":                      {takes: takes(str, symbolic.List), translate: join},
	"split":                     {takes: takes(str, str), translate: split},
	"replace":                   {takes: takes(str, str, str, symbolic.Number), translate: giving(str, "_0.replace(_1, _2, int(_3))")},
	"replace_all":               {takes: takes(str, str, str), translate: giving(str, "_0.replace(_1, _2)")},
	"trim":                      {takes: takes(str, str), translate: trim},
	"trim_prefix":               {takes: takes(str, str), translate: giving(str, "_0.startsWith(_1) ? _0.substring(size(_1)) : _0")},
	"truncate":                  {takes: takes(str, symbolic.Number), translate: truncate},
	"pattern_match":             {takes: takes(str, strOrNumber), translate: func(c *call) symbolic.Value { return symbolic.Test(symbolic.Glob(c.args[0], c.args[1])) }},
	"regex_match":               {takes: takes(str, strOrNumber), translate: regexMatch},
	"regex_replace_all":         {takes: takes(str, strOrNumber, strOrNumber), translate: regexReplace},
	"regex_replace_all_literal": {takes: takes(str, strOrNumber, strOrNumber), translate: regexReplace},
	"path_canonicalize":         {takes: takes(str), translate: giving(str, cleanPath)},
	"semver_compare":            {takes: takes(str, str), translate: semverCompare},
	"image_normalize":           {takes: takes(str), translate: func(c *call) symbolic.Value { return Image(c.args[0], c.defaultRegistry).Field("reference") }},
}

// giving is a function that one template translates.
func giving(kind symbolic.Kind, template string) func(*call) symbolic.Value {
	return func(c *call) symbolic.Value { return symbolic.Of(c.template(template), symbolic.Type{Kinds: kind}) }
}

// cleanPath is Go's path.Clean, but for leaving "" as it is. With the depth after each segment at
// hand, a name stays if no later segment goes above it, and .. stays if it goes above all before it.
const cleanPath = `_0 == "" ? "" : [_0.split("/").filter(name, name != "" && name != ".")].map(names,
	[names.transformList(i, name, names.transformList(j, other, j <= i, other == ".." ? -1 : 1).sum())].map(depths,
		names.transformList(i, name, name == ".."
			? !_0.startsWith("/") && depths[i] < 0 && depths.all(j, depth, j >= i || depth > depths[i])
			: depths.all(j, depth, j <= i || depth >= depths[i]), name).join("/"))[0])
	.map(path, _0.startsWith("/") ? "/" + path : path == "" ? "." : path)[0]`

func changeCase(method string, change func(string) string) func(*call) symbolic.Value {
	return func(c *call) symbolic.Value {
		if text, ok := c.args[0].ConstantText(); ok {
			return symbolic.Const(change(text))
		}
		return symbolic.Text(expr.Method(c.args[0].Expr(), method), min(c.args[0].Format(), symbolic.Plain))
	}
}

func toBoolean(c *call) symbolic.Value {
	c.needs(simplify.Matches(c.args[0].Expr(), "(?i)^(true|false)$"))
	return symbolic.Test(simplify.Matches(c.args[0].Expr(), "(?i)^true$"))
}

func join(c *call) symbolic.Value {
	items := c.args[1].Items()
	c.needs(allAre(items, str))
	if fixed, ok := items.Fixed(); ok && len(fixed) > 0 && c.args[1].ItemType().Kinds == str {
		parts := []symbolic.Value{fixed[0].Leaf()}
		for _, item := range fixed[1:] {
			parts = append(parts, c.args[0], item.Leaf())
		}
		return symbolic.Concat(parts...)
	}
	return symbolic.Text(items.Reduce(asString, func(list expr.Expr) expr.Expr { return expr.Method(list, "join", c.args[0].Expr()) }), symbolic.Free)
}

func split(c *call) symbolic.Value {
	text, ok := c.args[0].ConstantText()
	if separator, alsoOK := c.args[1].ConstantText(); ok && alsoOK {
		return symbolic.Strings(strings.Split(text, separator))
	}
	return symbolic.Of(c.template("_0.split(_1)"), symbolic.ListOf(symbolic.Type{Kinds: str, Format: min(c.args[0].Format(), symbolic.Plain)}))
}

func trim(c *call) symbolic.Value {
	var set strings.Builder
	for _, char := range c.constant(1, "set of characters") {
		fmt.Fprintf(&set, `\x{%x}`, char)
	}
	if set.Len() == 0 {
		return c.args[0]
	}
	kept := fmt.Sprintf("(?s)[^%[1]s](.*[^%[1]s])?", set.String())
	return symbolic.Text(expr.Method(c.args[0].Expr(), "find", expr.String(kept)), min(c.args[0].Format(), symbolic.Plain))
}

func truncate(c *call) symbolic.Value {
	text, length := c.args[0].Expr(), c.args[1].Int()
	cut := expr.If(simplify.Compare(operators.Less, length, expr.Int(0)), expr.String(""),
		expr.Template("size(_0) > _1 ? _0.substring(0, _1) : _0", text, length))
	return symbolic.Text(cut, min(c.args[0].Format(), symbolic.Plain))
}
