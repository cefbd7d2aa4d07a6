package generate

import (
	"testing"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

func TestInterpolatedKeepsDollarsAsText(t *testing.T) {
	p := &Program{Trees: &expr.Trees{}, Rewrite: func(e expr.Expr) expr.Expr { return e }}
	for written, want := range map[string]string{
		`for (( object.spec.price ))`:  `for ${object.spec.price}`,
		`for $(( object.spec.price ))`: `for ${"$"}${object.spec.price}`,
		`${A} $$(( object.spec.n ))$`:  `$${A} ${"$$"}${object.spec.n}$`,
	} {
		if got := p.interpolated(written, true); got != want {
			t.Errorf("%s became %s, want %s", written, got, want)
		}
	}
}
