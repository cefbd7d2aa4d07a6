package library_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/cli"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// mutant is a bylaw with one slip in it.
type mutant struct {
	value any
	// slip says what was changed. An emptied list of exemptions or of allowed values rightly refuses more.
	slip    string
	emptied bool
}

var (
	// aField matches the name of a field in a path or in CEL, but not that of a function or a label.
	aField = regexp.MustCompile(`(labels)?(?:^|\.\??)([a-z][A-Za-z]+)(\(?)`)
	aText  = regexp.MustCompile(`'[^']*'`)
	inCEL  = regexp.MustCompile(`\$\{.*?\}`)
)

func misspell(word string) string { return word[:1] + word[2:3] + word[1:2] + word[3:] }

// slipsIn returns a text with each slip that suits the key which holds it.
func slipsIn(key, text string) (slips []string) {
	switch key {
	case "kinds":
		return []string{misspell(text), strings.ToLower(text), "policy/" + text, "aps/" + text}
	case "message":
		for _, at := range inCEL.FindAllStringIndex(text, -1) {
			for _, slip := range slipsIn("field", text[at[0]+2:at[1]-1]) {
				slips = append(slips, text[:at[0]+2]+slip+text[at[1]-1:])
			}
		}
	case "field", "require", "when":
		for _, at := range aField.FindAllStringSubmatchIndex(text, -1) {
			if isLabel, isCall := at[2] >= 0, at[7] > at[6]; !isLabel && !isCall && !strings.Contains(text[:at[4]], "labels") {
				slips = append(slips, text[:at[4]]+misspell(text[at[4]:at[5]])+text[at[5]:])
			}
		}
		for _, at := range aText.FindAllStringIndex(text, -1) {
			slips = append(slips, text[:at[0]]+"1"+text[at[1]:])
		}
	}
	return slips
}

// mutate returns every mutant of a part of a bylaw.
func mutate(key string, value any) (mutants []mutant) {
	switch value := value.(type) {
	case string:
		for _, slip := range slipsIn(key, value) {
			mutants = append(mutants, mutant{value: slip, slip: slip})
		}
		mutants = append(mutants, mutant{value: true, slip: key + ": true"})
	case []any:
		mutants = []mutant{{[]any{}, key + ": []", true}, {nil, key + ": null", true}, {value: "a", slip: key + ": a"}}
		for i, item := range value {
			for _, m := range mutate(key, item) {
				m.value = slices.Replace(slices.Clone(value), i, i+1, m.value)
				mutants = append(mutants, m)
			}
		}
	case map[string]any:
		mutants = mutateFields(key, value)
	}
	return mutants
}

func mutateFields(key string, fields map[string]any) []mutant {
	mutants := []mutant{{map[string]any{}, key + ": {}", true}}
	for name, inner := range fields {
		if key != "matchLabels" {
			renamed := maps.Clone(fields)
			delete(renamed, name)
			renamed[name+"x"] = inner
			mutants = append(mutants, mutant{value: renamed, slip: name + "x"})
		}
		for _, m := range mutate(name, inner) {
			changed := maps.Clone(fields)
			changed[name] = m.value
			m.value = changed
			mutants = append(mutants, m)
		}
	}
	return mutants
}

// verdicts judges a suite's cases by one bylaw. It returns none if the bylaw is an error.
func verdicts(t *testing.T, suite string, object map[string]any) (all []eval.Verdict) {
	t.Helper()
	text, err := json.Marshal(object)
	testcluster.Must(t, err)
	var out bytes.Buffer
	args := []string{"bylaw", "check", "-o", "json", "-p", "-", filepath.Join(suite, "allow.yaml"), filepath.Join(suite, "deny.yaml")}
	if cli.Run(t.Context(), args, bytes.NewReader(text), &out, io.Discard) == 2 {
		return nil
	}
	var report struct{ Objects []check.Object }
	testcluster.Must(t, json.Unmarshal(out.Bytes(), &report))
	for _, judged := range report.Objects {
		all = append(all, judged.Verdict)
	}
	return all
}

func TestNoSlipInAnExamplePassesSilently(t *testing.T) {
	policies, err := filepath.Glob(library + "/*/policy.yaml")
	testcluster.Must(t, err)
	bylaws, _ := manifest.Read(policies, nil)
	mutants, refused := 0, 0
	for _, policy := range bylaws {
		suite := filepath.Dir(policy.File)
		want := verdicts(t, suite, policy.Object)
		if want == nil {
			t.Fatalf("%s judges nothing", policy.File)
		}
		for _, m := range mutate("spec", policy.Object["spec"]) {
			changed := maps.Clone(policy.Object)
			changed["spec"] = m.value
			got := verdicts(t, suite, changed)
			if mutants++; got == nil {
				refused++
			} else if !slices.EqualFunc(want, got, func(was, is eval.Verdict) bool { return is == was || m.emptied && was == eval.Allow }) {
				t.Errorf("%s with %q is accepted, and gives %v instead of %v", policy.GetName(), m.slip, got, want)
			}
		}
	}
	if t.Logf("%d of %d mutants are errors", refused, mutants); mutants < 100 {
		t.Error("there are too few mutants")
	}
}
