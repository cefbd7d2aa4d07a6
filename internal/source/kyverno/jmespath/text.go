package jmespath

import (
	"fmt"
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/logic"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/sym"
)

const (
	str         = sym.String
	strOrNumber = sym.String | sym.Number
)

var textFunctions = map[string]function{
	"starts_with":               {takes: takes(str, str), translate: giving(sym.Bool, "_0.startsWith(_1)")},
	"ends_with":                 {takes: takes(str, str), translate: giving(sym.Bool, "_0.endsWith(_1)")},
	"equal_fold":                {takes: takes(str, str), translate: equalFold},
	"compare":                   {takes: takes(str, str), translate: giving(sym.Int, "_0 < _1 ? -1 : _0 > _1 ? 1 : 0")},
	"to_upper":                  {takes: takes(str), translate: changeCase("upperAscii", strings.ToUpper)},
	"to_lower":                  {takes: takes(str), translate: changeCase("lowerAscii", strings.ToLower)},
	"to_string":                 {takes: takes(sym.AnyKind), translate: func(c *call) sym.Value { return c.args[0].ToString() }},
	"to_boolean":                {takes: takes(str), translate: toBoolean},
	"join":                      {takes: takes(str, sym.List), translate: join},
	"split":                     {takes: takes(str, str), translate: split},
	"replace":                   {takes: takes(str, str, str, sym.Number), translate: giving(str, "_0.replace(_1, _2, int(_3))")},
	"replace_all":               {takes: takes(str, str, str), translate: giving(str, "_0.replace(_1, _2)")},
	"trim":                      {takes: takes(str, str), translate: trim},
	"trim_prefix":               {takes: takes(str, str), translate: giving(str, "_0.startsWith(_1) ? _0.substring(size(_1)) : _0")},
	"truncate":                  {takes: takes(str, sym.Number), translate: truncate},
	"pattern_match":             {takes: takes(str, strOrNumber), translate: func(c *call) sym.Value { return sym.Test(sym.Glob(c.args[0], c.args[1])) }},
	"regex_match":               {takes: takes(str, strOrNumber), translate: regexMatch},
	"regex_replace_all":         {takes: takes(str, strOrNumber, strOrNumber), translate: regexReplace},
	"regex_replace_all_literal": {takes: takes(str, strOrNumber, strOrNumber), translate: regexReplace},
	"path_canonicalize":         {takes: takes(str), translate: giving(str, cleanPath)},
	"semver_compare":            {takes: takes(str, str), translate: semverCompare},
	"image_normalize":           {takes: takes(str), translate: func(c *call) sym.Value { return Image(c.args[0]).Field("reference") }},
}

// giving is a function that one template translates.
func giving(kind sym.Kind, template string) func(*call) sym.Value {
	return func(c *call) sym.Value { return sym.Of(c.template(template), sym.Type{Kinds: kind}) }
}

// cleanPath is Go's path.Clean, but for leaving "" as it is. With the depth after each segment at
// hand, a name stays if no later segment goes above it, and .. stays if it goes above all before it.
const cleanPath = `_0 == "" ? "" : [_0.split("/").filter(name, name != "" && name != ".")].map(names,
	[names.transformList(i, name, names.transformList(j, other, j <= i, other == ".." ? -1 : 1).sum())].map(depths,
		names.transformList(i, name, name == ".."
			? !_0.startsWith("/") && depths[i] < 0 && depths.all(j, depth, j >= i || depth > depths[i])
			: depths.all(j, depth, j <= i || depth >= depths[i]), name).join("/"))[0])
	.map(path, _0.startsWith("/") ? "/" + path : path == "" ? "." : path)[0]`

func changeCase(method string, change func(string) string) func(*call) sym.Value {
	return func(c *call) sym.Value {
		if text, ok := c.args[0].ConstantText(); ok {
			return sym.Const(change(text))
		}
		return sym.Text(expr.Method(c.args[0].Expr(), method), min(c.args[0].Format(), sym.Plain))
	}
}

func equalFold(c *call) sym.Value {
	return sym.Test(c.template(`_0.matches("(?i)^\\Q" + _1.replace("\\E", "\\E\\\\E\\Q") + "\\E$")`))
}

func toBoolean(c *call) sym.Value {
	c.needs(logic.Matches(c.args[0].Expr(), "(?i)^(true|false)$"))
	return sym.Test(logic.Matches(c.args[0].Expr(), "(?i)^true$"))
}

func join(c *call) sym.Value {
	items := c.args[1].Items()
	c.needs(allAre(items, str))
	text := func(item sym.Value) expr.Expr {
		if item.Kinds()&str == 0 {
			return expr.String("")
		}
		return expr.Call("string", item.Only(str).Expr())
	}
	if fixed, ok := items.Fixed(); ok && len(fixed) > 0 && c.args[1].ItemType().Kinds == str {
		parts := []sym.Value{fixed[0].Leaf()}
		for _, item := range fixed[1:] {
			parts = append(parts, c.args[0], item.Leaf())
		}
		return sym.Concat(parts...)
	}
	return sym.Text(items.Reduce(text, func(list expr.Expr) expr.Expr { return expr.Method(list, "join", c.args[0].Expr()) }), sym.Free)
}

func split(c *call) sym.Value {
	text, ok := c.args[0].ConstantText()
	if separator, alsoOK := c.args[1].ConstantText(); ok && alsoOK {
		var parts []sym.Value
		for part := range strings.SplitSeq(text, separator) {
			parts = append(parts, sym.Const(part))
		}
		return sym.Tuple(parts...)
	}
	return sym.Of(c.template("_0.split(_1)"), sym.ListOf(sym.Type{Kinds: str, Format: min(c.args[0].Format(), sym.Plain)}))
}

func trim(c *call) sym.Value {
	var set strings.Builder
	for _, char := range c.constant(1, "set of characters") {
		fmt.Fprintf(&set, `\x{%x}`, char)
	}
	if set.Len() == 0 {
		return c.args[0]
	}
	kept := fmt.Sprintf("(?s)[^%[1]s](.*[^%[1]s])?", set.String())
	return sym.Text(expr.Method(c.args[0].Expr(), "find", expr.String(kept)), min(c.args[0].Format(), sym.Plain))
}

func truncate(c *call) sym.Value {
	text, length := c.args[0].Expr(), c.args[1].Int()
	cut := expr.If(logic.Compare(operators.Less, length, expr.Int(0)), expr.String(""),
		expr.Template("size(_0) > _1 ? _0.substring(0, _1) : _0", text, length))
	return sym.Text(cut, min(c.args[0].Format(), sym.Plain))
}
