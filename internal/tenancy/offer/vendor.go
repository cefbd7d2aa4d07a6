package offer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// answer is what one controller says of a policy, or of a route, under one ancestor.
type answer struct {
	AncestorRef    reference          `json:"ancestorRef"`
	ParentRef      reference          `json:"parentRef"`
	ControllerName string             `json:"controllerName"`
	Conditions     []metav1.Condition `json:"conditions"`
}

// vendorStatus is the status of a policy or a route, in Gateway API's form or the plain one.
type vendorStatus struct {
	Ancestors          []answer           `json:"ancestors"`
	Parents            []answer           `json:"parents"`
	Conditions         []metav1.Condition `json:"conditions"`
	ObservedGeneration int64              `json:"observedGeneration"`
}

func statusOf(object *unstructured.Unstructured) (status vendorStatus, err error) {
	content, _ := object.Object["status"].(map[string]any)
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status)
	return status, err
}

// Attested returns what a vendor's controller says of its policy on a target. It is Enforced only
// if every ancestor has accepted the current generation and none says that it is not programmed.
func Attested(policy *unstructured.Unstructured, target Target) Verdict {
	name := policy.GetKind() + " " + policy.GetName()
	status, err := statusOf(policy)
	switch {
	case policy.GetDeletionTimestamp() != nil:
		return pending(ReasonTerminating, "%s is being deleted", name)
	case err != nil:
		return pending(ReasonNoStatus, "the status of %s cannot be read: %v", name, err)
	}
	answers := status.Ancestors
	if plain := (answer{Conditions: status.Conditions}); len(answers) == 0 || plain.speaks() {
		answers = append(answers, plain)
	}
	verdicts := make([]Verdict, len(answers))
	for i, a := range answers {
		verdicts[i] = a.verdict(name, policy.GetGeneration(), status.ObservedGeneration)
	}
	worst := slices.MinFunc(verdicts, func(a, b Verdict) int { return cmp.Compare(a.State, b.State) })
	if gateway, found := silentGateway(status, policy.GetNamespace(), target); found && worst.State == Enforced {
		return pending(ReasonNoStatus, "%s serves the route and has not answered for %s", gateway, name)
	}
	return worst
}

// negatives are the conditions that, when false, say that a policy is not in force. Enforced is
// what some vendors call Programmed.
var negatives = []string{"Accepted", "Programmed", "Enforced"}

func (a answer) speaks() bool {
	return slices.ContainsFunc(a.Conditions, func(c metav1.Condition) bool { return slices.Contains(negatives, c.Type) })
}

func (a answer) verdict(policy string, generation, statusGeneration int64) Verdict {
	who := cmp.Or(a.ControllerName, "its controller")
	if a.AncestorRef.Name != "" {
		who += fmt.Sprintf(" on %s %s", cmp.Or(a.AncestorRef.Kind, GatewayKind.Kind), a.AncestorRef.Name)
	}
	observed := func(c *metav1.Condition) int64 { return cmp.Or(c.ObservedGeneration, statusGeneration) }
	var unsettled *Verdict
	for _, kind := range negatives {
		c := meta.FindStatusCondition(a.Conditions, kind)
		if c == nil || c.Status != metav1.ConditionFalse {
			continue
		}
		said := strings.TrimSuffix(fmt.Sprintf("%s says %s=False of %s: %s", who, kind, policy, c.Message), ": ")
		switch {
		case observed(c) != generation:
			unsettled = new(pending(ReasonStaleStatus, "%s (of generation %d, and it is now %d)", said, observed(c), generation))
		case c.Reason == "Pending" || c.Reason == "Reconciling":
			unsettled = new(pending(ReasonPending, "%s", said))
		default:
			return rejected(vendorReason(c.Reason), "%s", said)
		}
	}
	switch accepted := meta.FindStatusCondition(a.Conditions, "Accepted"); {
	case unsettled != nil:
		return *unsettled
	case accepted == nil || accepted.Status != metav1.ConditionTrue:
		return pending(ReasonNoStatus, "%s has not accepted %s", who, policy)
	case observed(accepted) != generation:
		return pending(ReasonStaleStatus, "%s accepted generation %d of %s, and it is now %d", who, observed(accepted), policy, generation)
	}
	return Verdict{State: Enforced, Reason: ReasonEnforced, Message: who + " accepted " + policy}
}

var oneWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,63}$`) })

func vendorReason(reason string) string {
	if oneWord().MatchString(reason) {
		return reason
	}
	return ReasonRejected
}

// unserved holds the reasons for which a Gateway carries none of a route's traffic.
var unserved = []string{"NotAllowedByListeners", "NoMatchingListenerHostname", "NoMatchingParent"}

// silentGateway finds a Gateway that serves a route and is absent from the policy's ancestors, as
// one of another vendor would be. It applies only where the vendor answers Gateway by Gateway.
func silentGateway(policy vendorStatus, namespace string, target Target) (Ref, bool) {
	route, ok := target.Object.(*unstructured.Unstructured)
	if !ok {
		return Ref{}, false
	}
	answered := func(gateway Ref) bool {
		return slices.ContainsFunc(policy.Ancestors, func(a answer) bool { return a.AncestorRef.parent(namespace) == gateway })
	}
	parents := Parents(route)
	if !slices.ContainsFunc(parents, answered) {
		return Ref{}, false
	}
	status, _ := statusOf(route) // The route's own schema vouches for its form.
	for _, a := range status.Parents {
		gateway, accepted := a.ParentRef.parent(route.GetNamespace()), meta.FindStatusCondition(a.Conditions, "Accepted")
		serves := accepted != nil && !slices.Contains(unserved, accepted.Reason)
		if serves && gateway.GroupKind == GatewayKind && slices.Contains(parents, gateway) && !answered(gateway) {
			return gateway, true
		}
	}
	return Ref{}, false
}
