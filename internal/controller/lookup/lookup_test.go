package lookup_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/controller/lookup"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// Each scenario judges a kind of its own, so that exactly one policy refuses any request.
func TestIndexes(t *testing.T) {
	f := setUp(t, testcluster.Options{APIServerFlags: testcluster.MutationFlags}, "enforce")
	for name, scenario := range map[string]func(*testing.T){
		"from the first host to the last": f.uniqueHosts,
		"a missing CRD":                   f.missingCRD,
		"a kind that cannot be listed":    f.unlistable,
		"a namespace that fills an index": f.greedyNamespace,
		"one that fills the cluster's":    f.greedyInCluster,
		"a mutation":                      f.mutation,
		"the clock":                       f.clock,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t)
		})
	}
}

func (f *fixture) uniqueHosts(t *testing.T) {
	account := f.AsServiceAccount(t, v1alpha1.SystemNamespace, v1alpha1.ControllerName)
	listing := authorizationv1.ResourceAttributes{Group: "networking.k8s.io", Resource: "ingresses", Verb: "list"}
	account.AwaitRight(t, listing, false)
	f.Apply(t, ingress("shop", "web", "a.example.com")+uniqueHosts)
	controllertest.AwaitEnforced(t, f.Cluster, "hosts")

	// Enforced includes the index, so this does not wait.
	_, err := f.DryRun(t, testcluster.Objects(t, ingress("blog", "other", "a.example.com"))[0])
	testcluster.Must(t, testcluster.Refusal(err, "must be unique in the cluster, and a.example.com is taken"))
	if strings.Contains(err.Error(), "shop") {
		t.Errorf("the refusal names the other tenant: %v", err)
	}
	f.Apply(t, strings.Replace(ingress("shop", "web", "a.example.com"), "}]", "}, {host: b.example.com}]", 1))
	f.await(t, ingress("blog", "other", "b.example.com"), "is taken")
	status := f.awaitStatus(t, "hosts", func(s v1alpha1.IndexStatus) bool { return s.Objects == 1 && s.Bytes > 0 && !s.ObservedAt.IsZero() })
	controllertest.Metric(t, f.metrics, `bylaw_index_objects{bylaw="hosts"}`, 1)

	index, key := &corev1.ConfigMap{}, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: status.ConfigMap}
	testcluster.Must(t, f.Client.Get(t.Context(), key, index))
	index.ResourceVersion, index.Labels, index.Data = "", nil, nil
	testcluster.Must(t, testcluster.Refusal(f.Client.Update(t.Context(), index), "the controller keeps this index"))
	testcluster.Must(t, testcluster.Refusal(f.Client.Delete(t.Context(), index), "the controller keeps this index"))
	testcluster.Must(t, account.Client.Update(t.Context(), index))
	testcluster.Eventually(t, func() error {
		if err := f.Client.Get(t.Context(), key, index); err != nil || len(index.Data) == 0 {
			return fmt.Errorf("the index is not restored: %w", err)
		}
		return nil
	})
	f.await(t, ingress("blog", "other", "b.example.com"), "is taken")

	f.Delete(t, ingress("shop", "web", "a.example.com"))
	f.await(t, ingress("blog", "other", "a.example.com"), "")

	f.Delete(t, uniqueHosts)
	testcluster.Eventually(t, func() error {
		if err := f.Client.Get(t.Context(), key, index); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the index is still there: %w", err)
		}
		return nil
	})
	account.AwaitRight(t, listing, false)
}

