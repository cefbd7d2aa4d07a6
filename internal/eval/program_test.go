package eval

import (
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

func TestATreeCostsWhatItsTextDoes(t *testing.T) {
	programs := &programs{version: expr.DefaultVersion}
	word := programs.lazily(`"a rather long word" + "s"`, nil, func(string) *cel.Type { return nil })
	p := &policy{variableIndex: map[string]int{"word": 0}, variables: []func() *program{word}}
	for _, text := range []string{
		`variables.word`,
		`variables.word.matches("^[a-z ]+$") && variables.word.contains("long")`,
		`(variables.word + variables.word).split(" ").exists(part, part in ["words", "other"]) && 1 < 1.5`,
	} {
		tree, err := expr.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		var costs []uint64
		for _, given := range []expr.Expr{nil, tree} {
			s := &scope{view: &view{input: &input{}}, policy: p}
			if value := s.eval(programs.lazily(text, given, p.declared())()); types.IsError(value) {
				t.Fatalf("%s: %v", text, value)
			}
			costs = append(costs, s.spent)
		}
		if costs[0] != costs[1] {
			t.Errorf("%s costs %d as a text and %d as a tree", text, costs[0], costs[1])
		}
	}
}
