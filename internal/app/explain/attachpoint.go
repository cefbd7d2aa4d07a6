package explain

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// attachPoint is an object whose policies reach another: that object itself, or what it hangs from or sends to.
type attachPoint struct {
	offer.Target
	// level grows up the hierarchy. A backend is below the route, and outside its hierarchy.
	level int
}

const backendLevel = -1

// attachPoints returns an object, its backends, its Gateways and its namespace.
func (in *inventory) attachPoints(object *subject) []attachPoint {
	points := []attachPoint{{object.target(), 0}}
	for _, backend := range offer.Backends(object.stored) {
		points = append(points, attachPoint{in.targetOf(backend), backendLevel})
	}
	level := 0
	// A route may hang from a ListenerSet, which hangs from a Gateway.
	for parents := offer.Parents(object.stored); len(parents) > 0 && level < 2; {
		level++
		var above []offer.Ref
		for _, parent := range parents {
			points = append(points, attachPoint{in.targetOf(parent), level})
			if s := in.subjects[parent]; s != nil {
				above = append(above, offer.Parents(s.stored)...)
			}
		}
		parents = above
	}
	homes := []string{object.ref.Namespace}
	for _, s := range points {
		if home := s.GetNamespace(); s.level > 0 && !slices.Contains(homes, home) {
			homes = append(homes, home)
		}
	}
	for i, home := range homes {
		if home != "" {
			points = append(points, attachPoint{offer.Target{Kind: offer.NamespaceKind.WithVersion("v1"), Object: in.namespace(home)}, level + 1 + min(i, 1)})
		}
	}
	return points
}

// targetOf stands in for an object that is not at hand, since a policy can name it all the same.
func (in *inventory) targetOf(ref offer.Ref) offer.Target {
	if s := in.subjects[ref]; s != nil {
		return s.target()
	}
	return offer.Target{Kind: ref.WithVersion(""), Object: &metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
}

func (s attachPoint) through() string {
	if s.level == 0 {
		return ""
	}
	return s.Ref().String()
}
