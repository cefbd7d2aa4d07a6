package tree

import (
	"strings"
	"testing"
)

func TestAnOutlineShowsEveryNamespaceOnce(t *testing.T) {
	var sketch func(nodes []*Node) string
	sketch = func(nodes []*Node) string {
		var parts []string
		for _, node := range nodes {
			parts = append(parts, strings.TrimSuffix(node.Name+"("+sketch(node.Children)+")", "()"))
		}
		return strings.Join(parts, " ")
	}
	f := plant("outside a a/c a>b c?unborn gone>orphan y>x x>y x/z")
	if have, want := sketch(f.Outline(nil).Trees), "a(b c(unborn)) orphan y(x(z))"; have != want {
		t.Errorf("have %s, want %s", have, want)
	}
}
