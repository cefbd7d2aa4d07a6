// Package lookup rewrites the expressions of a bylaw that read other objects, or the clock, into
// ones that read an index, and plans that index.
//
// It takes three passes. The first gives each read of a lookup a table, keyed by what the loop around
// the read compares (narrow.go, key.go). The second follows the rows through the expressions, to find
// the fields that each table must keep (flow.go, usage.go). The third writes the CEL that reads the tables.
package lookup

import (
	"reflect"
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/index"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

var (
	request = expr.Ident(policy.NameIndexRequest)
	// requestNamespace is empty for a kind without namespaces. A Namespace counts as being in itself.
	requestNamespace = expr.Template(`_0.?namespace.orValue("")`, request)
)

// source is a lookup, resolved.
type source struct {
	index.Source
	name string
	at   fieldpath.Path
	// t is nil for a kind whose schema is not known.
	t *schema.Type
	// namespace and objectName are nil unless they depend on the request. Constants are part of the Source.
	namespace, objectName expr.Expr
	// mayHoldRequest is set if the bylaw may judge the creation of the kind that it looks up.
	mayHoldRequest bool
}

// planner rewrites the expressions of one bylaw.
type planner struct {
	version expr.Version
	sources map[string]*source
	// written holds the bylaw's variables. Those that are needed are in narrowed, each after all that it reads.
	written  map[string]*policy.Variable
	needed   map[string]bool
	narrowed []*policy.Variable
	tables   []*table
	// variables holds all that the rewritten expressions read, each after all that it reads.
	variables []*policy.Variable
}

type table struct {
	index.Table
	source *source
	usage  *usage
}

func newPlanner(sources []*source, variables []*policy.Variable, version expr.Version) *planner {
	p := &planner{version: version, sources: map[string]*source{}, written: map[string]*policy.Variable{}, needed: map[string]bool{}}
	for _, l := range sources {
		p.sources[l.name] = l
	}
	for _, v := range variables {
		p.written[v.Name] = v
	}
	return p
}

func (p *planner) need(name string) {
	if written := p.written[name]; written != nil && !p.needed[name] {
		p.needed[name] = true
		v := *written
		v.Expr = p.narrow(v.Expr)
		p.narrowed = append(p.narrowed, &v)
	}
}

func (p *planner) tableFor(l *source, wanted index.Table) int {
	i := slices.IndexFunc(p.tables, func(t *table) bool { return reflect.DeepEqual(t.Table, wanted) })
	if i < 0 {
		i, p.tables = len(p.tables), append(p.tables, &table{Table: wanted, source: l, usage: &usage{}})
	}
	return i
}

// taken tests whether an object other than the request's has the value at the path.
func (p *planner) taken(l *source, path fieldpath.Path, value expr.Expr) expr.Expr {
	rows := p.call(l, index.Table{Source: l.Source, ByNamespace: l.namespace != nil, Key: &index.Column{Path: path}, Unique: true}, value)
	return expr.Loop(rows, operators.Exists, "holder", l.isOtherObject(expr.Ident("holder")))
}

// rewrite replaces the trees, and returns the tables that they then read.
func (p *planner) rewrite(trees []*expr.Expr, faults *diag.Collector) (tables []index.Table) {
	for _, tree := range trees {
		*tree = p.narrow(*tree)
	}

	f := &flow{tables: p.tables, variables: map[string]*origin{}}
	for _, v := range p.narrowed {
		f.variables[v.Name] = f.of(v.Expr, nil)
	}
	for _, tree := range trees {
		f.of(*tree, nil).read(asWhole)
	}
	for _, t := range p.tables {
		if t.check(faults); faults.Failed() {
			return nil
		}
		t.Row = t.usage.row(t.source.t)
		tables = append(tables, t.Table)
	}

	for _, v := range p.narrowed {
		v.Expr = p.expand(v.Expr, nil)
		p.variables = append(p.variables, v)
	}
	for _, tree := range trees {
		*tree = p.expand(*tree, nil)
	}
	return tables
}

func (t *table) check(faults *diag.Collector) {
	u := t.usage
	readsData := u.reading&(asWhole|asEntries) != 0 || u.elem != nil || u.fields["data"] != nil || u.fields["stringData"] != nil ||
		t.Key != nil && !t.Key.Path.HasPrefix(namePath[:1]) && !slices.Equal(t.Key.Path, fieldpath.Of("type"))
	if t.IsSecret() && readsData {
		faults.Errorf("secret-in-index", t.source.at, "an index never holds the data of a Secret").Remedy =
			"read only its metadata and type, or name one Secret in params.secret"
	}
	if deepest := index.MaxDepth - largeObjectLevels; u.depth() > deepest {
		faults.Errorf("invalid-lookup", t.source.at, "a looked-up field may be at most %d levels deep", deepest)
	}
}

// expand writes the CEL for the rows of each table. Rows that do not depend on a loop are found once for a request.
func (p *planner) expand(e expr.Expr, loopVariables []string) expr.Expr {
	inner, isTarget := append(slices.Clip(loopVariables), expr.LoopVariables(e)...), true
	expanded := expr.MapChildren(e, func(child expr.Expr) expr.Expr {
		if isTarget {
			isTarget = false
			return p.expand(child, loopVariables)
		}
		return p.expand(child, inner)
	})
	if over := expr.Children(e); expr.IsLoop(e) && expr.IsCall(over[0], rowsFunction) && p.tables[tableNumber(over[0])].Unique {
		arguments := expr.Children(over[0])
		return expr.Or(expanded, p.reader(over[0]).Lacks(p.expand(arguments[1], loopVariables), p.expand(arguments[2], loopVariables)))
	}
	if !expr.IsCall(e, rowsFunction) {
		return expanded
	}
	reader, arguments := p.reader(e), expr.Children(expanded)
	rows := reader.Rows(arguments[1], arguments[2])
	if expr.Reads(expanded, append(slices.Clip(loopVariables), policy.NameSelf, policy.NameOldSelf)...) {
		return rows
	}
	return reader.Share("rows", rows)
}

// reader returns that of the table which a call of rowsFunction reads.
func (p *planner) reader(call expr.Expr) index.Reader {
	t := p.tables[tableNumber(call)]
	return index.Reader{
		Table: t.Table, Number: tableNumber(call), Data: expr.Ident(policy.NameIndex), Requester: requestNamespace, Version: p.version,
		Share: func(hint string, tree expr.Expr) expr.Expr { return p.share(t.source.variable(hint, tree)) },
	}
}

// share adds a variable, unless there is an equal one, and returns the way to read it.
func (p *planner) share(v *policy.Variable) expr.Expr {
	text := expr.Print(v.Expr)
	if i := slices.IndexFunc(p.variables, func(other *policy.Variable) bool { return expr.Print(other.Expr) == text }); i >= 0 {
		return expr.Variable(p.variables[i].Name)
	}
	for p.written[v.Name] != nil || slices.ContainsFunc(p.variables, func(other *policy.Variable) bool { return other.Name == v.Name }) {
		v.Name += "_"
	}
	p.variables = append(p.variables, v)
	return expr.Variable(v.Name)
}
