package ownership_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unique"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// live describes an object. Its UID is its id, and each is a second younger than the one before.
type live struct {
	// id is Kind/name. An owner is an id, with ~ before it for a stale UID or ! for the controller.
	id     string
	owners []string
	body   string
	paths  []string
}

const (
	inPod      = "spec.containers[0].image"
	inTemplate = "spec.template." + inPod
)

func TestFold(t *testing.T) {
	const running = "spec: {replicas: 1}"
	for _, c := range []struct {
		name    string
		objects []live
		want    []string
	}{{
		name: "a template's violation is not repeated for what is made from it",
		objects: []live{
			{id: "Pod/a", owners: []string{"ReplicaSet/web"}, paths: []string{inPod}},
			{id: "ReplicaSet/web", owners: []string{"Deployment/web"}, body: running, paths: []string{inTemplate}},
			{id: "Deployment/web", paths: []string{inTemplate}},
		},
		want: []string{"Deployment/web: Deployment/web " + inTemplate},
	}, {
		name: "what only the Pods have is reported for the oldest of them",
		objects: []live{
			{id: "DaemonSet/agent"},
			{id: "Pod/z", owners: []string{"DaemonSet/agent"}, paths: []string{inPod}},
			{id: "Pod/a", owners: []string{"DaemonSet/agent"}, paths: []string{inPod}},
		},
		want: []string{"DaemonSet/agent: Pod/z " + inPod},
	}, {
		name: "an injected container that shifts the indexes repeats nothing",
		objects: []live{
			{id: "StatefulSet/db", paths: []string{inTemplate}},
			{id: "Pod/db-0", owners: []string{"StatefulSet/db"}, paths: []string{"spec.containers[1].image"}},
		},
		want: []string{"StatefulSet/db: StatefulSet/db " + inTemplate},
	}, {
		name: "an injected container that breaks the rule too is added once",
		objects: []live{
			{id: "StatefulSet/db", paths: []string{inTemplate}},
			{id: "Pod/db-0", owners: []string{"StatefulSet/db"}, paths: []string{inPod, "spec.containers[1].image"}},
			{id: "Pod/db-1", owners: []string{"StatefulSet/db"}, paths: []string{inPod, "spec.containers[1].image"}},
		},
		want: []string{"StatefulSet/db: StatefulSet/db " + inTemplate, "StatefulSet/db: Pod/db-0 spec.containers[1].image"},
	}, {
		name: "a rule on the whole Pod is folded too",
		objects: []live{
			{id: "CronJob/backup", paths: []string{"spec.jobTemplate.spec.template"}},
			{id: "Job/backup-1", owners: []string{"CronJob/backup"}, paths: []string{"spec.template"}},
			{id: "Pod/a", owners: []string{"Job/backup-1"}, paths: []string{""}},
		},
		want: []string{"CronJob/backup: CronJob/backup spec.jobTemplate.spec.template"},
	}, {
		name: "separate objects of one owner each keep their violation",
		objects: []live{
			{id: "ConfigMap/app"},
			{id: "Deployment/a", owners: []string{"ConfigMap/app"}, paths: []string{inTemplate}},
			{id: "Deployment/b", owners: []string{"ConfigMap/app"}, paths: []string{inTemplate}},
		},
		want: []string{"ConfigMap/app: Deployment/a " + inTemplate, "ConfigMap/app: Deployment/b " + inTemplate},
	}, {
		name: "history does not count against an owner that was mended",
		objects: []live{
			{id: "Deployment/web"},
			{id: "ReplicaSet/old", owners: []string{"Deployment/web"}, body: "spec: {replicas: 0}", paths: []string{inTemplate}},
			{id: "CronJob/backup"},
			{id: "Job/done", owners: []string{"CronJob/backup"}, body: `status: {conditions: [{type: Complete, status: "True"}]}`, paths: []string{inTemplate}},
			{id: "Pod/left", owners: []string{"Job/done"}, paths: []string{inPod}},
			{id: "Pod/evicted", owners: []string{"Deployment/web"}, body: "status: {phase: Failed}", paths: []string{inPod}},
		},
	}, {
		name:    "a finished object with no owner is nobody's history",
		objects: []live{{id: "Pod/a", body: "status: {phase: Succeeded}", paths: []string{inPod}}},
		want:    []string{"Pod/a: Pod/a " + inPod},
	}, {
		name: "an owner with another UID, or none at all, is no owner",
		objects: []live{
			{id: "Deployment/victim"},
			{id: "Pod/a", owners: []string{"~Deployment/victim", "Deployment/gone"}, paths: []string{inPod}},
		},
		want: []string{"Pod/a: Pod/a " + inPod},
	}, {
		name: "the controller comes before other owners",
		objects: []live{
			{id: "ConfigMap/app"}, {id: "Job/run"},
			{id: "Pod/a", owners: []string{"ConfigMap/app", "!Job/run"}, paths: []string{inPod}},
		},
		want: []string{"Job/run: Pod/a " + inPod},
	}, {
		name: "a cycle has one top, wherever it is entered",
		objects: []live{
			{id: "ConfigMap/x", owners: []string{"ConfigMap/y"}, paths: []string{"data"}},
			{id: "ConfigMap/y", owners: []string{"ConfigMap/x"}, paths: []string{"data"}},
			{id: "Pod/a", owners: []string{"ConfigMap/y"}, paths: []string{inPod}},
		},
		want: []string{"ConfigMap/x: ConfigMap/x data", "ConfigMap/x: ConfigMap/y data", "ConfigMap/x: Pod/a " + inPod},
	}} {
		t.Run(c.name, func(t *testing.T) {
			byID, findings := map[string]*ownership.Object{}, map[*ownership.Object][]ownership.Finding{}
			for i, l := range c.objects {
				object := l.build(t, time.Unix(int64(i+1), 0))
				byID[l.id] = object
				for _, path := range l.paths {
					findings[object] = append(findings[object], unique.Make(eval.Finding{Policy: "p", Rule: "r", Path: path, Message: l.id + " is bad"}))
				}
			}
			var got []string
			for _, tree := range ownership.Fold(findings, func(_ *ownership.Object, r metav1.OwnerReference) *ownership.Object { return byID[r.Kind+"/"+r.Name] }) {
				for _, v := range tree.Violations {
					got = append(got, fmt.Sprintf("%s: %s %s", tree.Top, v.In, v.Value().Path))
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func (l live) build(t *testing.T, created time.Time) *ownership.Object {
	t.Helper()
	kindName, name, _ := strings.Cut(l.id, "/")
	data, err := yaml.YAMLToJSON([]byte("kind: " + kindName + "\n" + l.body))
	object := &unstructured.Unstructured{}
	if err != nil || object.UnmarshalJSON(data) != nil {
		t.Fatalf("the body of %s does not parse", l.id)
	}
	object.SetName(name)
	object.SetUID(types.UID(l.id))
	object.SetCreationTimestamp(metav1.NewTime(created))
	var owners []metav1.OwnerReference
	for _, owner := range l.owners {
		uid, controller := strings.CutPrefix(owner, "!")
		kind, name, _ := strings.Cut(strings.TrimPrefix(uid, "~"), "/")
		owners = append(owners, metav1.OwnerReference{Kind: kind, Name: name, UID: types.UID(uid), Controller: &controller})
	}
	object.SetOwnerReferences(owners)
	for _, kind := range schema.BuiltIn().Kinds() {
		if kind.Kind == kindName {
			return ownership.NewObject(ownership.NewKind(kind, schema.BuiltIn()), object)
		}
	}
	t.Fatalf("%s is not a built-in kind", kindName)
	return nil
}
