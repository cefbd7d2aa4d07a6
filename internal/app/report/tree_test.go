package report

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

func TestTreesAreDrawnWithTheirBylawsAndProblems(t *testing.T) {
	outline := tree.Outline{
		ClusterBylaws: []tree.Policy{{Name: "images", Action: "Enforce", Enforced: true}},
		Trees: []*tree.Node{{
			Name: "team", Ancestors: []string{"org"},
			Bylaws: []tree.Policy{{Namespace: "org", Name: `"]<b>`, Action: "Warn"}},
			Children: []*tree.Node{
				{Name: "db", Conditions: []metav1.Condition{{Type: "BadConfiguration", Reason: "ObjectConflict", Message: "two\nlines"}}},
				{Name: "web", Subnamespace: true, Anchor: &hnc.SubnamespaceAnchorStatus{State: hnc.AnchorConflict, Message: "taken"}},
			},
		}},
	}
	for format, want := range map[string]string{
		"text": `cluster bylaw images: Enforce

team (below org)
├── bylaw "]<b>: Warn, from org, NOT PROVEN
├── db
│   └── ! BadConfiguration (ObjectConflict): two\nlines
└── web (subnamespace)
    └── ! anchor Conflict: taken
`,
		"mermaid": `flowchart TD
  n1["cluster bylaw images: Enforce"]
  n2["team<br>bylaw #34;]#60;b#62;: Warn, from org, NOT PROVEN"]
  n1 -.-> n2
  n3["db<br>! BadConfiguration (ObjectConflict)"]
  n2 -.-> n3
  n4["web<br>! anchor Conflict"]
  n2 --> n4
`,
	} {
		var have strings.Builder
		if err := Tree(&have, format, Style{}, outline); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, have.String()); diff != "" {
			t.Errorf("%s: %s", format, diff)
		}
	}
}
