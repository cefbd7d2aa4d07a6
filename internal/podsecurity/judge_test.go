package podsecurity_test

import (
	"fmt"
	"testing"

	"github.com/google/cel-go/cel"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/podsecurity"
)

var checker = expr.NewChecker(expr.OldestVersion, "self")

func judge(t *testing.T, spec v1alpha1.PodSecurity) func(*corev1.Pod) []string {
	t.Helper()
	checks, err := podsecurity.Checks(spec)
	if err != nil {
		t.Fatal(err)
	}
	program := func(e expr.Expr, want *cel.Type) cel.Program {
		checked, err := checker.CheckType(expr.Print(e), want)
		if err != nil {
			t.Fatalf("%s: %v", expr.Print(e), err)
		}
		p, err := checker.Env().Program(checked)
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	var holds, messages []cel.Program
	for _, c := range checks {
		holds, messages = append(holds, program(c.Holds, cel.BoolType)), append(messages, program(c.Message, cel.StringType))
	}
	return func(pod *corev1.Pod) (found []string) {
		object, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
		for i, c := range checks {
			var walk func(v any, rest, at fieldpath.Path)
			walk = func(v any, rest, at fieldpath.Path) {
				switch {
				case v == nil:
				case len(rest) == 0:
					vars := map[string]any{"self": v, "object": object}
					ok, _, err := holds[i].Eval(vars)
					if err != nil {
						t.Fatal(c.ID, err)
					}
					if ok.Value() != true {
						m, _, err := messages[i].Eval(vars)
						if err != nil {
							t.Fatal(c.ID, err)
						}
						found = append(found, fmt.Sprintf("%s: %s", append(at[:len(at):len(at)], c.At...), m))
					}
				case rest[0].Kind == fieldpath.Each:
					for n, item := range v.([]any) {
						walk(item, rest[1:], at.Index(n))
					}
				default:
					walk(v.(map[string]any)[rest[0].Key], rest[1:], at.Key(rest[0].Key))
				}
			}
			if c.Field[0].Key != "containers" {
				walk(object, c.Field, nil)
				continue
			}
			for _, list := range []string{"containers", "initContainers", "ephemeralContainers"} {
				walk(object, fieldpath.Of("spec", list).Each(), nil)
			}
		}
		return found
	}
}
