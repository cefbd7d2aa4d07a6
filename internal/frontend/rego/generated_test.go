package rego_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// author writes random Rego. In a form, V is a value, C a collection, B a body, S a simple value and N a new variable.
type author struct {
	*rand.Rand
	// values and collections hold the further forms that the rules so far allow.
	values, collections, statements []string
	scope                           []string
	names                           int
}

var (
	simpleForms = strings.Fields(`spec.a spec.b spec.c spec.a spec.b spec.a.a spec.b[0] input.parameters.a input.parameters.b input.review.object.metadata.labels.a`)
	constants   = []string{`"a"`, `"b"`, `1`, `2`, `true`, `false`, `null`, `""`, `[]`}
	valueForms  = []string{
		`S`, `S`, `S`, `K`, `[V, K]`, `{"a": V}`, `count(C)`, `S[S]`, `(S + 1)`, `(V == V)`, `(S > 1)`, `object.get(S, "a", V)`, `concat("/", [S, "x"])`,
		`startswith(S, "a")`, `split(S, ".")`, `is_string(V)`, `(V in C)`, `sprintf("%v", [V])`, `C`,
	}
	collectionForms = []string{
		`S`, `S`, `S`, `input.review.object.metadata.labels`, `["a", "b", 1]`, `[S, S]`, `{S, "a"}`, `{"a": S, "b": 2}`,
		`[ B | V ]`, `{ B | S }`, `({ B | S } - { B | S })`, `({ B | S } & {"a", 1})`, `({"b"} | { B | S })`, `array.concat(S, [K])`,
	}
	statementForms = []string{
		`N := V`, `N = V`, `some N in C`, `some N in C`, `N := S[_]`, `N := S[_]`, `some N, N in C`, `S[N]`, `[N, N] := S`, `{"a": N} = S`, `[N, K] = [V, N]`,
		`S`, `not S`, `S == K`, `S != V`, `not S == K`, `S >= 1`, `S[_] == S`, `not S[S]`, `count(C) > 0`, `count(C) == 0`, `not count(S) > 1`, `S in C`, `not S in C`,
		`every E`, `is_object(S)`, `not startswith(S, "a")`,
	}
)

func (a *author) fresh() string {
	a.names++
	return fmt.Sprint("v", a.names)
}

// expand writes a form. The variables that it declares come into scope after it.
func (a *author) expand(form string, depth int) string {
	var text strings.Builder
	var declared []string
	for form != "" {
		var part string
		switch c := form[0]; {
		case strings.HasPrefix(form[1:], " B | "):
			part, form = string(c)+a.comprehension(form[6:7], depth-1), form[7:]
		case c == 'N':
			part = a.fresh()
			declared = append(declared, part)
		default:
			part = a.letter(c, depth)
		}
		text.WriteString(part)
		form = form[1:]
	}
	a.scope = append(a.scope, declared...)
	return text.String()
}

func (a *author) letter(c byte, depth int) string {
	switch {
	case c == 'K':
		return pick(a.Rand, constants)
	case c == 'S', depth <= 0 && (c == 'V' || c == 'C'):
		if len(a.scope) > 0 && a.IntN(2) == 0 {
			return pick(a.Rand, a.scope)
		}
		return pick(a.Rand, simpleForms)
	case c == 'V':
		return a.expand(pick(a.Rand, slices.Concat(valueForms, a.values, a.values, a.values)), depth-1)
	case c == 'C':
		return a.expand(pick(a.Rand, slices.Concat(collectionForms, a.collections, a.collections)), depth-1)
	case c == 'E':
		defer a.leave(len(a.scope))
		return a.expand(pick(a.Rand, []string{"N in C", "N, N in C"}), depth-1) + " { " + a.body(1, depth-1) + " }"
	}
	return string(c)
}

func (a *author) leave(outer int) { a.scope = a.scope[:outer] }

func (a *author) comprehension(head string, depth int) string {
	defer a.leave(len(a.scope))
	body := a.expand(pick(a.Rand, []string{`N := S[_]`, `some N in C`, `S[N]`}), depth)
	if a.IntN(2) == 0 {
		body += "; " + a.body(1, depth)
	}
	if a.IntN(3) > 0 {
		return a.scope[len(a.scope)-1] + " | " + body
	}
	return a.expand(head, depth) + " | " + body
}

func (a *author) body(statements, depth int) string {
	parts := make([]string, statements)
	for i := range parts {
		parts[i] = a.expand(pick(a.Rand, slices.Concat(statementForms, a.statements, a.statements, a.statements)), depth)
	}
	return strings.Join(parts, "; ")
}

