package rollout

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/proof"
)

// live is all the policies and bindings of the cluster, whoever wrote them. The objects are the
// cache's, and must not be changed.
type live struct {
	objects map[ref]client.Object
	// members holds the namespaces of each pool that is in order.
	members map[ref][]string
	// compared remembers the answers of holds, since a thousand tenants may share one policy.
	compared map[[2]client.Object]bool
}

func newLive() *live {
	return &live{objects: map[ref]client.Object{}, members: map[ref][]string{}, compared: map[[2]client.Object]bool{}}
}

func readLive(ctx context.Context, reader client.Reader, kinds ...kind) (*live, error) {
	l := newLive()
	for _, k := range kinds {
		list := types[k].list.DeepCopyObject().(client.ObjectList)
		err := reader.List(ctx, list, client.UnsafeDisableDeepCopy)
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				l.set(item.(client.Object))
				return nil
			})
		}
		if err != nil {
			return nil, fmt.Errorf("list admission policies: %w", err)
		}
	}
	l.unfold()
	return l, nil
}

// Bound returns the bylaws that have a validating policy with a binding in a cluster.
func Bound(ctx context.Context, reader client.Reader) (sets.Set[Source], error) {
	cluster, err := readLive(ctx, reader, kind{validating, false}, kind{validating, true})
	if err != nil {
		return nil, err
	}
	bound := sets.New[Source]()
	for _, u := range cluster.units() {
		if u.policy != nil {
			bound.Insert(u.sources()...)
		}
	}
	return bound, nil
}

func (l *live) set(object client.Object) { l.objects[refOf(object)] = object }

func (l *live) paused() bool {
	sentinel := l.objects[ref{kind{family: validating}, proof.SentinelName}]
	return sentinel != nil && sentinel.GetAnnotations()[v1alpha1.AnnotationPaused] == "true"
}

func (l *live) unitOf(binding client.Object) Unit { return Unit{l.objects[policyOf(binding)], binding} }

// units returns the units that the controller keeps. The binding of a pool is one only once the pool has gone.
func (l *live) units() []Unit {
	var units []Unit
	for at, object := range l.objects {
		if !at.isBinding || !isKept(object) {
			continue
		}
		if u := l.unitOf(object); u.policy == nil || !inPool(object) || isMember(object) {
			units = append(units, u)
		}
	}
	return units
}

func isKept(object client.Object) bool {
	part := object.GetLabels()[v1alpha1.LabelPart]
	return part != "" && part != v1alpha1.PartProof
}

// strays returns the bindings that `bylaw compile` printed and someone applied, by the bylaws that they hold.
func (l *live) strays() map[Source][]string {
	found := map[Source][]string{}
	for at, object := range l.objects {
		marks := object.GetLabels()
		if !at.isBinding || marks[v1alpha1.LabelManagedBy] != v1alpha1.ManagedBy || marks[v1alpha1.LabelPart] != "" {
			continue
		}
		if u := l.unitOf(object); u.policy != nil {
			for _, source := range u.sources() {
				source.Part = v1alpha1.PartBylaws
				found[source] = append(found[source], at.String())
			}
		}
	}
	for source, names := range found {
		found[source] = slices.Compact(slices.Sorted(slices.Values(names)))
	}
	return found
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

func (l *live) holdsUnit(want Unit) bool { return l.holds(want.policy) && l.holds(want.binding) }

func includes(have, want map[string]string) bool {
	return labels.SelectorFromValidatedSet(want).Matches(labels.Set(have))
}
