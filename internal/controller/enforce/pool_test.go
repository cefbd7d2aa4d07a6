package enforce_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/controller/rollout"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// in returns the fixture for another namespace, which it creates with the tree labels of some ancestors.
func (f *fixture) in(name string, ancestors ...string) *fixture {
	other, labels := *f, map[string]string{}
	for i, ancestor := range ancestors {
		labels[hnc.TreeLabel(ancestor)] = fmt.Sprint(i + 1)
	}
	other.namespace = name
	f.must(f.Client.Create(f.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}))
	return &other
}

// awaitBindings waits until the bylaws have that many bindings, and returns them.
func (f *fixture) awaitBindings(want int) []admissionv1.ValidatingAdmissionPolicyBinding {
	f.t.Helper()
	var list admissionv1.ValidatingAdmissionPolicyBindingList
	f.eventually(func() error {
		if err := f.Client.List(f.t.Context(), &list, client.MatchingLabels{v1alpha1.LabelPart: v1alpha1.PartBylaws}); err != nil || len(list.Items) == want {
			return err
		}
		return fmt.Errorf("there are %d bindings, not %d", len(list.Items), want)
	})
	return list.Items
}

func TestManyEqualTenantsShareOneBindingAndKeepEveryPromise(t *testing.T) {
	f := alone(t, testcluster.Options{}, "--features=enforce")
	// The match takes in every namespace with a tenant's name or an outsider's, and the second rule fails on one key.
	limit := func(most int) string {
		return strings.Replace(atMost(most), "}]", `}, {name: ratio, require: "2 / (size(object.?data.orValue({})) - 1) > -9"}]`, 1)
	}
	var tenants []*fixture
	var keys []string
	join := func(count int) {
		for range count {
			tenant := f.in(fmt.Sprint("shop-", len(tenants)))
			tenants, keys = append(tenants, tenant), append(keys, tenant.namespace+"/limit")
			f.apply(f.bylaw(tenant.namespace+"/limit", limit(2)))
		}
		controllertest.AwaitEnforced(t, f.Cluster, keys...)
	}
	f.start()
	join(60)
	first, editor, leaver := tenants[0], tenants[1], tenants[2]
	child, outsider := f.in("shop-child", first.namespace, "mall"), f.in("shop-00", "mall")

	// Bindings of their own are what an earlier release leaves, too.
	f.awaitBindings(2 * len(tenants))
	stop := f.stream(first.sized(3), child.sized(3), editor.sized(4))
	join(10)
	f.awaitBindings(1)
	f.WaitForPolicies(t)
	for _, governed := range []*fixture{first, child, tenants[len(tenants)-1]} {
		f.must(governed.limitIs(2))
		f.must(testcluster.Refusal(governed.submit(3), "limit/size: data: at most 2 keys"))
		f.must(testcluster.Refusal(governed.submit(1), "division by zero"))
	}
	f.must(outsider.submit(3))
	f.must(outsider.submit(1))
	if bound, err := rollout.Bound(t.Context(), f.Client); err != nil || !bound.Has(rollout.Source{Part: v1alpha1.PartBylaws, Key: keys[0]}) {
		t.Errorf("%s does not count as bound: %v", keys[0], err)
	}

	// Enforced=True means that the old rule has gone too.
	f.enforce(keys[1], limit(3))
	f.must(editor.limitIs(3))
	f.enforce(keys[1], limit(2))
	f.must(editor.limitIs(2))
	f.remove(keys[2])
	f.eventually(func() error { return leaver.submit(3) })
	pool := f.awaitBindings(1)[0]

	f.controller.Kill()
	f.must(f.in("shop-grandchild", child.namespace, first.namespace, "mall").limitIsSoon(2))
	before := f.generated()["ValidatingAdmissionPolicy/"+pool.Name]
	f.start()
	f.enforce("NAMESPACE/other", atMost(9))
	if after := f.generated()["ValidatingAdmissionPolicy/"+pool.Name]; after != before || after == "" {
		t.Errorf("a restart changed the pool from %q to %q", before, after)
	}
	f.remove("NAMESPACE/other")
	stop()

	f.must(f.Client.Delete(t.Context(), &pool))
	f.eventually(func() error { return f.Client.Get(t.Context(), client.ObjectKeyFromObject(&pool), &pool) })
	f.WaitForPolicies(t)
	f.must(first.limitIs(2))

	stop = f.stream(first.sized(3), child.sized(3))
	for _, key := range slices.Delete(keys, 0, 3) {
		f.remove(key)
	}
	f.awaitBindings(2 * 2)
	f.WaitForPolicies(t)
	stop()
}

// limitIsSoon is limitIs for a namespace that the API server's cache may still lack. No violator passes meanwhile.
func (f *fixture) limitIsSoon(n int) error {
	f.eventually(func() error {
		if f.submit(n+1) == nil {
			f.t.Error("a violator was admitted")
		}
		return f.submit(n)
	})
	return f.limitIs(n)
}
