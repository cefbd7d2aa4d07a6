package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// TestTheManualsCookbook runs each recipe as a suite, with its cases from testdata/cookbook.txtar.
func TestTheManualsCookbook(t *testing.T) {
	cases, err := txtar.ParseFile(filepath.Join("testdata", "cookbook.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	if err := txtar.Write(cases, folder); err != nil {
		t.Fatal(err)
	}
	recipes := fence.FindAllStringSubmatch(readFile(t, filepath.Join(repository, "docs", "cookbook.md")), -1)
	if suites, _ := os.ReadDir(folder); len(suites) != len(recipes) {
		t.Errorf("there are %d recipes, and cases for %d", len(recipes), len(suites))
	}
	for _, block := range recipes {
		var recipe v1alpha1.ClusterBylaw
		if err := yaml.UnmarshalStrict([]byte(block[2]), &recipe); err != nil {
			t.Fatal(err)
		}
		t.Run(recipe.Name, func(t *testing.T) {
			followBlock(t, folder, block[1], block[2])
			testRecipe(t, filepath.Join(folder, recipe.Name), recipe)
		})
	}
}

// testRecipe wants a suite that passes, and that shows the effect of every rule.
func testRecipe(t *testing.T, suite string, recipe v1alpha1.ClusterBylaw) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if status := Run(t.Context(), []string{"bylaw", "test", "-v", suite}, strings.NewReader(""), &stdout, &stderr); status != exitFine {
		t.Fatalf("the exit status is %d:\n%s%s", status, &stdout, &stderr)
	}
	allowed := readFile(t, filepath.Join(suite, "allow.yaml"))
	if len(recipe.Spec.Generate) > 0 && !strings.Contains(allowed, "expect: {generated: [{") {
		t.Error("no case expects a generated object")
	}
	for _, rule := range recipe.Spec.Rules {
		switch {
		case rule.Mutates() && !strings.Contains(allowed, "expect: {object:"):
			t.Errorf("no case expects the change that the rule %s makes", rule.Name)
		case !rule.Mutates() && !strings.Contains(stdout.String(), " "+recipe.Name+"/"+rule.Name+": "):
			t.Errorf("no case breaks the rule %s:\n%s", rule.Name, &stdout)
		}
	}
}
