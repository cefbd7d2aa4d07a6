package kyverno_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic/symbolictest"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// policy returns a ClusterPolicy named p that enforces rules, which are in flow style and named r, r2 and so on.
func policy(settings string, rules ...string) string {
	text := "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata: {name: p}\nspec:\n  validationFailureAction: Enforce\n  " + settings + "\n  rules:\n"
	for i, rule := range rules {
		text += fmt.Sprintf("  - {name: %s, %s}\n", strings.TrimSuffix(fmt.Sprint("r", i+1), "1"), strings.Join(strings.Fields(rule), " "))
	}
	return text
}

func exception(name, spec string) string {
	return "---\napiVersion: kyverno.io/v2\nkind: PolicyException\nmetadata: {name: " + name + ", namespace: kyverno}\nspec: {" + spec + "}\n"
}

const (
	onPods       = "match: {any: [{resources: {kinds: [Pod]}}]}, "
	onConfigMaps = "match: {any: [{resources: {kinds: [ConfigMap]}}]}, "
	needsTeam    = "validate: {pattern: {metadata: {labels: {team: '?*'}}}}"
)

func parse(t testing.TB, name, text string) []*manifest.Object {
	t.Helper()
	objects, faults := manifest.Parse(name, []byte(text))
	if faults != nil {
		t.Fatal(faults)
	}
	return objects
}

func load(t testing.TB, policies, context string, version expr.Version) *frontend.Set {
	t.Helper()
	return frontend.Load(parse(t, "policy.yaml", policies), parse(t, "context.yaml", context), frontend.Options{Options: convert.Options{Version: version}})
}

// judge compiles policies for the oldest API server, which must accept them.
func judge(t *testing.T, policies, context string) *check.Checker {
	t.Helper()
	set := load(t, policies, context, expr.OldestVersion)
	_, faults := set.Compile(compile.Options{})
	checker, diagnostics := check.New(set, time.Time{})
	if all := slices.Concat(faults, diagnostics); all.Has(diag.Error) || all.Has(diag.Unsupported) {
		t.Fatal(all)
	}
	return checker
}

// request is a write, with its objects in flow style, and what must come of it.
type request struct {
	object, old    string
	resource, user string
	// want is a verdict, or else the findings as "rule: path: message".
	want string
}

func expect(t *testing.T, checker *check.Checker, requests ...request) {
	t.Helper()
	for _, r := range requests {
		object := func(text string) *unstructured.Unstructured {
			if text == "" {
				return nil
			}
			return &unstructured.Unstructured{Object: symbolictest.YAML(t, text).(map[string]any)}
		}
		sent := check.Request{Object: object(r.object), Old: object(r.old), Resource: r.resource}
		if r.user != "" {
			names := strings.Fields(r.user)
			sent.User = &authenticationv1.UserInfo{Username: names[0], Groups: names[1:]}
		}
		if r.resource == "pods/exec" {
			sent.Operation = admissionv1.Connect
		}
		result := checker.Judge(sent)
		var findings []string
		for _, f := range result.Findings {
			if f.Result == eval.Error || f.Policy != "p" {
				t.Errorf("%+v: %+v", r, f)
			}
			findings = append(findings, f.Rule+": "+f.Path+": "+f.Message)
		}
		if got := strings.Join(findings, "\n"); r.want != string(result.Verdict) && r.want != got {
			t.Errorf("%+v: the verdict is %s, with\n%s", r, result.Verdict, got)
		}
	}
}

func pod(metadata, spec string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: web, " + metadata + "}, spec: {" + spec + "}}"
}

const oneContainer = "containers: [{name: a, image: nginx}]"

func deployment(metadata, labels, spec string) string {
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, " + metadata + "}, spec: {selector: {matchLabels: {app: web}}, " +
		"template: {metadata: {labels: {app: web, " + labels + "}}, spec: {" + spec + "}}}}"
}

func cronJob(spec string) string {
	return "{apiVersion: batch/v1, kind: CronJob, metadata: {name: web}, spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, " +
		spec + "}}}}}}"
}

func configMap(metadata, data string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}, data: {" + data + "}}"
}
