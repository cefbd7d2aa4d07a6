package patch

import (
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// place is a field of the object, within some loops and behind some tests. Its methods return copies.
type place struct {
	// outer is tested before the loops, and inner within the last.
	outer, inner expr.Expr
	loops        []loop
	steps        []step
	// base is the value after the first `known` steps. It is always there: the object, or an item.
	base  expr.Expr
	known int
	// t is the type of the value, and holder that of what it is in.
	t, holder *schema.Type
}

// loop runs over a list or a map. Its variables are named for its depth, so equal loops have equal texts.
type loop struct {
	index, item string
	over        expr.Expr
	// source is over, without the test that may stand before it.
	source expr.Expr
	isMap  bool
}

// step is a key or an index, which only a request may be able to tell.
type step struct {
	name    expr.Expr
	isIndex bool
}

func start(root Root) place {
	p := place{outer: expr.True, inner: expr.True, base: expr.Ident("object")}
	for _, s := range root.Path {
		p = p.key(expr.String(s.Key))
	}
	p.t = root.Type
	return p
}

func (p place) where(test expr.Expr) place {
	if len(p.loops) == 0 {
		p.outer = expr.And(p.outer, test)
	} else {
		p.inner = expr.And(p.inner, test)
	}
	return p
}

// within returns the same field inside one more loop.
func (p place) within(over expr.Expr, isMap bool) place {
	depth := ""
	if len(p.loops) > 0 {
		depth = strconv.Itoa(len(p.loops) + 1)
	}
	p.loops = append(slices.Clip(p.loops), loop{index: "at" + depth, item: "it" + depth, over: over, source: over, isMap: isMap})
	return p
}

// over is within for a collection that may be an error where the tests so far do not hold.
func (p place) over(collection expr.Expr, isMap bool) place {
	empty := expr.List()
	if isMap {
		empty = expr.Map()
	}
	p = p.within(collection, isMap)
	if !expr.IsBool(p.inner, true) {
		p.loops[len(p.loops)-1].over = expr.If(p.inner, expr.Dyn(collection), empty)
	}
	return p
}

func (p place) innermost() loop { return p.loops[len(p.loops)-1] }

func (p place) key(name expr.Expr) place {
	text, _ := expr.AsString(name)
	p.holder = p.t
	p.t, _ = p.t.Field(text)
	p.steps = append(slices.Clip(p.steps), step{name: name})
	return p
}

// index leads to one item, in the lists that have it.
func (p place) index(i int) place {
	at := expr.Int(int64(i))
	p = p.where(expr.Template("size(_0) > _1", p.items(), at))
	return p.item(step{at, true}, expr.Call(operators.Index, p.value(), at))
}

// each leads to every item of a list or entry of a map. What has no known shape is taken to be a list.
func (p place) each() place {
	enter := p.within
	if expr.IsCall(p.base, operators.Index) {
		enter = p.over // The item at an index may not be there.
	}
	if p.t.Shape() == schema.Map {
		p = enter(expr.OrValue(p.optional(), expr.Map()), true)
	} else {
		p = enter(p.items(), false)
	}
	return p.itemOf(p.innermost())
}

func (p place) itemOf(l loop) place {
	return p.item(step{expr.Ident(l.index), !l.isMap}, expr.Ident(l.item))
}

func (p place) item(s step, value expr.Expr) place {
	p.steps = append(slices.Clip(p.steps), s)
	p.base, p.known, p.holder, p.t = value, len(p.steps), p.t, p.t.Elem()
	return p
}

func (p place) isItem() bool { return len(p.steps) > 0 && p.steps[len(p.steps)-1].isIndex }

// value reads the field, and fails if it is absent.
func (p place) value() expr.Expr { return p.read(expr.Select, operators.Index) }

func (p place) optional() expr.Expr {
	if p.known == len(p.steps) {
		return expr.Template("optional.of(_0)", p.base)
	}
	return p.read(expr.Optional, operators.OptIndex)
}

func (p place) read(constant func(expr.Expr, ...string) expr.Expr, computed string) expr.Expr {
	e := p.base
	for _, s := range p.steps[p.known:] {
		if key, ok := expr.AsString(s.name); ok {
			e = constant(e, key)
		} else {
			e = expr.Call(computed, e, s.name)
		}
	}
	return e
}

// present takes null for absent, as the API server does when it stores an object.
func (p place) present() expr.Expr {
	if p.known == len(p.steps) {
		return expr.True
	}
	return expr.Template("_0.orValue(null) != null", p.optional())
}

// items returns the list at the field, or an empty one.
func (p place) items() expr.Expr {
	if p.t.Shape() == schema.List && !p.encoding().Nullable {
		return expr.OrValue(p.optional(), expr.List())
	}
	return expr.If(p.present(), p.value(), expr.List())
}

func (p place) encoding() schema.Encoding {
	if p.holder.Shape() != schema.Object {
		return schema.Encoding{}
	}
	key, _ := expr.AsString(p.steps[len(p.steps)-1].name)
	return p.holder.Encoding(key)
}

// isRead reports whether an expression is the list at the field, however it allows for its absence.
func (p place) isRead(e expr.Expr) bool {
	for e = expr.Bare(e); expr.IsCall(e, "orValue") && expr.IsEmptyList(expr.Bare(expr.Children(e)[1])); {
		e = expr.Bare(expr.Children(e)[0])
	}
	chain := expr.AsChain(e)
	for i := range chain.Steps {
		chain.Steps[i].Optional = false
	}
	return expr.Print(chain.Expr()) == expr.Print(p.value())
}

// exists tests whether the place's tests and a further one hold in any pass of its loops.
func (p place) exists(test expr.Expr) expr.Expr {
	test = expr.And(p.inner, test)
	for _, l := range slices.Backward(p.loops) {
		test = l.exists(test)
	}
	return expr.And(p.outer, test)
}

func (l loop) exists(test expr.Expr) expr.Expr {
	if l.isMap || expr.Reads(test, l.index) {
		return expr.Method(l.over, "exists", expr.Ident(l.index), expr.Ident(l.item), test)
	}
	return expr.Loop(l.over, "exists", l.item, test)
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// escapeKey returns a key as a JSON pointer spells it.
func escapeKey(key expr.Expr) expr.Expr {
	if text, ok := expr.AsString(key); ok {
		return expr.String(pointerEscapes.Replace(text))
	}
	return expr.Template(`_0.replace("~", "~0").replace("/", "~1")`, key)
}

// pointer returns the JSON pointer of some steps.
func pointer(steps []step) expr.Expr {
	var parts []expr.Expr
	for _, s := range steps {
		if s.isIndex {
			parts = append(parts, expr.String("/"), s.number())
		} else {
			parts = append(parts, expr.String("/"), escapeKey(s.name))
		}
	}
	return expr.Concat(parts...)
}

// display returns some steps as a field path.
func display(steps []step) expr.Expr {
	var parts []expr.Expr
	for i, s := range steps {
		switch key, constant := expr.AsString(s.name); {
		case s.isIndex:
			parts = append(parts, expr.String("["), s.number(), expr.String("]"))
		case !constant:
			parts = append(parts, expr.String("["), expr.Template("strings.quote(_0)", s.name), expr.String("]"))
		case i == 0:
			parts = append(parts, expr.String(fieldpath.Of(key).String()))
		default:
			parts = append(parts, expr.String(strings.TrimPrefix(fieldpath.Of("_", key).String(), "_")))
		}
	}
	return expr.Concat(parts...)
}

func (s step) number() expr.Expr {
	if value, ok := expr.AsLiteral(s.name); ok {
		return expr.String(strconv.FormatInt(value.(int64), 10))
	}
	return expr.Call("string", s.name)
}

func pattern(steps []step) (path fieldpath.Path) {
	for _, s := range steps {
		switch name, _ := expr.AsLiteral(s.name); name := name.(type) {
		case string:
			path = path.Key(name)
		case int64:
			path = path.Index(int(name))
		default:
			path = path.Each()
		}
	}
	return path
}
