package repository_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/repository"
)

// checkout writes the files of a txtar archive into a new working directory. In them, a line "@NAME" is a ConfigMap.
func checkout(t *testing.T, archive string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, file := range txtar.Parse([]byte(archive)).Files {
		var text strings.Builder
		for line := range strings.Lines(string(file.Data)) {
			if name, ok := strings.CutPrefix(strings.TrimSpace(line), "@"); ok {
				line = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '" + name + "'}}\n"
			}
			text.WriteString(line)
		}
		write(t, file.Name, text.String())
	}
}

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// listing has a line for each object, and then one for each diagnostic.
func listing(objects []*manifest.Object, diagnostics diag.List) (lines []string) {
	for _, o := range objects {
		lines = append(lines, fmt.Sprintf("%s %s", strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/"), o.Position()))
	}
	for _, d := range diagnostics {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s", d.Severity, d.ID, d.Position)))
	}
	return lines
}

const overlays = `
-- base/kustomization.yaml --
resources: [a.yaml]
-- base/a.yaml --
@a
---
@b
-- one/Kustomization --
resources: [../base]
patches: [{path: drop.yaml}]
-- one/drop.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, $patch: delete}
-- two/kustomization.yml --
bases: [../base]
nameSuffix: -two
`

func TestWhatARepositoryHolds(t *testing.T) {
	for name, test := range map[string]struct {
		files, paths string
		options      repository.Options
		want         []string
	}{
		"only kustomizations that no other includes are built": {files: overlays,
			want: []string{"a base/a.yaml:1", "a-two base/a.yaml:1", "b-two base/a.yaml:3"}},
		"a base that is named is built, and equal objects are listed once": {files: overlays, paths: "base one",
			want: []string{"a base/a.yaml:1", "b base/a.yaml:3"}},
		"a kustomization can be named by its file":  {files: overlays, paths: "one/Kustomization", want: []string{"a base/a.yaml:1"}},
		"a file that is named is read as it stands": {files: overlays, paths: "one/drop.yaml", want: []string{"b one/drop.yaml:1"}},
		"a file that no kustomization lists is still read": {files: overlays + "-- one/stray.yaml --\n@stray\n", paths: "one",
			want: []string{"stray one/stray.yaml:1", "a base/a.yaml:1"}},
		"the inputs of generators and transformers are no manifests": {files: `
-- kustomization.yaml --
generatorOptions: {disableNameSuffixHash: true}
configMapGenerator:
- {name: first, literals: [a=b]}
- {name: second, files: [pod=pod.yaml]}
transformers: [plugins]
-- pod.yaml --
@embedded
-- plugins/kustomization.yaml --
resources: [prefix.yaml]
-- plugins/prefix.yaml --
{apiVersion: builtin, kind: PrefixTransformer, metadata: {name: p}, prefix: x-, fieldSpecs: [{path: metadata/name}]}
`, want: []string{"x-first kustomization.yaml:3", "x-second kustomization.yaml:4"}},
		"a component that nothing includes gives its own objects": {files: `
-- kustomization.yaml --
kind: Component
resources: [a.yaml]
patches: [{path: patch.yaml}]
-- a.yaml --
@a
-- patch.yaml --
@elsewhere
`, want: []string{"a a.yaml:1"}},
		"charts and plugins are left out, and patches for their objects do no harm": {files: `
-- kustomization.yaml --
resources: [a.yaml]
helmCharts: [{name: cache, valuesFile: cache.yaml}]
generators: [ksops.yaml]
patchesStrategicMerge: [patch.yaml]
-- a.yaml --
@a
-- cache.yaml --
kind: Deployment
-- ksops.yaml --
{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: secrets}}
-- patch.yaml --
@cache
`, want: []string{"a a.yaml:1", "warning not-built kustomization.yaml:3"}},
		"each fault of a build names its file": {files: `
-- missing/kustomization.yaml --
resources:
- gone.yaml
-- misspelt/kustomization.yaml --
namespace: a
resource: []
-- ring/a/kustomization.yaml --
resources: [../b]
-- ring/b/kustomization.yaml --
resources: [../a]
-- syntax/kustomization.yaml --
resources: [a.yaml]
-- syntax/a.yaml --
apiVersion: v1
kind: a: b
`, want: []string{
			"error bad-kustomization missing/kustomization.yaml:2", "error bad-kustomization misspelt/kustomization.yaml:2",
			"error syntax syntax/a.yaml:2", "error bad-kustomization ring/a/kustomization.yaml:1",
		}},
		"Flux's namespace, components and variables apply": {files: `
-- cluster/kustomization.yaml --
resources: [apps.yaml, settings.yaml]
patches:
- patch: '- {op: replace, path: /spec/targetNamespace, value: live}'
  target: {name: web}
-- cluster/settings.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {ZONE: north}}
-- cluster/apps.yaml --
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: web}
spec:
  path: ./web
  sourceRef: {kind: GitRepository, name: flux-system}
  targetNamespace: to-be-set
  components: [../backup]
  postBuild: {substitute: {APP: web}, substituteFrom: [{kind: ConfigMap, name: settings}]}
-- web/a.yaml --
@${APP}-${ZONE}
-- web/more/kustomization.yaml --
resources: [b.yaml]
-- web/more/b.yaml --
@b
-- backup/kustomization.yaml --
kind: Component
resources: [c.yaml]
-- backup/c.yaml --
@${APP}-backup
`, want: []string{
			"live/web-backup backup/c.yaml:1", "web cluster/apps.yaml:1", "settings cluster/settings.yaml:1",
			"live/web-north web/a.yaml:1", "live/b web/more/b.yaml:1",
		}},
		"Argo CD's namespace applies": {files: `
-- app.yaml --
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web}, spec: {source: {path: web}, destination: {namespace: live}}}
-- web/a.yaml --
@a
-- web/below/b.yaml --
@b
`, want: []string{"web app.yaml:1", "b web/below/b.yaml:1", "live/a web/a.yaml:1"}},
		"of a chart only the templates are skipped": {files: `
-- c/Chart.yaml --
{apiVersion: v2, name: c}
-- c/templates/a.yaml --
{{ template }}
-- c/charts/sub/Chart.yaml --
{apiVersion: v2, name: sub}
-- c/charts/sub/templates/a.yaml --
@rendered
-- c/crds/a.yaml --
@a
-- templates/b.yaml --
@b
`, want: []string{"a c/crds/a.yaml:1", "b templates/b.yaml:1", "warning helm-chart"}},
		"ignored paths are left out, also from builds": {options: repository.Options{Ignore: []string{"app/flag.yaml", "**/x?/**"}}, paths: "app", files: `
-- .bylawignore --
# Not ours.
vendor/
*.test.yaml
!keep.test.yaml
/top.yaml
-- app/.bylawignore --
/local.yaml
-- app/kustomization.yaml --
resources: [vendor/a.yaml, top.yaml]
-- app/vendor/a.yaml --
@vendored
-- app/top.yaml --
@top
-- app/a.test.yaml --
@test
-- app/keep.test.yaml --
@keep
-- app/local.yaml --
@local
-- app/flag.yaml --
@flag
-- app/deep/x1/y/a.yaml --
@deep
`, want: []string{"keep app/keep.test.yaml:1", "top app/top.yaml:1"}},
		"a bad pattern is an error": {files: "-- .bylawignore --\n\n[a\n-- a.yaml --\n@a\n", want: []string{"a a.yaml:1", "error syntax .bylawignore:2"}},
		"no policy is ignored":      {files: "-- .bylawignore --\n*\n-- a.yaml --\n@a\n", options: repository.Options{Policies: true}, want: []string{"a a.yaml:1"}},
	} {
		t.Run(name, func(t *testing.T) {
			checkout(t, test.files)
			paths := []string{"."}
			if test.paths != "" {
				paths = strings.Fields(test.paths)
			}
			objects, diagnostics := repository.Read(paths, nil, test.options)
			if diff := cmp.Diff(test.want, listing(objects, diagnostics)); diff != "" {
				t.Error(diff, diagnostics)
			}
		})
	}
}

func TestNothingIsFetchedUnlessAsked(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprintln(w, "{apiVersion: v1, kind: ConfigMap, metadata: {name: remote}}")
	}))
	defer server.Close()
	for _, field := range []string{
		"bases: [URL]", "components: [URL]", "components: ['git::URL/a/b.git']", "crds: [URL]", "configurations: [URL]", "openapi: {path: URL}",
		"patches: [{path: URL}]", "patchesStrategicMerge: [URL, 'URL/{']", "patchesJson6902: [{path: URL, target: {name: a}}]",
		"replacements: [{path: URL}]", "generators: [URL]", "validators: [URL]",
		"configMapGenerator: [{name: g, files: [key=URL], envs: [URL]}]", "secretGenerator: [{name: g, env: URL}]",
		"transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, Path: URL}']",
	} {
		checkout(t, "-- a.yaml --\n@a\n-- kustomization.yaml --\nresources: [a.yaml]\n"+strings.ReplaceAll(field, "URL", server.URL))
		objects, diagnostics := repository.Read([]string{"."}, nil, repository.Options{})
		if requests.Load() > 0 || len(objects) == 0 || len(diagnostics) != 1 || diagnostics[0].ID != "not-fetched" {
			t.Fatalf("%s: after %d requests, got %q and %v", field, requests.Load(), listing(objects, nil), diagnostics)
		}
	}
	checkout(t, "-- kustomization.yaml --\nresources: ["+server.URL+"/a.yaml]")
	got := listing(repository.Read([]string{"."}, nil, repository.Options{Remote: true}))
	if diff := cmp.Diff([]string{"remote kustomization.yaml:1"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFieldIsFoundWhereItWasLastWritten(t *testing.T) {
	checkout(t, `
-- base/kustomization.yaml --
resources: [web.yaml]
-- base/web.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  paused: true
  template:
    spec:
      containers:
      - name: web
        image: web:1
        workingDir: /srv
-- live/kustomization.yaml --
resources: [../base]
namespace: live
labels:
- pairs: {team: shop}
images:
- name: web
  newTag: latest
replicas:
- {name: web, count: 7}
patches:
- path: proxy.yaml
- target: {kind: Deployment}
  patch: |-
    - {op: remove, path: /spec/paused}
    - op: add
      path: /spec/template/spec/hostPID
      value: true
-- live/proxy.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
      - name: proxy
        image: proxy:1
`)
	objects, diagnostics := repository.Read([]string{"."}, nil, repository.Options{})
	if len(objects) != 1 || diagnostics != nil || objects[0].Kustomization != "live" || objects[0].GetAnnotations() != nil {
		t.Fatalf("got %v and %v", objects, diagnostics)
	}
	const pod = "spec.template.spec."
	for text, want := range map[string]string{
		"metadata.namespace":             "live/kustomization.yaml:2",
		"metadata.labels.team":           "live/kustomization.yaml:4",
		"spec.replicas":                  "live/kustomization.yaml:9",
		"spec.paused":                    "live/kustomization.yaml:14",
		pod + "hostPID":                  "live/kustomization.yaml:17",
		pod + "securityContext":          "base/web.yaml:8",
		pod + "containers[0].image":      "live/proxy.yaml:9",
		pod + "containers[0].resources":  "live/proxy.yaml:8",
		pod + "containers[1].image":      "live/kustomization.yaml:7",
		pod + "containers[1].workingDir": "base/web.yaml:12",
		pod + "containers[1].resources":  "base/web.yaml:10",
	} {
		path, _ := fieldpath.Parse(text)
		if got := objects[0].Locate(path).String(); got != want {
			t.Errorf("%s is at %s, want %s", text, got, want)
		}
	}
}

func TestVariables(t *testing.T) {
	for _, test := range []struct {
		spec, want, hidden string
	}{
		{"activeDeadlineSeconds: ${A:=2}", "int64 2", ""},
		{"activeDeadlineSeconds: ${SET:-2}", "int64 7", ""},
		{"activeDeadlineSeconds: ${A:=${SET}}", "int64 7", ""},
		{"hostname: ${SET}", "string 7", ""},
		{"hostPID: ${A=true}", "bool true", ""},
		{"hostname: a-${A}-${SET}", "string a-${A}-7", "A"},
		{"hostname: ${SET/7/8}", "string ${SET/7/8}", "SET"},
		{"hostname: $${SET} $SET", "string ${SET} $SET", ""},
		{"command: ['echo ${HOME:-/} ${USER} ${SET}']", "[]interface {} [echo ${HOME:-/} ${USER} 7]", ""},
	} {
		text := "apiVersion: v1\nkind: Pod\nspec:\n  " + test.spec
		objects, _ := repository.Read([]string{"-"}, strings.NewReader(text), repository.Options{Variables: map[string]string{"SET": "7"}})
		key, _, _ := strings.Cut(test.spec, ":")
		value, hidden := objects[0].Object["spec"].(map[string]any)[key], ""
		for _, h := range objects[0].Hidden {
			hidden += h.Variable
		}
		if got := fmt.Sprintf("%T %[1]v", value); got != test.want || hidden != test.hidden {
			t.Errorf("%s: got %s, with %q hidden", test.spec, got, hidden)
		}
	}
	const optedOut = "{apiVersion: v1, kind: Pod, metadata: {name: '${A:=a}', annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}}}"
	if objects, _ := repository.Read([]string{"-"}, strings.NewReader(optedOut), repository.Options{}); objects[0].GetName() != "${A:=a}" {
		t.Errorf("an object that opts out is named %s", objects[0].GetName())
	}
}

func TestFilesAsWindowsSavesThemAreBuilt(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "kustomization.yaml", "\uFEFFresources:\r\n- a.yaml\r\n- skip.yaml\r\n")
	write(t, ".bylawignore", "\uFEFFskip.yaml\r\n")
	write(t, "skip.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: skip}}")
	write(t, "a.yaml", "\uFEFF---\r\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\r\n---\r\n{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}\r\n")
	if diff := cmp.Diff([]string{"a a.yaml:2", "b a.yaml:4"}, listing(repository.Read([]string{"."}, nil, repository.Options{}))); diff != "" {
		t.Error(diff)
	}
}

func TestABuildThatWouldNotEndIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	laughs := "apiVersion: v1\nkind: A\nmetadata: {name: a}\na0: &a0 [x, x]\n"
	for i := range 40 {
		write(t, fmt.Sprintf("wide/%02d/kustomization.yaml", i), fmt.Sprintf("resources: [../%02d, ../%02[1]d/]", i+1))
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	write(t, "wide/40/kustomization.yaml", "resources: []")
	write(t, "aliases/kustomization.yaml", "resources: [a.yaml]")
	write(t, "aliases/a.yaml", laughs)
	want := []string{"error over-limit aliases/a.yaml:1", "error over-limit wide/00/kustomization.yaml:1"}
	if diff := cmp.Diff(want, listing(repository.Read([]string{"."}, nil, repository.Options{}))); diff != "" {
		t.Error(diff)
	}
}
