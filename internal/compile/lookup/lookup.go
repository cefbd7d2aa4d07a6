// Package lookup rewrites the expressions of a bylaw that read other objects, or the clock, into
// ones that read an index, and plans that index.
//
// It takes three passes. The first gives each read of a lookup a table, keyed by what the loop around
// the read compares (narrow.go, key.go). The second follows the rows through the expressions, to find
// the fields that each table must keep (flow.go, usage.go). The third writes the CEL that reads the tables.
package lookup

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/index"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Name is the name under which expressions find the lookups.
const Name = "lookups"

// RequestNamespace gives the namespace of the request, which is empty for a kind without namespaces.
var RequestNamespace = expr.Template(`request.?namespace.orValue("")`)

// Lookup is a v1alpha1.Lookup, resolved.
type Lookup struct {
	Name   string
	Source index.Source
	// Type is nil for a kind whose schema is not known.
	Type *schema.Type
	// Namespace and ObjectName are nil unless they depend on the request. Constants are part of the Source.
	Namespace, ObjectName expr.Expr
	// MayHoldRequest is set if the bylaw may judge objects of the kind that it looks up.
	MayHoldRequest bool
}

// Variable is an expression that others read as variables.NAME.
type Variable struct {
	Name string
	Tree expr.Expr
}

// Planner rewrites the expressions of one bylaw.
type Planner struct {
	version expr.Version
	lookups map[string]*Lookup
	// written holds the bylaw's variables, and narrowed those that a narrowed expression reads, each after all that it reads.
	written  map[string]expr.Expr
	narrowed []Variable
	needed   map[string]bool
	tables   []*table
	// variables is the result.
	variables []Variable
}

type table struct {
	index.Table
	lookup *Lookup
	usage  *usage
}

// NewPlanner returns a planner for expressions that may read the lookups and variables.
// No loop in any of them may bind `lookups` or `variables`.
func NewPlanner(lookups []Lookup, variables []Variable, version expr.Version) *Planner {
	p := &Planner{version: version, lookups: map[string]*Lookup{}, written: map[string]expr.Expr{}, needed: map[string]bool{}}
	for i := range lookups {
		p.lookups[lookups[i].Name] = &lookups[i]
	}
	for _, v := range variables {
		p.written[v.Name] = v.Tree
	}
	return p
}

func (p *Planner) need(name string) {
	if tree := p.written[name]; tree != nil && !p.needed[name] {
		p.needed[name] = true
		tree = p.narrow(tree)
		p.narrowed = append(p.narrowed, Variable{name, tree})
	}
}

func (p *Planner) tableFor(l *Lookup, wanted index.Table) int {
	i := slices.IndexFunc(p.tables, func(t *table) bool { return reflect.DeepEqual(t.Table, wanted) })
	if i < 0 {
		i, p.tables = len(p.tables), append(p.tables, &table{Table: wanted, lookup: l, usage: &usage{}})
	}
	return i
}

// Taken tests whether the request is for the lookup's kind, and another of its objects has the
// value at the path. The result must go through Rewrite.
func (p *Planner) Taken(l Lookup, path fieldpath.Path, value expr.Expr) expr.Expr {
	rows := p.call(&l, index.Table{Source: l.Source, ByNamespace: l.Namespace != nil, Key: &index.Column{Path: path}, Unique: true}, value)
	return expr.Loop(rows, operators.Exists, "holder", isOtherObject(expr.Ident("holder"), &l))
}

// Error is a lookup that cannot be indexed.
type Error struct {
	Lookup          string
	Message, Remedy string
}

func (e *Error) Error() string { return e.Message }

// Rewrite replaces the trees, which must be all that the bylaw has but its variables. It returns the
// variables that the new trees read, each after those that it reads itself, and the tables of the index.
func (p *Planner) Rewrite(trees []*expr.Expr) ([]Variable, []index.Table, *Error) {
	for _, tree := range trees {
		*tree = p.narrow(*tree)
	}

	f := &flow{tables: p.tables, variables: map[string]*origin{}}
	for _, v := range p.narrowed {
		f.variables[v.Name] = f.of(v.Tree, nil)
	}
	for _, tree := range trees {
		f.of(*tree, nil).read(asWhole)
	}
	tables := make([]index.Table, len(p.tables))
	for i, t := range p.tables {
		if err := t.check(); err != nil {
			return nil, nil, err
		}
		t.Row = t.usage.row(t.lookup.Type)
		tables[i] = t.Table
	}

	for _, v := range p.narrowed {
		tree := p.expand(v.Tree, nil)
		p.variables = append(p.variables, Variable{v.Name, tree})
	}
	for _, tree := range trees {
		*tree = p.expand(*tree, nil)
	}
	return p.variables, tables, nil
}

func (t *table) check() *Error {
	u := t.usage
	readsData := u.reading&(asWhole|asEntries) != 0 || u.elem != nil || u.fields["data"] != nil || u.fields["stringData"] != nil ||
		t.Key != nil && !t.Key.Path.HasPrefix(namePath[:1]) && !slices.Equal(t.Key.Path, fieldpath.Of("type"))
	switch {
	case t.IsSecret() && readsData:
		return &Error{t.lookup.Name, "an index never holds the data of a Secret", "read only its metadata and type, or name one Secret in params.secret"}
	case u.depth()+largeObjectLevels > index.MaxDepth:
		return &Error{t.lookup.Name, fmt.Sprintf("a looked-up field may be at most %d levels deep", index.MaxDepth-largeObjectLevels), ""}
	}
	return nil
}

// expand writes the CEL for the rows of each table. Rows that do not depend on a loop are found once for a request.
func (p *Planner) expand(e expr.Expr, loopVariables []string) expr.Expr {
	inner, isTarget := append(slices.Clip(loopVariables), expr.LoopVariables(e)...), true
	e = expr.MapChildren(e, func(child expr.Expr) expr.Expr {
		if isTarget {
			isTarget = false
			return p.expand(child, loopVariables)
		}
		return p.expand(child, inner)
	})
	if !expr.IsCall(e, rowsFunction) {
		return e
	}
	t, arguments := p.tables[tableNumber(e)], expr.Children(e)
	share := func(hint string, tree expr.Expr) expr.Expr { return p.share(t.lookup.Name+"_"+hint, tree) }
	rows := index.Reader{Table: t.Table, Number: tableNumber(e), Version: p.version, Share: share}.Rows(arguments[1], arguments[2])
	if isClosed(e, loopVariables) {
		return share("rows", rows)
	}
	return rows
}

// share makes a variable of a tree, unless an equal one is.
func (p *Planner) share(name string, tree expr.Expr) expr.Expr {
	text := expr.Print(tree)
	i := slices.IndexFunc(p.variables, func(v Variable) bool { return p.written[v.Name] == nil && expr.Print(v.Tree) == text })
	if i < 0 {
		for p.written[name] != nil || slices.ContainsFunc(p.variables, func(v Variable) bool { return v.Name == name }) {
			name += "_"
		}
		i, p.variables = len(p.variables), append(p.variables, Variable{name, tree})
	}
	return expr.Select(expr.Ident("variables"), p.variables[i].Name)
}
