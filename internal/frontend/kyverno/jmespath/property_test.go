package jmespath

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	jp "github.com/kyverno/go-jmespath"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic/symbolictest"
)

// generator makes documents of one recursive type, and expressions over them.
type generator struct{ *rand.Rand }

func pick[T any](g generator, options ...T) T { return options[g.IntN(len(options))] }

var documentType symbolic.Type

func init() {
	text, number := symbolic.Type{Kinds: symbolic.String}, symbolic.Type{Kinds: symbolic.Int}
	documentType = symbolic.Type{Kinds: symbolic.Object, Field: func(key string) (symbolic.Type, symbolic.Presence) {
		t, ok := map[string]symbolic.Type{
			"s": text, "n": number, "d": {Kinds: symbolic.Number}, "b": {Kinds: symbolic.Bool | symbolic.Null}, "o": documentType,
			"ss": symbolic.ListOf(text), "ns": symbolic.ListOf(number), "os": symbolic.ListOf(documentType), "ll": symbolic.ListOf(symbolic.ListOf(number)),
			"m": {Kinds: symbolic.Object, Item: func() symbolic.Type { return text }},
		}[key]
		if !ok {
			return symbolic.Type{Kinds: symbolic.Null}, symbolic.Never
		}
		return t, symbolic.Maybe
	}}
}

func (g generator) document(depth int) map[string]any {
	text := func() any { return pick(g, "", "a", "b", "ab", "a/b", "12", "2.5", "B") }
	number := func() any { return int64(g.IntN(5) - 1) }
	list := func(item func() any) any {
		items := make([]any, g.IntN(4))
		for i := range items {
			items[i] = item()
		}
		return items
	}
	document := map[string]any{
		"s": text(), "n": number(), "d": pick(g, number(), 1.5, -0.25), "b": pick[any](g, true, false, nil), "ss": list(text), "ns": list(number),
		"ll": list(func() any { return list(number) }), "m": pick(g, map[string]any{}, map[string]any{"a": text(), "b": text()}),
	}
	if depth > 0 {
		document["o"], document["os"] = g.document(depth-1), list(func() any { return g.document(depth - 1) })
	}
	for _, key := range []string{"s", "n", "d", "b", "o", "ss", "ns", "os", "ll", "m"} {
		if g.IntN(5) == 0 {
			delete(document, key)
		}
	}
	return document
}

// grammar maps each sort of expression to its forms, of which the first few end the recursion.
// Whatever goes through a map is sorted or counted, since its order is random.
var grammar = map[byte][]string{
	'S': {"s", "'a'", "o.s", "m.a", "''", "%O.s", "(%T)[%I]", "(%S || %S)", "to_string(%N)", "to_string(%B)", "to_string(%T)", "type(%A)", "join('-', %T)",
		"max(%T)", "reverse(%S)", "not_null(%S, %S)", "(%O | s)", "to_upper(%S)", "replace_all(%S, 'a', %S)", "trim_prefix(%S, 'a')", "lookup(m, %S)", "(%B && %S)"},
	'N': {"n", "`1`", "d", "`0`", "o.n", "%O.n", "length(%L)", "length(%S)", "length(%O)", "(%M)[%I]", "(%N || %N)", "abs(%N)", "ceil(%N)", "floor(%N)",
		"min(%M)", "max(%M)", "to_number(%A)", "length(values(%O))", "length(%O.*)", "length(%O.*.s)", "add(%N, `2`)", "(%L | length(@))"},
	'B': {"b", "s", "`true`", "o.b", "`null`", "(%A == %A)", "(%S == %S)", "(%S != %S)", "(%N < %N)", "(%N >= %N)", "(%N == %N)", "!(%A)", "(%B && %B)", "(%B || %B)",
		"contains(%T, %S)", "contains(%S, %S)", "contains(%M, %N)", "starts_with(%S, %S)", "ends_with(%S, %S)", "(%L == %L)", "(%O == %O)",
		"contains(keys(%O), %S)", "(length(%L) > `0`)", "label_match(m, %O.m)"},
	'O': {"@", "o", "o", "os[0]", "o.o", "(%P)[%I]", "(%O || `{}`)", "{s: %S, n: %N}", "%O.{s: s, ss: %T}", "merge(%O, {s: %S})", "max_by(%P, &n)",
		"min_by(%P, &s)", "%O.o"},
	'T': {"ss", "ss", "os[].s", "os[*].s", "`[\"a\", \"b\"]`", "%O.ss", "(%P)[].s", "(%P)[?%B].s", "(%P)[].ss[]", "(%T)[?@ != 'a']", "(%T || `[]`)", "sort(%T)",
		"sort(keys(%O))", "[%S, %S]", "split(%S, '/')", "(%T)[%R]", "map(&s, %P)", "(%T)[].to_upper(@)", "to_array(%S)", "sort(values(m))", "items(m, 'k', 'v')[].v"},
	'M': {"ns", "ns", "ll[]", "os[].n", "`[2, 1]`", "%O.ns", "(%P)[*].n", "(%M)[?@ > `0`]", "sort(%M)", "[%N, %N]", "(%M)[%R]", "reverse(%M)", "(%P)[].length(ss)", "[%M, %M][]"},
	'P': {"os", "os", "o.os", "os[]", "os[].os[]", "(%P)[?%B]", "(%P)[%R]", "%O.[os, o][]", "sort_by((%P)[*], &n)", "(%P || `[]`)", "(%P)[].o", "(%P)[].{s: s, n: %N}"},
	'L': {"ss", "ns", "os", "ll", "ll[*]", "%T", "%M", "%P", "(%P)[*].ss", "[%A, %A]", "(%L)[]", "(%A)[*]", "(%L || '')"},
	'A': {"s", "n", "b", "ss", "missing", "%S", "%N", "%B", "%O", "%L", "(%A || %A)", "(%A && %A)", "(%A)[0]", "(%A | [@])"},
	'I': {"0", "1", "-1", "-2", "2"},
	'R': {"1:", ":2", "::-1", "-2:", "::2", "2:0:-1", ":-1"},
}

