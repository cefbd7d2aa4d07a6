package offer

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

func attest(w *World, before ...metav1.Condition) v1alpha1.PolicyOfferStatus {
	return w.Attest(w.Offers[sso], w.Standings(w.Offers[sso]), before, metav1.Now())
}

func TestTheStatusIsBoundedAndExact(t *testing.T) {
	documents := []string{offering(authPolicy + ", required: true, to: {kinds: [HTTPRoute], namespaces: [shop]}")}
	for i := range 50 {
		// The refused and the missing sort first by name, and must not crowd the attached out.
		documents = append(documents, route(fmt.Sprint("web-", i), attachesSSO+": critical"), route(fmt.Sprint("bare-", i), ""),
			strings.Replace(route(fmt.Sprint("web-", i), attachesSSO+": optional"), "shop", "a-stranger", 1))
	}
	w := newWorld(t, documents...)
	w.Unwritable[schema.GroupKind{Group: "example.com", Kind: "AuthPolicy"}] = rejected(ReasonMissingRights, "%s", strings.Repeat("é", 5000))
	status := attest(w)
	same(t, []int32{50, 0, 50, 50, MaxListed}, []int32{status.Attached, status.Enforced, status.Missing, status.Refused, int32(len(status.NotEnforced))})
	for _, unmet := range status.NotEnforced {
		if unmet.Reason != ReasonMissingRights || len(unmet.Message) > MaxMessage || !strings.HasSuffix(unmet.Message, "é…") {
			t.Errorf("want an attached target with a message cut short, got %+v", unmet)
		}
	}
}

func TestTheConditionEnforced(t *testing.T) {
	const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: shop, name: a, labels: {" + attachesSSO + ": critical}}"
	enforced := func(w *World) string {
		c := meta.FindStatusCondition(attest(w).Conditions, v1alpha1.ConditionEnforced)
		return string(c.Status) + " " + c.Reason
	}
	same(t, "False NoTargets", enforced(newWorld(t, offering(ownerBylaw+toShop))))
	same(t, "False NotEnforced", enforced(newWorld(t, offering(ownerBylaw+toShop), configMap, route("web", attachesSSO+": critical"))))
	w := newWorld(t, offering(ownerBylaw+toShop), configMap)
	same(t, "True Enforced", enforced(w))
	kind := w.Kinds[schema.GroupKind{Kind: "ConfigMap"}]
	w.Unreadable[kind.GroupKind()] = kind.MissingRights("list")
	same(t, "Unknown MissingRights", enforced(w))
}

type unproven struct{ objects }

func (unproven) Proof(*Offer, string) Verdict { return pending(ReasonPending, "") }

func TestAnAcceptedOfferStaysSoWhileAnotherIsProven(t *testing.T) {
	w := newWorld(t, offering(authPolicy))
	before := attest(w).Conditions
	w.Cluster = unproven{}
	accepted := func() bool {
		return meta.IsStatusConditionTrue(attest(w, before...).Conditions, v1alpha1.ConditionAccepted)
	}
	same(t, true, accepted())
	w.Offers[sso].Generation++
	same(t, false, accepted())
}
