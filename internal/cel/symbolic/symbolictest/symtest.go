// Package symbolictest runs translated CEL in tests, as an API server would.
package symbolictest

import (
	"fmt"
	"reflect"
	"sync"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types/ref"
	"google.golang.org/protobuf/types/known/structpb"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// Object is the value of `object`, of which nothing is known but that it is a map.
var Object = symbolic.Of(expr.Ident("object"), symbolic.Type{Kinds: symbolic.Object})

// Versions holds the versions whose CEL differs.
var Versions = []expr.Version{expr.OldestVersion, expr.NewestVersion}

var checkers sync.Map

// Program is an expression that an API server accepts.
type Program struct {
	// Text is the expression.
	Text    string
	program cel.Program
}

// Compile lowers and checks an expression. With a type, the expression must have exactly that.
// It returns nil for one that the version cannot have, and ends the test if the server would reject it.
func Compile(t testing.TB, e expr.Expr, version expr.Version, want *cel.Type) *Program {
	t.Helper()
	lowered, err := dialect.Lower(e, version, symbolic.Library)
	if err != nil {
		return nil
	}
	p := &Program{Text: expr.Print(lowered)}
	if _, err := expr.Parse(p.Text); err != nil && len(p.Text) > 1000 {
		return nil // It is past the parser's limits.
	}
	if _, ok := checkers.Load(version); !ok {
		checkers.Store(version, expr.NewChecker(version))
	}
	stored, _ := checkers.Load(version)
	checker := stored.(*expr.Checker)
	checked, err := checker.Check(p.Text)
	if err == nil && want != nil && !checked.OutputType().IsExactType(want) {
		err = fmt.Errorf("it gives %s, not %s", checked.OutputType(), want)
	}
	if err == nil {
		p.program, err = checker.Env().Program(checked)
	}
	if err != nil {
		t.Fatalf("Kubernetes %s rejects the CEL: %v\n%s", version, err, p.Text)
	}
	return p
}

// Eval returns the value of a program for an object, with every number as a float64.
func (p *Program) Eval(object any) (any, error) {
	value, _, err := p.program.Eval(map[string]any{"object": object, "params": object})
	if err != nil {
		return nil, err
	}
	return native(value)
}

func native(value ref.Val) (any, error) {
	converted, err := value.ConvertToNative(reflect.TypeFor[*structpb.Value]())
	if err != nil {
		return nil, err
	}
	return converted.(*structpb.Value).AsInterface(), nil
}

// Holds returns the value of a test for an object, which must be the same on all Versions.
func Holds(t testing.TB, test expr.Expr, object any) bool {
	t.Helper()
	var results []any
	for _, version := range Versions {
		if p := Compile(t, test, version, cel.BoolType); p != nil {
			result, err := p.Eval(object)
			if err != nil {
				t.Fatalf("%s fails on %v: %v", p.Text, object, err)
			}
			results = append(results, result)
		}
	}
	if results[0] != results[len(results)-1] {
		t.Fatalf("%s gives %v on different versions", expr.Print(test), results)
	}
	return results[0] == true
}

// YAML returns the value of a text, as a part of an unstructured object.
func YAML(t testing.TB, text string) (value any) {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

// TypeOf returns the narrowest type of a value, but for leaving open which keys it has.
func TypeOf(value any) symbolic.Type {
	t := symbolic.Type{Kinds: symbolic.Const(value).Kinds()}
	switch value := value.(type) {
	case float64:
		t.Kinds = symbolic.Double
	case []any:
		if len(value) > 0 && symbolic.Const(value).ItemType().Kinds&^symbolic.Scalar == 0 {
			t.Item = func() symbolic.Type { return symbolic.Type{Kinds: symbolic.Const(value).ItemType().Kinds} }
		}
	case map[string]any:
		t.Field = func(key string) (symbolic.Type, symbolic.Presence) {
			if field, ok := value[key]; ok {
				return TypeOf(field), symbolic.Maybe
			}
			return symbolic.Any, symbolic.Maybe
		}
	}
	return t
}

// Roots returns `object` with no type, with that of a value, and as that constant. What is
// translated on each must agree.
func Roots(value any) []symbolic.Value {
	return []symbolic.Value{Object, symbolic.Of(expr.Ident("object"), TypeOf(value)), symbolic.Const(value)}
}
