package index

import (
	"strconv"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// The keys of the ConfigMap. Those of a table start with its number in the plan, and a bucket's ends with its own.
const (
	// keyBounds holds the least key of each bucket but the first. An unavailable table lacks it.
	keyBounds = "bounds"
	// keyPartialBounds replaces it in a table that has a filter, so a policy that does not ask the filter finds no table.
	keyPartialBounds = "partial"
	// keyPrefixes holds what all the keys of each bucket start with. The bucket leaves that out.
	keyPrefixes = "prefixes"
	// keyOmitted holds the namespaces that a table has no room for.
	keyOmitted = "omitted"
	// keyFilter starts the keys of the filter's parts. The two after it are what its hash needs.
	keyFilter, keyAlphabet, keyPositions = "filter", "alphabet", "positions"

	keyNow    = "now"
	keyTables = "tables"
)

func dataKey(table int, name string) string { return strconv.Itoa(table) + "." + name }

// Now gives the time at which an index with a clock was written.
func Now(data expr.Expr) expr.Expr { return expr.Call("timestamp", expr.Select(data, keyNow)) }

// Reader writes the CEL that reads one table of an index.
type Reader struct {
	Table Table
	// Number is the position of the table in its plan.
	Number int
	// Data gives the data of the ConfigMap.
	Data expr.Expr
	// Requester gives the namespace of the request.
	Requester expr.Expr
	Version   expr.Version
	// Share returns a way to read an expression that is evaluated once for a request. The hint suggests a name.
	Share func(hint string, e expr.Expr) expr.Expr
}

// Rows gives the objects that have a namespace and a value, in order of namespace and name.
// Each of the two is read only if the table is keyed by it. Rows may also give objects whose
// value is another one with the same text, such as 80 for "80".
//
// It fails if the table may lack some of them. For a unique value one other holder settles the
// matter, so there Rows gives what it has, and the caller asks Lacks only if that is none.
func (r Reader) Rows(namespace, value expr.Expr) expr.Expr {
	rows := r.find(r.key(namespace, value))
	if !r.Table.Unique {
		rows = expr.If(r.Lacks(namespace, value), expr.List(), rows)
	}
	rows = expr.If(expr.Or(r.has(keyBounds), r.has(keyPartialBounds)), rows, expr.Dyn(r.unavailable("is unavailable")))
	return expr.Dyn(expr.Loop(rows, "map", "row", decoder{version: r.Version}.value(r.Table.Row, encoded{text: expr.Ident("row")})))
}

// Lacks is false if the table has all the objects that Rows should give, and fails otherwise. It also fails
// for every request from a namespace that has overfilled the table, which keeps that from adding more.
func (r Reader) Lacks(namespace, value expr.Expr) expr.Expr {
	failsIf := func(test expr.Expr, why string) expr.Expr {
		return expr.And(test, expr.Equal(r.unavailable(why), expr.Int(0)))
	}
	omits := func(namespace expr.Expr) expr.Expr {
		return failsIf(expr.Template(`_0.contains("," + _1 + ",")`, r.entry(keyOmitted), namespace), "has no room for this namespace")
	}
	switch {
	case r.Table.ByNamespace:
		return expr.And(r.has(keyOmitted), omits(namespace))
	case r.Table.Key == nil:
		return expr.False
	}
	return expr.And(r.has(keyOmitted), expr.Or(omits(r.Requester), failsIf(r.mayBeOmitted(r.key(namespace, value)), "is full, and may lack this value")))
}

func (r Reader) key(namespace, value expr.Expr) expr.Expr {
	key := expr.String("")
	if r.Table.Key != nil {
		key = sortKeyCEL(valueTextCEL(value))
	}
	if r.Table.ByNamespace {
		return expr.Concat(namespace, expr.String(namespaceEnd), key)
	}
	return key
}

func (r Reader) has(name string) expr.Expr { return expr.Has(r.Data, dataKey(r.Number, name)) }

func (r Reader) entry(name string) expr.Expr { return expr.Select(r.Data, dataKey(r.Number, name)) }

func (r Reader) unavailable(why string) expr.Expr {
	return fail("the index of " + r.Table.String() + " " + why + "; see the status of the ClusterBylaw")
}

// find gives the rows under a key, as text.
func (r Reader) find(key expr.Expr) expr.Expr {
	bounds := r.Share("bounds", split(expr.If(r.has(keyBounds), r.entry(keyBounds), r.entry(keyPartialBounds)), keyStart))
	prefixes := r.Share("prefixes", split(r.entry(keyPrefixes), keyStart))
	// The list of bounds starts with an empty text, which stands for the first bucket.
	return expr.Template(`[_0].map(key, [size(_1.filter(bound, bound <= key)) - 1].map(n, !key.startsWith(_2[n]) ? [] :
		[_3[_4 + string(n)].split(_5 + key.substring(size(_2[n])) + _6, 2)].map(cut, size(cut) < 2 ? [] : cut[1].split(_5, 2)[0].split(_7))[0])[0])[0]`,
		key, bounds, prefixes, r.Data, expr.String(dataKey(r.Number, "")), expr.String(keyStart), expr.String(rowsStart), expr.String(rowSeparator))
}
