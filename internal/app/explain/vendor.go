package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// vendor is a vendor's policy that names its own targets.
type vendor struct {
	*inventory
	policy *subject
}

// vendors leaves out copies, for which their offers speak.
func (in *inventory) vendors() []policy {
	var policies []policy
	for _, s := range in.sorted() {
		if _, isCopy := offer.CopiedFrom(s); !isCopy && in.isVendorPolicy(s) {
			policies = append(policies, &vendor{in, s})
		}
	}
	return policies
}

func (p *vendor) name() Name { return nameOf(p.policy.ref, p.policy.Position()) }

func (p *vendor) reaches(kind offer.Kind) bool {
	return isRoute(kind) || slices.ContainsFunc(offer.PolicyTargets(p.policy.stored), func(t offer.PolicyTarget) bool { return t.GroupKind == kind.GroupKind() })
}

func (p *vendor) relate(object *subject, _ bool) []Relation {
	policy := p.policy.stored
	var relations []Relation
	var named []string
	for _, target := range offer.PolicyTargets(policy) {
		named = append(named, target.String())
		for _, s := range p.attachPoints(object) {
			if s.Ref() == target.Ref {
				relations = append(relations, p.targeting(s, target.Section))
			}
		}
	}
	if len(relations) == 0 {
		return []Relation{notApplying(reasonNotMatched, "it targets only %s", cmp.Or(strings.Join(named, ", "), "objects outside its namespace"))}
	}
	return relations
}

func (p *vendor) targeting(s attachPoint, section string) Relation {
	policy := p.policy.stored
	r := Relation{applies: true, Through: s.through(), Critical: offer.IsCritical(policy)}
	r.Consent = []string{"only the policy's owner, by its targetRefs"}
	if _, hasStatus := p.policy.Unstructured.Object["status"]; hasStatus || p.options.Live {
		r.set(offer.Attested(policy, s.Target))
	} else {
		r.set(notLive)
	}
	r.claim = p.newClaim(p.name(), p.policy.ref.GroupKind, s, policy, nil)
	if r.claim.section = section; section != "" {
		r.Consent[0] += ", for the section " + section
	}
	return r
}
