package explain

import (
	"cmp"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// Conflict says which of the policies of one kind prevails on an object, by Gateway API's rules.
// Bylaws have no conflicts: all of them apply.
type Conflict struct {
	Wins bool `json:"wins"`
	// Winner is the policy that prevails, and Why the ground.
	Winner string `json:"winner"`
	Why    string `json:"why"`
}

// claim is a vendor's policy as it competes with others of its kind.
type claim struct {
	name Name
	kind runtimeschema.GroupKind
	at   attachPoint
	// section is empty for a whole target.
	section   string
	inherited bool
	overrides bool
	// policy gives its age. One that is yet to be created has no creationTimestamp.
	policy metav1.Object
}

// newClaim reads the policy or, where there is no copy yet, the spec that is offered.
func (in *inventory) newClaim(name Name, kind runtimeschema.GroupKind, s attachPoint, policy *unstructured.Unstructured, offered *runtime.RawExtension) *claim {
	c := &claim{name: name, kind: kind, at: s, inherited: in.world.Kinds[kind].IsInherited()}
	var spec map[string]any
	if policy != nil {
		c.policy = policy
		spec, _ = policy.Object["spec"].(map[string]any)
	} else {
		c.policy = &metav1.ObjectMeta{Namespace: s.Ref().Home(), Name: name.Name}
		if offered != nil {
			_ = json.Unmarshal(offered.Raw, &spec) // Package offer reports a spec that is no object.
		}
	}
	c.overrides = spec["overrides"] != nil || spec["override"] != nil
	return c
}

// rivals reports whether two claims cannot both hold. Direct policies clash only on one target.
func (c *claim) rivals(other *claim) bool {
	sameTarget := c.at.Ref() == other.at.Ref() && c.section == other.section
	inOneHierarchy := c.inherited && c.at.level != other.at.level && min(c.at.level, other.at.level) > backendLevel
	return c.kind == other.kind && c.name != other.name && (sameTarget || inOneHierarchy)
}

// precedes is negative if c prevails over other, and gives the ground on which one of them does.
func (c *claim) precedes(other *claim) (order int, why string) {
	if c.at.level != other.at.level {
		lowerFirst := cmp.Compare(c.at.level, other.at.level)
		if lowerFirst < 0 && other.overrides || lowerFirst > 0 && c.overrides {
			return -lowerFirst, "overrides set higher in the hierarchy prevail"
		}
		return lowerFirst, "defaults yield to the policy lower in the hierarchy"
	}
	mine, theirs := c.policy.GetCreationTimestamp(), other.policy.GetCreationTimestamp()
	order = offer.CompareAge(c.policy, other.policy)
	switch {
	case mine.Equal(&theirs):
		return order, "of two of one age, the first by namespace and name prevails"
	case mine.IsZero() || theirs.IsZero():
		order = -order // One that is yet to be created is the newer.
	}
	return order, "the older policy prevails"
}

// resolveConflicts gives a Conflict to each relation that has a rival. A policy that its controller has rejected
// for another reason than the conflict takes no part.
func resolveConflicts(relations []Relation) {
	competes := func(r Relation) bool {
		return r.claim != nil && (r.Enforced != metav1.ConditionFalse || r.Reason == "Conflicted" || r.Reason == "Overridden")
	}
	for i, r := range relations {
		var rivals []*claim
		for _, other := range relations {
			if competes(r) && competes(other) && r.claim.rivals(other.claim) {
				rivals = append(rivals, other.claim)
			}
		}
		if len(rivals) == 0 {
			continue
		}
		best := slices.MinFunc(rivals, func(a, b *claim) int {
			order, _ := a.precedes(b)
			return order
		})
		order, why := r.claim.precedes(best)
		relations[i].Conflict = &Conflict{Wins: order < 0, Winner: best.name.String(), Why: why}
		if order < 0 {
			relations[i].Conflict.Winner = r.claim.name.String()
		}
	}
}
