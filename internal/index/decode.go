package index

import (
	"strconv"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// mostEntries is the size of the largest map that can be read where CEL builds maps only from literals.
const mostEntries = 32

// encoded is a value as Shape.encode wrote it: a CEL string, but for its first characters.
type encoded struct {
	text expr.Expr
	skip int64
}

func (e encoded) isPresent() expr.Expr {
	return expr.Template("size(_0) > _1", e.text, expr.Int(e.skip))
}

func (e encoded) afterTag() encoded { return encoded{e.text, e.skip + 1} }

func (e encoded) rest() expr.Expr { return expr.Method(e.text, "substring", expr.Int(e.skip)) }

func (e encoded) hasTag(tag string) expr.Expr {
	if e.skip == 0 {
		return expr.Method(e.text, "startsWith", expr.String(tag))
	}
	return expr.Equal(expr.Method(e.text, "charAt", expr.Int(e.skip)), expr.String(tag))
}

func unescape(text expr.Expr) expr.Expr {
	return expr.Method(text, "replace", expr.String(escapedMark), expr.String(mark))
}

func split(text expr.Expr, separator string) expr.Expr {
	return expr.Method(text, "split", expr.String(separator))
}

func item(list expr.Expr, i int) expr.Expr {
	return expr.Call(operators.Index, list, expr.Int(int64(i)))
}

// fail is an error whose text holds the reason.
func fail(reason string) expr.Expr {
	return expr.Template(`{"": dyn(0)}[_0]`, expr.String(reason))
}

// decoder writes the CEL that undoes Shape.encode at one depth.
type decoder struct {
	version expr.Version
	depth   int
}

func (d decoder) below() decoder { return decoder{d.version, d.depth + 1} }

// local names a loop variable, so that no level hides another.
func (d decoder) local(name string) (string, expr.Expr) {
	name += strconv.Itoa(d.depth)
	return name, expr.Ident(name)
}

// value gives a value of the type dyn.
func (d decoder) value(s *Shape, e encoded) expr.Expr {
	switch s.Form {
	case Presence:
		return expr.Dyn(expr.True)
	case Text:
		return expr.Dyn(unescape(e.afterTag().rest()))
	case Record:
		return expr.Dyn(d.record(s, e))
	case List:
		name, part := d.local("item")
		return expr.Dyn(expr.Loop(d.parts(e), "map", name, d.below().value(s.Elem, encoded{text: part})))
	case Map:
		return d.entries(s, e)
	case Scalar:
		return scalar(e)
	}
	if s.Elem != nil {
		return expr.If(expr.Or(e.hasTag(tagList), e.hasTag(tagMap)), d.entries(s, e), scalar(e))
	}
	return expr.If(e.hasTag(tagMap), expr.Dyn(d.record(s, e)), expr.If(e.hasTag(tagList), expr.Dyn(expr.List()), scalar(e)))
}

func scalar(e encoded) expr.Expr {
	body := e.afterTag().rest()
	value := expr.Dyn(fail("a looked-up value is nested too deeply"))
	for _, c := range []struct {
		tag   string
		value expr.Expr
	}{
		{tagNull, expr.Null}, {tagDouble, expr.Call("double", body)}, {tagFalse, expr.False}, {tagTrue, expr.True},
		{tagInt, expr.Call("int", body)}, {tagString, unescape(body)},
	} {
		value = expr.If(e.hasTag(c.tag), expr.Dyn(c.value), value)
	}
	return value
}

func (d decoder) record(s *Shape, e encoded) expr.Expr {
	names := s.fieldNames()
	local, parts := d.local("fields")
	entries := make([]expr.Entry, len(names))
	for i, name := range names {
		field := e.afterTag()
		if len(names) > 1 {
			field.text = item(parts, i)
		}
		if i > 0 {
			field.skip = 0
		}
		value := expr.Template("_0 ? optional.of(_1) : optional.none()", field.isPresent(), d.below().value(s.Fields[name], field))
		entries[i] = expr.Entry{Key: expr.String(name), Value: value, Optional: true}
	}
	if len(names) < 2 {
		return expr.Map(entries...)
	}
	return expr.Let(local, split(e.text, itemSeparator(d.depth)), expr.Map(entries...))
}

// parts gives the items of a list or the entries of a map, as text.
func (d decoder) parts(e encoded) expr.Expr {
	return expr.If(e.afterTag().isPresent(), split(e.afterTag().rest(), itemSeparator(d.depth)), expr.List())
}

// entries reads a Map, or the list or map of an Any.
func (d decoder) entries(s *Shape, e encoded) expr.Expr {
	pairName, pair := d.local("pair")
	pairsName, pairs := d.local("pairs")
	valuesName, values := d.local("values")
	result := expr.Dyn(d.zip(pairs, values))
	if s.Form == Any {
		result = expr.If(e.hasTag(tagList), expr.Dyn(values), result)
	}
	return expr.Let(pairsName, expr.Loop(d.parts(e), "map", pairName, split(pair, keySeparator(d.depth))),
		expr.Let(valuesName, expr.Loop(pairs, "map", pairName, d.below().value(s.Elem, encoded{text: item(pair, 1)})), result))
}

// zip gives the map from the first text of each pair to the value at the same position.
func (d decoder) zip(pairs, values expr.Expr) expr.Expr {
	key := unescape(item(expr.Ident("pair"), 0))
	if d.version.Has(expr.TwoVariableLoops) {
		entry := expr.Template("{_0: _1[i]}", key, values)
		return expr.Method(pairs, "transformMapEntry", expr.Ident("i"), expr.Ident("pair"), entry)
	}
	// An older CEL has only literals, and leaves out an entry whose optional value is none.
	literal := "{"
	for i := range mostEntries {
		literal += "?keys[?" + strconv.Itoa(i) + `].orValue("` + mark + `"): _0[?` + strconv.Itoa(i) + "],"
	}
	tooMany := fail("a looked-up map has more than " + strconv.Itoa(mostEntries) + " entries, which needs Kubernetes 1.33")
	return expr.If(expr.Template("size(_0) > _1", pairs, expr.Int(mostEntries)), expr.Dyn(tooMany),
		expr.Dyn(expr.Let("keys", expr.Loop(pairs, "map", "pair", key), expr.Template(literal+"}", values))))
}
