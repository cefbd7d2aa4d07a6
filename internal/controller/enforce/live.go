package enforce

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/proof"
)

// ref names a policy or a binding.
type ref struct {
	isBinding bool
	name      string
}

func refOf(object client.Object) ref {
	_, isBinding := object.(*binding)
	return ref{isBinding, object.GetName()}
}

func (r ref) String() string {
	if r.isBinding {
		return "ValidatingAdmissionPolicyBinding " + r.name
	}
	return "ValidatingAdmissionPolicy " + r.name
}

// live is all the policies and bindings of the cluster, whoever wrote them. The objects are the
// cache's, and must not be changed.
type live struct {
	objects map[ref]client.Object
	paused  bool
	// compared remembers the answers of holds, since a thousand tenants may share one policy.
	compared map[[2]client.Object]bool
}

func newLive() *live {
	return &live{objects: map[ref]client.Object{}, compared: map[[2]client.Object]bool{}}
}

func readLive(ctx context.Context, reader client.Reader) (*live, error) {
	var policies admissionv1.ValidatingAdmissionPolicyList
	var bindings admissionv1.ValidatingAdmissionPolicyBindingList
	for _, list := range []client.ObjectList{&policies, &bindings} {
		if err := reader.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("list admission policies: %w", err)
		}
	}
	l := newLive()
	for i := range policies.Items {
		l.set(&policies.Items[i])
	}
	for i := range bindings.Items {
		l.set(&bindings.Items[i])
	}
	if sentinel := l.policy(proof.SentinelName); sentinel != nil {
		l.paused = isPaused(sentinel)
	}
	return l, nil
}

func (l *live) set(object client.Object) { l.objects[refOf(object)] = object }

func (l *live) policy(name string) *policy {
	p, _ := l.objects[ref{name: name}].(*policy)
	return p
}

// unit returns the unit of a binding, if the binding exists.
func (l *live) unit(name string) (unit, bool) {
	b, ok := l.objects[ref{isBinding: true, name: name}].(*binding)
	if !ok {
		return unit{}, false
	}
	return unit{l.policy(b.Spec.PolicyName), b}, true
}

// units returns the units that the controller keeps.
func (l *live) units() []unit {
	var units []unit
	for at, object := range l.objects {
		if at.isBinding && isKept(object) {
			u, _ := l.unit(at.name)
			units = append(units, u)
		}
	}
	return units
}

func isKept(object client.Object) bool {
	part := object.GetLabels()[v1alpha1.LabelPart]
	return part != "" && part != v1alpha1.PartProof
}

// holds reports whether the cluster has the object as it is wanted. Others may add labels and annotations.
func (l *live) holds(want client.Object) bool {
	have := l.objects[refOf(want)]
	if have == nil {
		return false
	}
	pair := [2]client.Object{have, want}
	if _, known := l.compared[pair]; !known {
		l.compared[pair] = includes(have.GetLabels(), want.GetLabels()) && includes(have.GetAnnotations(), want.GetAnnotations()) && sameSpec(have, want)
	}
	return l.compared[pair]
}

func (l *live) holdsUnit(want unit) bool { return l.holds(want.policy) && l.holds(want.binding) }

func includes(have, want map[string]string) bool {
	return labels.SelectorFromValidatedSet(want).Matches(labels.Set(have))
}

func sameSpec(a, b client.Object) bool { return equality.Semantic.DeepEqual(specOf(a), specOf(b)) }

func specOf(object client.Object) any {
	if b, isBinding := object.(*binding); isBinding {
		return &b.Spec
	}
	return &object.(*policy).Spec
}
