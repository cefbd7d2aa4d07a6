package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

const clean = `apiVersion: v1
kind: ConfigMap
metadata:
  name: café
data:
  script: |
    one
    ---
    two
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: second
`

func contents(objects []*manifest.Object) (all []map[string]any) {
	for _, object := range objects {
		all = append(all, object.Object)
	}
	return all
}

func encode(t *testing.T, order unicode.Endianness, mark unicode.BOMPolicy) string {
	text, err := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	testcluster.Must(t, err)
	return text
}

func TestAFileAsPeopleSaveItGivesTheCleanResult(t *testing.T) {
	const first = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "caf\u00e9"}, "data": {"script": "one\n---\ntwo\n"}}`
	const second = "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"ConfigMap\",\n\t\"metadata\": {\"name\": \"second\"}\n}"
	separated := func(by string) string { return strings.Replace(clean, "\n---\n", by, 1) }
	want, _ := manifest.Parse("clean.yaml", []byte(clean))
	for name, test := range map[string]struct{ text, lines string }{
		"clean":                       {clean, "1 11"},
		"CRLF":                        {strings.ReplaceAll(clean, "\n", "\r\n"), "1 11"},
		"a byte-order mark":           {"\uFEFF" + clean, "1 11"},
		"joined files with marks":     {"\uFEFF" + separated("\n\uFEFF---\n"), "1 11"},
		"UTF-16, little-endian":       {encode(t, unicode.LittleEndian, unicode.UseBOM), "1 11"},
		"UTF-16, big-endian":          {encode(t, unicode.BigEndian, unicode.UseBOM), "1 11"},
		"no last newline":             {strings.TrimSpace(clean), "1 11"},
		"CR after a comment":          {"# a\r# b\n---\n" + separated("\n---\n# c\r"), "3 13"},
		"empty documents":             {"---\n" + separated("\n---\n\n---\n# gone\n---\nnull\n---\n") + "---\n", "2 18"},
		"comments":                    {"# head\n\n" + separated("\n--- # Source: chart\n  # more\n"), "3 14"},
		"a directive and an end":      {"%YAML 1.1\n---\n" + separated("\n...\n---\n") + "...\n", "3 14"},
		"JSON objects in a row":       {first + "\n" + second, "1 2"},
		"JSON between separators":     {"--- " + first + "\n---\n" + second, "1 3"},
		"a List":                      {`{"apiVersion": "v1", "kind": "List", "items": [` + "\n" + first + ",\n" + second + "]}", "2 3"},
		"a list from the server":      {"apiVersion: v1\nkind: ConfigMapList\nitems:\n- " + first + "\n- metadata: {name: second}", "4 5"},
		"anchors and merge keys":      {"apiVersion: v1\nkind: List\nitems:\n- " + first + "\n- <<: &base {apiVersion: v1, kind: Secret}\n  kind: ConfigMap\n  metadata: {name: second}", "4 5"},
		"flow style that is not JSON": {first + "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: second}}", "1 3"},
	} {
		t.Run(name, func(t *testing.T) {
			got, diagnostics := manifest.Parse("saved.yaml", []byte(test.text))
			if diff := cmp.Diff(contents(want), contents(got)); diff != "" || diagnostics != nil || len(got) != 2 {
				t.Fatalf("diagnostics %v; -clean +saved:\n%s", diagnostics, diff)
			}
			if lines := fmt.Sprint(got[0].Line, got[1].Line); lines != test.lines {
				t.Errorf("the objects are on lines %s, want %s", lines, test.lines)
			}
		})
	}
}

func TestAByteThatIsNotUTF8IsReplaced(t *testing.T) {
	objects, diagnostics := manifest.Parse("latin1.yaml", []byte(strings.Replace(clean, "é", "\xe9", 1)))
	if diagnostics != nil || objects[0].GetName() != "caf\uFFFD" {
		t.Errorf("got %v and %v", contents(objects), diagnostics)
	}
}

func summary(diagnostics diag.List) (all []string) {
	for _, d := range diagnostics {
		all = append(all, fmt.Sprintf("%s %s %s", d.Severity, d.ID, d))
	}
	return all
}

func TestBadInputNamesItsLineAndCause(t *testing.T) {
	const head = "apiVersion: v1\nkind: A\n"
	laughs := head + "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for name, test := range map[string]struct{ text, want string }{
		"a tab":            {head + "spec:\n\ta: b\n", "error syntax a.yaml:6: found character that cannot start any token; indent with spaces"},
		"bad indentation":  {head + "spec:\n  a: b\n c: d\n", "error syntax a.yaml:7: did not find expected key"},
		"a second colon":   {head + "spec: a: b\n", "error syntax a.yaml:5: mapping values are not allowed"},
		"a Helm template":  {head + "name: {{ .Values.name }}\n", "if this is a template, render it first"},
		"a pasted space":   {"apiVersion:\u00a0v1\nkind: A\n", "replace the non-breaking spaces"},
		"a code fence":     {"```yaml\n" + head + "```\n", "take out the ``` lines"},
		"CEL in braces":    {head + "rule: {require: self.?a.hasValue()}\n", "put quotes around a value"},
		"a lost anchor":    {head + "spec: *gone\n", "error syntax a.yaml:3: unknown anchor 'gone'"},
		"bare UTF-16":      {"a\x00:\x00 \x00b\x00", "save the file as UTF-8"},
		"CR line ends":     {strings.ReplaceAll(head+"---\n"+head, "\n", "\r"), "more follows the end of the document"},
		"CR and a comment": {strings.ReplaceAll("# a\n"+head+"---\n"+head, "\n", "\r"), "more follows the end of the document"},
		"a JSON heading":   {"// a\n{\n  \"kind\": \"A\"\n}", "JSON has no comments"},
		"a JSON comment":   {"{\n  // a\n  \"kind\": \"A\"\n}", "JSON has no comments"},
		"JSON on one line": {`{"kind": "A"} {"kind": "B"}`, "error syntax a.yaml:3: did not find expected <document start>"},
		"not a number":     {head + "a: .nan\n", "error syntax a.yaml:3: JSON has no number NaN"},
		"no kind":          {"apiVersion: v1\nKind: A\n", "error not-an-object a.yaml:3: the object has no kind"},
		"no apiVersion":    {"apiversion: v1\nkind: A\n", "error not-an-object a.yaml:3: the object has no apiVersion"},
		"a bad apiVersion": {"kind: A\napiVersion: a/b/c\n", `error not-an-object a.yaml:4: apiVersion "a/b/c" is not`},
		"prose":            {"Error: no such chart\n", "error not-an-object a.yaml:3: the object has no kind"},
		"a bare list":      {"- kind: A\n", "error not-an-object a.yaml:3: expected a Kubernetes object"},
		"a bad item":       {"apiVersion: v1\nkind: List\nitems:\n- 1\n", "error not-an-object a.yaml:6: expected a Kubernetes object"},
		"items in a map":   {"apiVersion: v1\nkind: List\nitems: {kind: A}\n", "error not-an-object a.yaml:3: the items of the List are not a list"},
		"a lost separator": {head + "kind: B\n", `warning duplicate-key a.yaml:5: "kind" is set again, so its value on line 4 is ignored`},
		"a JSON key twice": {"{\"apiVersion\": \"v1\",\n\t\"kind\": \"A\",\n\t\"kind\": \"B\"}", `warning duplicate-key a.yaml:5: "kind" is set again`},
		"many aliases":     {laughs, "error over-limit a.yaml:3: "},
		"a long alias":     {head + "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 70) + "]", "error over-limit a.yaml:3: aliases expand"},
		"deep":             {head + "a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "error over-limit a.yaml:3: the document is nested deeper than the limit of 200"},
		"very deep":        {head + "a: " + strings.Repeat("[", 1e6), "error over-limit a.yaml:5: the document is nested deeper"},
		"very deep JSON":   {strings.Repeat(`{"a":`, 1e6), "error over-limit a.yaml:3: the document is nested deeper"},
	} {
		t.Run(name, func(t *testing.T) {
			objects, diagnostics := manifest.Parse("a.yaml", []byte("{apiVersion: v1, kind: Before}\n---\n"+test.text+"\n---\n{apiVersion: v1, kind: After}"))
			if got := summary(diagnostics); len(got) != 1 || !strings.Contains(got[0], test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
			if objects[0].GetKind() != "Before" || objects[len(objects)-1].GetKind() != "After" {
				t.Error("the objects around the fault were lost")
			}
		})
	}
}

// endless repeats a text for ever.
type endless string

func (e endless) Read(buffer []byte) (int, error) {
	return copy(buffer, strings.Repeat(string(e), 4096/len(e))), nil
}

func TestAnEndlessDocumentIsRefused(t *testing.T) {
	for _, stream := range []endless{"x", endless("- " + strings.Repeat("x", 100) + "\n")} {
		_, diagnostics := manifest.Read([]string{"-"}, stream)
		if len(diagnostics) != 1 || !strings.Contains(diagnostics[0].String(), "larger than the limit of 64 MiB") {
			t.Errorf("got %v", diagnostics)
		}
	}
}

func TestAFolderMayHoldOtherToolsFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"app/b.YAML":             "{apiVersion: v1, kind: B}",
		"app/a/deep.Json":        `{"apiVersion": "v1", "kind": "A"}`,
		"app/c.yml":              "# nothing yet\n",
		"app/README.md":          "{{ not YAML",
		"app/.git/hidden.yaml":   "{apiVersion: v1, kind: Hidden}",
		"app/Chart.yaml":         "{apiVersion: v2, name: app}",
		"app/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}",
		"app/prod-values.yaml":   "{kind: DaemonSet}",
		"app/settings.json":      `{"debug": true}`,
		"app/typo.yaml":          "{apiVersion: v1, knid: Pod}",
		"app/drone.yml":          "{kind: pipeline, steps: [], steps: []}",
		"app/grafana.yml":        "{apiVersion: 1, datasources: []}",
		"app/playbook.yml":       "- hosts: {{ all }}\n  tasks: : :",
		"app/talos.yaml":         "{apiVersion: v1alpha1, kind: HostnameConfig, auto: stable}",
		"app/tsconfig.json":      "{\n  // strict\n  \"a\": [1,,]\n}",
		"app/unclosed.yaml":      "apiVersion: v1\nkind: [",
		"empty/notes.txt":        "",
	} {
		testcluster.Must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		testcluster.Must(t, os.WriteFile(name, []byte(text), 0o600))
	}
	testcluster.Must(t, os.Symlink("..", "app/a/loop"))
	objects, diagnostics := manifest.Read([]string{"app", "app/Chart.yaml", "app/settings.json", "empty", "absent.yaml"}, nil)
	if len(objects) != 2 || objects[0].File != "app/a/deep.Json" || objects[1].GetKind() != "B" {
		t.Errorf("got the objects %v", contents(objects))
	}
	want := []string{
		"error not-an-object app/typo.yaml:1: the object has no kind",
		"error syntax app/unclosed.yaml:2: did not find expected node content",
		"error not-an-object app/settings.json:1: the object has no kind",
		"error no-objects empty: the folder holds no .yaml, .yml or .json file",
		"error unreadable absent.yaml: no such file or directory",
		"warning skipped skipped 10 documents that are not Kubernetes objects, in app/Chart.yaml, app/drone.yml, app/grafana.yml and 7 more",
	}
	if diff := cmp.Diff(want, summary(diagnostics)); diff != "" {
		t.Error(diff)
	}
}

func TestMapKeepsTheOrderAndReadsOnlyALittleAhead(t *testing.T) {
	const count = 20_000
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "{apiVersion: v1, kind: Item, metadata: {name: n%d}}\n---\n", i)
	}
	input := manifest.Open([]string{"-"}, strings.NewReader(text.String()+"{apiVersion: v1, kind: Last}\n---\n{apiVersion: v1, kind: Other, note: Last}"))
	if last := input.Select("Last"); len(last) != 1 || last[0].Position().String() != "<stdin>:40001" {
		t.Fatalf("Select gave %v", last)
	}
	var started atomic.Int64
	emitted := int64(0)
	diagnostics := manifest.Map(input, func(o *manifest.Object) string { started.Add(1); return o.GetName() }, func(name string) {
		if emitted < count && name != fmt.Sprint("n", emitted) || started.Load() > emitted+count/2 {
			t.Errorf("result %d is %s, with %d objects started", emitted, name, started.Load())
		}
		emitted++
	})
	if emitted != count+2 || diagnostics != nil {
		t.Errorf("the second pass gave %d objects and %v", emitted, diagnostics)
	}
}