func (g generator) expression(sort byte, depth int) string {
	const leaves = 5
	forms := grammar[sort]
	if depth == 0 {
		forms = forms[:leaves]
	}
	parts := strings.Split(pick(g, forms...), "%")
	for i, part := range parts[1:] {
		parts[i+1] = g.expression(part[0], g.IntN(depth)) + part[1:]
	}
	return strings.Join(parts, "")
}

// interpret runs Kyverno's interpreter as Kyverno does: on a copy in which every number is a float64.
func interpret(query string, document any) (result any, failed, defined bool) {
	defer func() { _ = recover() }() // contains() panics on lists of lists, and so has no result to agree with.
	var copied any
	data, _ := json.Marshal(document)
	_ = json.Unmarshal(data, &copied)
	result, err := jp.Search(query, copied, jp.WithFunctionCaller(oracleFunctions))
	return result, err != nil, true
}

// agree compares the translation of a query with the interpreter. It returns how many values it compared.
func agree(t *testing.T, query string, root symbolic.Value, version expr.Version, documents ...any) (compared int) {
	t.Helper()
	var result Result
	var valueTree expr.Expr
	if fault := symbolic.Catch(func() {
		result = Context{Root: root}.Query(query)
		valueTree = simplify.Simplify(result.Expr(), simplify.Not(result.Fails))
	}); fault != nil {
		if fault.ID != "too-complex" {
			t.Errorf("%s: %v", query, fault)
		}
		return 0
	}
	t.Logf("%s on %s", query, version)
	fails, value := symbolictest.Compile(t, simplify.Simplify(result.Fails), version, cel.BoolType), symbolictest.Compile(t, valueTree, version, nil)
	if fails == nil || value == nil {
		return 0
	}
	for _, document := range documents {
		want, wantFailure, defined := interpret(query, document)
		got, err := fails.Eval(document)
		failed := got == true
		if err == nil && !failed {
			got, err = value.Eval(document)
		}
		switch {
		case !defined, departs(err, wantFailure, failed, root):
		case err != nil:
			t.Fatalf("%s: %v\non %v\nfails: %s\nvalue: %s", query, err, document, fails.Text, value.Text)
		case failed != wantFailure:
			t.Fatalf("%s: failure is %v, want %v\non %v\n%s", query, failed, wantFailure, document, fails.Text)
		case !failed && !cmp.Equal(want, got, cmpopts.EquateApprox(1e-12, 0)):
			t.Fatalf("%s: got %#v, want %#v\non %v\n%s", query, got, want, document, value.Text)
		case !failed:
			compared++
		}
	}
	return compared
}

// departs reports the documented departures: the limit on cost, and, where there is no schema, a
// field of what is no object and the text of a list or object.
func departs(err error, wantFailure, failed bool, root symbolic.Value) bool {
	if err != nil && strings.Contains(err.Error(), "cost limit") {
		return true
	}
	if root.Field("s").Kinds() != symbolic.AnyKind {
		return false
	}
	return failed && !wantFailure || err != nil && (strings.Contains(err.Error(), "unsupported index type") || strings.Contains(err.Error(), "string(list)"))
}

func TestTranslationsAgreeWithTheInterpreter(t *testing.T) {
	expressions, compared := 400, 0
	if os.Getenv("BYLAW_FULL") != "" {
		expressions = 20_000
	}
	for seed := range expressions {
		g := generator{rand.New(rand.NewPCG(uint64(seed), 3))}
		query := g.expression("SNBOTMPLA"[seed%9], 1+seed%4)
		documents := make([]any, 12)
		for i := range documents {
			documents[i] = g.document(2)
		}
		root := symbolic.Of(expr.Ident("object"), documentType)
		if g.IntN(3) == 0 {
			root = symbolictest.Object
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) { compared += agree(t, query, root, pick(g, symbolictest.Versions...), documents...) })
	}
	if compared < expressions*6 && !t.Failed() {
		t.Errorf("only %d values were compared, so that most expressions must be errors", compared)
	}
}
