package scaffold

import (
	"strings"
	"testing"
)

func TestPolicyName(t *testing.T) {
	for folder, want := range map[string]string{
		"images":                        "images",
		"My Policy_v2":                  "my-policy-v2",
		`"quoted": {{.Name}}`:           "quoted-name",
		"規則":                            "my-policy",
		strings.Repeat("a", 62) + "-bc": strings.Repeat("a", 62),
	} {
		if got := policyName(folder); got != want {
			t.Errorf("policyName(%q) = %q, want %q", folder, got, want)
		}
	}
}

func TestANamespaceMustBeAName(t *testing.T) {
	if _, err := Files("images", "shop\"\nspec: {}"); err == nil {
		t.Error("a namespace with YAML in it was accepted")
	}
}
