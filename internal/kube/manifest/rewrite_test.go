package manifest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bylaw-dev/bylaw/internal/kube/delta"
)

func applyPatch(t *testing.T, fields map[string]any, text []byte) (result map[string]any) {
	t.Helper()
	data, err := json.Marshal(fields)
	if err != nil {
		t.Fatal(err)
	}
	patch, err := jsonpatch.DecodePatch(text)
	if err != nil {
		t.Fatal(err)
	}
	if data, err = patch.Apply(data); err != nil {
		t.Fatal(err)
	}
	if err := utiljson.Unmarshal(data, &result); err != nil {
		t.Fatal(err)
	}
	return result
}

func TestRewrite(t *testing.T) {
	const head = "apiVersion: v1\nkind: Pod\n"
	const addLabel = `[{"op": "add", "path": "/metadata/labels/b", "value": "on"}]`
	for name, c := range map[string]struct{ text, patch, want string }{
		"comments, blank lines and spacing stay": {
			"# top\n---\n" + head + "metadata:\n    labels:\n        a:   'x'   # why\n\n    # the name\n    name: p\n", addLabel,
			"# top\n---\n" + head + "metadata:\n    labels:\n        a:   'x'   # why\n        b: \"on\"\n\n    # the name\n    name: p\n",
		},
		"a changed value keeps its quotes and its comment": {
			head + "spec:\n  containers:\n  - image: 'a' # pinned\n    name: c\n", `[{"op": "replace", "path": "/spec/containers/0/image", "value": "r/a"}]`,
			head + "spec:\n  containers:\n  - image: 'r/a' # pinned\n    name: c\n",
		},
		"items come and go in the list's own style": {
			head + "spec:\n  volumes:\n    # first\n    - name: a\n    - name: b\n      emptyDir: {}\n  x: 1\n",
			`[{"op": "remove", "path": "/spec/volumes/1"}, {"op": "add", "path": "/spec/volumes/0", "value": {"items": [1], "name": "z"}}]`,
			head + "spec:\n  volumes:\n    - name: z\n      items:\n        - 1\n    # first\n    - name: a\n  x: 1\n",
		},
		"the key beside a dash can go": {
			head + "spec:\n  volumes:\n  - x: 1\n    name: a # kept\n", `[{"op": "remove", "path": "/spec/volumes/0/x"}]`,
			head + "spec:\n  volumes:\n  - name: a # kept\n",
		},
		"flow stays flow":              {head + "metadata: {labels: {a: x}}\n", addLabel, head + "metadata: {labels: {a: x, b: \"on\"}}\n"},
		"an empty map becomes a block": {head + "metadata:\n  labels: {}\n", addLabel, head + "metadata:\n  labels:\n    b: \"on\"\n"},
		"a literal block may end in what looks like a comment": {
			head + "metadata:\n  labels:\n    a: |\n      x\n      # y\n", addLabel, head + "metadata:\n  labels:\n    a: |\n      x\n      # y\n    b: \"on\"\n",
		},
		"a byte-order mark, CRLF and no last line end": {
			"\uFEFFapiVersion: v1\r\nkind: Pod\r\nmetadata:\r\n  labels:\r\n    a: x", addLabel,
			"\uFEFFapiVersion: v1\r\nkind: Pod\r\nmetadata:\r\n  labels:\r\n    a: x\r\n    b: \"on\"\r\n",
		},
		"a change does not travel through an alias": {
			head + "metadata:\n  labels: &l\n    a: x\nspec:\n  nodeSelector: *l\n", addLabel,
			head + "metadata:\n  labels:\n    a: x\n    b: \"on\"\nspec:\n  nodeSelector:\n    a: x\n",
		},
		"JSON stays JSON": {
			"{\n \"kind\": \"Pod\",\n \"apiVersion\": \"v1\",\n \"metadata\": {\"labels\": {\"a\": \"<\"}}\n}\n", addLabel,
			"{\n \"kind\": \"Pod\",\n \"apiVersion\": \"v1\",\n \"metadata\": {\n  \"labels\": {\n   \"a\": \"<\",\n   \"b\": \"on\"\n  }\n }\n}\n",
		},
		"the last item of a list, in the last document": {
			head + "---\napiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n- metadata:\n    labels:\n      a: x\n", addLabel,
			head + "---\napiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n- metadata:\n    labels:\n      a: x\n      b: \"on\"\n",
		},
	} {
		t.Run(strings.ReplaceAll(name, ",", ""), func(t *testing.T) {
			objects, faults := Parse("f.yaml", []byte(c.text))
			if len(faults) > 0 {
				t.Fatal(faults)
			}
			last := objects[len(objects)-1]
			fields := applyPatch(t, last.Object, []byte(c.patch))
			got, err := Rewrite([]byte(c.text), []Edit{{last, fields}})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.want, string(got)); diff != "" {
				t.Error(diff)
			}
			found, err := json.Marshal(delta.Between(last.Object, fields))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(fields, applyPatch(t, last.Object, found)); diff != "" {
				t.Errorf("the patch %s gives another object:\n%s", found, diff)
			}
		})
	}
}