// rule writes a head and a body. The head reads the body's variables.
func (a *author) rule(head string, parameters ...string) string {
	a.scope = parameters
	body := a.body(1+a.IntN(2), 1)
	return a.expand(head, 1) + " if { " + body + " }\n"
}

// helper writes the rules of one name, and lets later rules use it.
func (a *author) helper(name string) (text string) {
	switch a.IntN(8) {
	case 0:
		text = a.rule(name+"(x)", "x") + a.rule(name+"(x)", "x")
		a.statements = append(a.statements, name+"(V)", "not "+name+"(S)")
	case 1:
		text = a.rule(name+"(x) := V", "x") + a.rule("else := V", "x") + pick(a.Rand, []string{"", "else := 2\n"})
		a.values = append(a.values, name+"(V)")
	case 2:
		text = a.rule(name+`("a", y) := V`, "y") + a.rule(name+`(1, y) := V`, "y") + pick(a.Rand, []string{"", "default " + name + "(_, _) := 0\n"})
		a.values = append(a.values, name+"(S, S)")
	case 3:
		text = a.rule(name+" := V") + "default " + name + " := " + pick(a.Rand, constants) + "\n"
		a.values, a.statements = append(a.values, name), append(a.statements, name, name+" with input.parameters.a as S")
	case 4:
		text = a.rule(name+" contains S") + a.rule(name+" contains V")
		a.collections, a.statements = append(a.collections, name), append(a.statements, name+"[N]", "not "+name+"[S]")
	case 5:
		text = a.rule(name+"[S] := V") + a.rule(name+`["z"] := K`)
		a.collections, a.values = append(a.collections, name), append(a.values, name+"[S]")
	case 6:
		text = a.rule(name+` contains {"k": "a", "v": S}`) + a.rule(name+` contains {"k": S, "v": K}`)
		a.statements = append(a.statements, name+`[{"k": "a", "v": N}]`)
	default:
		text = a.rule(name + "[S] contains S")
		a.statements = append(a.statements, name+"[S][N]")
	}
	return text
}

func (a *author) module() string {
	text := "package p\nspec := input.review.object.spec\n"
	for i := range a.IntN(4) {
		text += a.helper(fmt.Sprint("h", i))
	}
	for i := range 1 + a.IntN(2) {
		a.scope = nil
		body := a.body(1+a.IntN(3), 2)
		shown := a.scope[max(0, len(a.scope)-2):]
		text += fmt.Sprintf("violation contains {\"msg\": sprintf(\"%d%s.\", [%s])} if { %s }\n", i, strings.Repeat(" %v", len(shown)), strings.Join(shown, ", "), body)
	}
	return text
}

func TestGeneratedProgramsAgreeWithOPA(t *testing.T) {
	var n tally
	var sound, refused int
	seeds := []uint64{312, 390, 498, 694, 782, 1024} // Each of these needs a case that few others do.
	for seed := range uint64(testcluster.Size(150, 1500)) {
		if !slices.Contains(seeds, seed) {
			seeds = append(seeds, seed)
		}
	}
	for _, seed := range seeds {
		r := rand.New(rand.NewPCG(seed, 1))
		p := policy{modules: []string{(&author{Rand: r}).module()}, v1: true, parameters: draw(r, anyOperands), kinds: widgets}
		o, err := p.oracle()
		if err != nil {
			continue // OPA's type checker has found it wrong.
		}
		sound++
		version := pick(r, []expr.Version{expr.OldestVersion, expr.DefaultVersion, expr.NewestVersion})
		checker, faults := p.compile(t, convert.Options{Version: version})
		if faults.Has(diag.Error) {
			t.Errorf("seed %d, %s: %.600s\n%s", seed, version, fmt.Sprint(faults), p.modules[0])
		}
		if len(faults) > 0 {
			refused++
			continue
		}
		for range testcluster.Size(20, 50) {
			created := widget(draw(r, anyOperands))
			created["metadata"].(object)["labels"] = pick(r, []any{object{}, object{"a": "b"}, object{"b": "a", "a": "a", "c": ""}})
			if !n.agree(t, o, checker, created, nil) {
				t.Logf("that was seed %d, for %s", seed, version)
				break
			}
		}
	}
	t.Logf("of %d sound programs %d were refused; %d requests were compared, and %d violate", sound, refused, n.compared, n.violating)
	if refused*10 > sound || n.violating*10 < n.compared || n.compared == 0 {
		t.Error("too little was compared")
	}
}