func (f *fixture) missingCRD(t *testing.T) {
	const (
		spec    = `match: {kinds: [%s], namespaces: [shop]}, lookups: [{name: all, kind: example.com/Widget, %s}], rules: [{name: r, require: "size(lookups.all) == 0", message: has widgets}]`
		account = "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: a}}"
		limits  = "{apiVersion: v1, kind: LimitRange, metadata: {namespace: shop, name: a}}"
		quota   = "{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: a}}"
	)
	f.Apply(t, bylaw("needs", fmt.Sprintf(spec, "ServiceAccount", ""))+bylaw("lenient", "onError: Allow, "+fmt.Sprintf(spec, "ResourceQuota", ""))+
		bylaw("optional", fmt.Sprintf(spec, "LimitRange", "optional: true")))
	controllertest.Await(t, f.Cluster, "needs", lookup.Condition, "KindNotFound")
	controllertest.Await(t, f.Cluster, "needs", v1alpha1.ConditionEnforced, "NotReady")
	controllertest.Await(t, f.Cluster, "lenient", v1alpha1.ConditionEnforced, "NotReady")
	controllertest.AwaitEnforced(t, f.Cluster, "optional")
	f.await(t, "---\n"+account, "the index of Widget.example.com is unavailable")
	f.await(t, "---\n"+quota, "")
	f.await(t, "---\n"+limits, "")

	f.Apply(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
   versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}`)
	f.await(t, "---\n"+account, "")
	f.Apply(t, "---\n{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: shop, name: a}}")
	for _, object := range []string{account, limits, quota} {
		f.await(t, "---\n"+object, "has widgets")
	}
	controllertest.AwaitEnforced(t, f.Cluster, "needs")
}

func (f *fixture) unlistable(t *testing.T) {
	f.Apply(t, bylaw("reviews", `match: {kinds: [Role], namespaces: [shop]}, lookups: [{name: all, kind: TokenReview}], rules: [{name: r, require: "size(lookups.all) == 0"}]`))
	controllertest.Await(t, f.Cluster, "reviews", lookup.Condition, "CannotList")
	f.await(t, "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: shop, name: a}}", "is unavailable")
}

func (f *fixture) greedyNamespace(t *testing.T) {
	f.Apply(t, bylaw("notes", `match: {kinds: [NetworkPolicy]}, lookups: [{name: notes, kind: ConfigMap, selector: {matchLabels: {note: "true"}}}],
  rules: [{name: r, require: "lookups.notes.exists(n, size(n.data.text) > 0)", message: needs a note}]`))
	note := func(namespace, name string, size int) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, labels: {note: 'true'}}, data: {text: %s}}\n", namespace, name, strings.Repeat("x", size))
	}
	policy := func(namespace string) string {
		return fmt.Sprintf("---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {namespace: %s, name: a}, spec: {podSelector: {}}}", namespace)
	}
	f.await(t, policy("shop"), "needs a note")
	f.Apply(t, note("shop", "a", 1)+note("blog", "a", 600_000)+note("blog", "b", 600_000))
	if found := controllertest.Await(t, f.Cluster, "notes", lookup.Condition, "IndexFull"); !strings.Contains(found.Message, "blog") {
		t.Errorf("the status does not name the namespace: %s", found.Message)
	}
	f.await(t, policy("blog"), "has no room for this namespace")
	f.await(t, policy("shop"), "")
	f.Delete(t, note("blog", "b", 1))
	f.await(t, policy("blog"), "")
	controllertest.AwaitEnforced(t, f.Cluster, "notes")
}

func (f *fixture) greedyInCluster(t *testing.T) {
	const spec = `match: {kinds: [PodDisruptionBudget]}, rules: [{name: r, field: "metadata.annotations[*]", unique: Cluster}]`
	budget := func(namespace, name string, values ...string) string {
		var annotations []string
		for i, value := range values {
			annotations = append(annotations, fmt.Sprintf("a%d: %s", i, value))
		}
		return fmt.Sprintf("---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: %s, name: %s, annotations: {%s}}}\n",
			namespace, name, strings.Join(annotations, ", "))
	}
	var hoards []string
	for i := range 5 {
		values := make([]string, 1000)
		for j := range values {
			values[j] = fmt.Sprintf("v-%d-%d", i, j)
		}
		hoards = append(hoards, budget("blog", fmt.Sprint(strings.Repeat("n", 240), i), values...))
	}
	f.Apply(t, budget("shop", "first", "ours")+strings.Join(hoards, "")+bylaw("values", spec))
	if found := controllertest.Await(t, f.Cluster, "values", lookup.Condition, "IndexFull"); !strings.Contains(found.Message, "blog") {
		t.Errorf("the status does not name the namespace: %s", found.Message)
	}
	f.await(t, budget("blog", "next", "free"), "has no room for this namespace")
	f.await(t, budget("shop", "next", "free"), "")
	f.await(t, budget("shop", "next", "ours"), "is taken")
	f.await(t, budget("shop", "next", "v-3-999"), "may lack this value")

	// Where errors are allowed, filling the index is still no way to take the value of another.
	f.Apply(t, bylaw("values", "onError: Allow, "+spec))
	f.await(t, budget("blog", "next", "free"), "")
	f.await(t, budget("blog", "next", "free", "ours"), "values/r")

	f.Delete(t, strings.Join(hoards[1:], ""))
	controllertest.AwaitEnforced(t, f.Cluster, "values")
	f.await(t, budget("shop", "next", "v-0-999"), "is taken")
}

func (f *fixture) clock(t *testing.T) {
	secret := func(name string, until time.Time) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: %s, creationTimestamp: '2001-01-01T00:00:00Z', annotations: {until: '%s'}}}",
			name, until.UTC().Format(time.RFC3339))
	}
	f.Apply(t, secret("stored", time.Now().Add(time.Hour))+"\n"+bylaw("expiry", `existing: Deny, match: {kinds: [Secret], namespaces: [shop]},
  rules: [{name: r, field: metadata.annotations.until, require: "now < timestamp(self)", message: has expired}]`))
	controllertest.AwaitEnforced(t, f.Cluster, "expiry")
	f.await(t, secret("new", time.Now().Add(-time.Minute)), "has expired")
	f.await(t, secret("new", time.Now().Add(time.Hour)), "")
	// An update is refused once the index's clock has passed the present moment.
	passed := secret("stored", time.Now().Add(time.Second))
	testcluster.Eventually(t, func() error { return testcluster.Refusal(f.TryApply(t, passed), "has expired") })
	f.Apply(t, secret("stored", time.Now().Add(2*time.Hour)))
}

func (f *fixture) mutation(t *testing.T) {
	f.Apply(t, bylaw("team", `match: {kinds: [PersistentVolumeClaim], namespaces: [shop]}, lookups: [{name: own, kind: ConfigMap, objectName: team}],
  rules: [{name: r, field: metadata.labels.team, when: "size(lookups.own) > 0", set: "${lookups.own[0].data.name}"}]`))
	for _, team := range []string{"red", "blue"} {
		f.Apply(t, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: team}, data: {name: "+team+"}}")
		testcluster.Eventually(t, func() error {
			claim := testcluster.Objects(t, `---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)[0]
			if err := f.Client.Create(t.Context(), claim, client.DryRunAll); err != nil || claim.GetLabels()["team"] != team {
				return fmt.Errorf("the labels are %v: %w", claim.GetLabels(), err)
			}
			return nil
		})
	}
}
