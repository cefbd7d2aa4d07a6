package patch

import (
	"cmp"
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// stage orders the operations of one patch.
type stage int

const (
	// parents are created from the top down, before anything is put in them. So two changes can need the same one.
	parents stage = iota
	// values are written while every item still has the index that the object gave it.
	values
	// shifts remove items and put items first, in the deepest lists first.
	shifts
)

// statement is an operation of the JSON patch, in its loops.
type statement struct {
	place
	stage stage
	// rank orders the statements of a stage.
	rank int
	// patch is the JSONPatch, and needed a test that statements with an equal patch have in common.
	patch, needed expr.Expr
	// backward runs the loops from their ends.
	backward bool
}

// Write returns the list of JSONPatch that makes the operations.
func Write(operations []Operation) expr.Expr {
	var all []statement
	for _, o := range operations {
		all = append(append(all, o.parents()...), o.statement())
	}
	all = combine(all)
	slices.SortStableFunc(all, func(a, b statement) int { return cmp.Or(cmp.Compare(a.stage, b.stage), cmp.Compare(a.rank, b.rank)) })
	lists := make([]expr.Expr, len(all))
	for i, s := range all {
		if len(s.loops) == 0 {
			s.outer = expr.And(s.needed, s.outer)
		} else {
			s.inner = expr.And(s.needed, s.inner)
		}
		lists[i] = s.collect(s.patch, s.backward)
	}
	return expr.Sum(lists...)
}

func jsonPatch(op string, path, value expr.Expr) expr.Expr {
	fields := []expr.Entry{{Key: expr.String("op"), Value: expr.String(op)}, {Key: expr.String("path"), Value: path}}
	if value != nil {
		fields = append(fields, expr.Entry{Key: expr.String("value"), Value: value})
	}
	return expr.Struct(patchType, fields...)
}

func (o Operation) statement() statement {
	s := statement{place: o.place, stage: values, needed: expr.True}
	switch path := pointer(o.steps); {
	case o.Verb == Remove && o.isItem():
		s.patch, s.stage, s.rank, s.backward = jsonPatch("remove", path, nil), shifts, -2*len(o.steps), true
	case o.Verb == Remove:
		s.patch = jsonPatch("remove", path, nil)
	case o.Verb == Add && o.first:
		s.patch, s.stage, s.rank, s.backward = jsonPatch("add", expr.Concat(path, expr.String("/0")), o.Value), shifts, -2*len(o.steps)-1, true
	case o.Verb == Add:
		s.patch = jsonPatch("add", expr.Concat(path, expr.String("/-")), o.Value)
	case o.isItem():
		s.patch = jsonPatch("replace", path, o.Value)
	default:
		s.patch = jsonPatch("add", path, o.Value)
	}
	return s
}

// parents returns the statements that create what the operation writes into.
func (o Operation) parents() (statements []statement) {
	if o.Verb == Remove {
		return nil
	}
	for depth := o.known + 1; depth <= len(o.steps); depth++ {
		parent, empty := o.place, expr.Map()
		parent.steps = o.steps[:depth]
		if depth == len(o.steps) {
			if o.Verb != Add {
				break
			}
			empty = expr.List()
		}
		if key, _ := expr.AsString(o.steps[0].name); depth > 1 || key != "metadata" {
			statements = append(statements, statement{
				place: parent, stage: parents, rank: depth, patch: jsonPatch("add", pointer(parent.steps), empty), needed: expr.Not(parent.present()),
			})
		}
	}
	return statements
}

// combine makes one statement of those with an equal patch in equal loops. To remove or add an item twice would be wrong.
func combine(statements []statement) (combined []statement) {
	index := map[string]int{}
	for _, s := range statements {
		s.place = s.onlyLoopsOf(s.patch)
		key := expr.Print(s.patch)
		for _, l := range s.loops {
			key += "\x00" + l.item + expr.Print(l.over)
		}
		i, seen := index[key]
		if !seen {
			index[key], combined = len(combined), append(combined, s)
			continue
		}
		first := &combined[i]
		if len(s.loops) > 0 {
			first.inner = either(expr.And(first.outer, first.inner), expr.And(s.outer, s.inner))
		}
		first.outer = either(first.outer, s.outer)
	}
	return combined
}

func either(a, b expr.Expr) expr.Expr {
	text := expr.Print(b)
	if slices.ContainsFunc(expr.Terms(operators.LogicalOr, a), func(term expr.Expr) bool { return expr.Print(term) == text }) {
		return a
	}
	return expr.Or(a, b)
}

// onlyLoopsOf turns the loops that an expression does not depend on into tests, so that it is given once.
func (p place) onlyLoopsOf(e expr.Expr) place {
	var kept []loop
	readers := []expr.Expr{e}
	for _, l := range slices.Backward(p.loops) {
		if expr.Reads(expr.List(readers...), l.index, l.item) {
			kept, readers = slices.Insert(kept, 0, l), append(readers, l.over)
		} else {
			p.inner = l.exists(p.inner)
		}
	}
	if p.loops = kept; len(kept) == 0 {
		p.outer, p.inner = expr.And(p.outer, p.inner), expr.True
	}
	return p
}

// collect returns the list of an expression's values, in each pass of the loops in which the tests hold.
func (p place) collect(e expr.Expr, backward bool) expr.Expr {
	var list expr.Expr
	switch len(p.loops) {
	case 0:
		return expr.If(expr.And(p.outer, p.inner), expr.List(e), expr.List())
	case 1:
		list = p.loops[0].transform(p.inner, e, backward)
	default:
		list = p.flatten(e, backward)
	}
	return expr.If(p.outer, list, expr.List())
}

func (l loop) transform(test, e expr.Expr, backward bool) expr.Expr {
	if backward && !l.isMap {
		index := expr.Template("size(_0) - 1 - _1", l.over, expr.Ident(l.index))
		mirrored := map[string]expr.Expr{l.index: index, l.item: expr.Call(operators.Index, l.over, index)}
		test, e = expr.Substitute(test, mirrored), expr.Substitute(e, mirrored)
	}
	if expr.IsBool(test, true) {
		return expr.Method(l.over, "transformList", expr.Ident(l.index), expr.Ident(l.item), e)
	}
	return expr.Method(l.over, "transformList", expr.Ident(l.index), expr.Ident(l.item), test, e)
}

// flatten does without the function of that name, which Kubernetes 1.34 lacks. The nested loops write
// down each pass as a pointer, such as /0/2, and one more loop reads the items back from those.
func (p place) flatten(e expr.Expr, backward bool) expr.Expr {
	const separator = "~~" // No pointer holds it.
	pass := expr.Ident("pass")
	var steps []step
	bindings := map[string]expr.Expr{}
	for i, l := range p.loops {
		steps = append(steps, step{expr.Ident(l.index), !l.isMap})
		index := expr.Template("int(_0[_1])", pass, expr.Int(int64(i+1)))
		if l.isMap {
			index = expr.Template(`_0[_1].replace("~1", "/").replace("~0", "~")`, pass, expr.Int(int64(i+1)))
		}
		bindings[l.item], bindings[l.index] = expr.Call(operators.Index, expr.Substitute(l.over, bindings), index), index
	}
	passes, test := pointer(steps), p.inner
	for _, l := range slices.Backward(p.loops) {
		passes, test = expr.Method(l.transform(test, passes, backward), "join", expr.String(separator)), expr.True
	}
	passes = expr.Template(`_0.split(_1).map(text, text != "", text.split("/"))`, passes, expr.String(separator))
	return expr.Loop(passes, "map", "pass", expr.Substitute(e, bindings))
}
