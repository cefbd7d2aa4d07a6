package tree

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAPatternMatchesWholeKeysAndNeverAReservedOne(t *testing.T) {
	for _, test := range []struct {
		pattern, key string
		want         bool
	}{
		{"env|tier", "env", true},
		{"env|tier", "environment", false},
		{"env|tier", "frontier", false},
		{".*", "example.com/team", true},
		{".*", "a.tree.hnc.x-k8s.io/depth", false},
		{".*", "hnc.x-k8s.io/subnamespace-of", false},
		{".*", "security.attach.bylaw.dev/sso", false},
		{".*", MarkRoot, false},
		{".*", "kubernetes.io/metadata.name", false},
	} {
		if have := scopeOf(Settings{ManagedLabels: []string{test.pattern}}).Labels.Has(test.key); have != test.want {
			t.Errorf("%s, %s: have %t", test.pattern, test.key, have)
		}
	}
}

func TestEachFaultySettingIsNamedByItsFlag(t *testing.T) {
	_, err := Settings{
		ExcludedNamespaces: []string{"a,b"}, IncludedNamespaceRegex: "(", ManagedLabels: []string{"a)(b"}, NoPropagationLabels: []string{"key"},
		SelfService: "anywhere", MaxSubnamespaces: -1,
	}.Scope()
	for _, flag := range []string{flagExcluded, flagIncluded, flagManagedLabel, flagNoPropagation, flagSelfService, flagMaxSubnamespaces} {
		if err == nil || !strings.Contains(err.Error(), "--"+flag) {
			t.Errorf("no --%s in %v", flag, err)
		}
	}
}

func TestHNCsFlagsFillOnlyWhatIsEmpty(t *testing.T) {
	settings := Settings{ManagedLabels: []string{"mine"}}
	adopted, err := settings.Adopt(strings.Fields(`/manager --enable-leader-election --excluded-namespace=kube-system -excluded-namespace a
		--metrics-addr :8080 --excluded-namespace=b --managed-namespace-label=theirs --included-namespace-regex=it's.*`))
	if err != nil {
		t.Fatal(err)
	}
	want := Settings{ManagedLabels: []string{"mine"}, ExcludedNamespaces: []string{"a", "b"}, IncludedNamespaceRegex: "it's.*"}
	if diff := cmp.Diff(want, settings); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(`--excluded-namespace='a' --excluded-namespace='b' --included-namespace-regex='it'\''s.*'`, strings.Join(adopted, " ")); diff != "" {
		t.Error(diff)
	}
}

func TestAnAdoptedPatternMatchesWhatItDidUnderHNC(t *testing.T) {
	for _, pattern := range []string{"team|prod", "team.*", "(team|prod)-.", "team|-|prod"} {
		var settings Settings
		if _, err := settings.Adopt([]string{"--included-namespace-regex", pattern, "--managed-namespace-label", pattern}); err != nil {
			t.Fatal(err)
		}
		scope, theirs := scopeOf(settings), regexp.MustCompile("^"+pattern+"$")
		for _, name := range []string{"team", "team-a", "a-team", "prod", "preprod", "prod-a", "other"} {
			if want := theirs.MatchString(name); scope.Includes(name) != want || scope.Labels.Has(name) != want {
				t.Errorf("%s, %s: want %t", pattern, name, want)
			}
		}
	}
}
