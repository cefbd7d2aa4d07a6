package view

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Detour is a subresource through which a field changes without an update of the object itself, as
// spec.replicas does through scale.
type Detour struct {
	Subresource string
	// Changes holds the fields that it can change, as far as rules read them.
	Changes []Keys
	// ByControlPlane is true if Kubernetes' own components use it for their own ends.
	ByControlPlane bool
	// Rules are judged on it. Unjudged read what it changes, and also something that its requests lack.
	Rules, Unjudged []*policy.Rule

	// value, unless nil, reads the one changed field from a request that carries something other than the object.
	value func(root expr.Expr) expr.Expr
}

// Detours returns a view for each detour that changes what the policy's rules read in one of its views.
// A subresource that the match names itself is left out.
func Detours(p *policy.Policy, views []*View) []*View {
	if !judgesIndirectChanges(p) {
		return nil
	}
	var found []*View
	for _, v := range views {
		if v.Template != nil || v.Subresource != "" {
			continue
		}
		for _, d := range v.detours(p.Catalog) {
			through := *v
			through.Detour, through.Subresources, through.Operations = d, nil, []admissionv1.OperationType{admissionv1.Update}
			if d.Subresource == "binding" {
				through.Operations = []admissionv1.OperationType{admissionv1.Create}
			}
			target := v.Target
			target.Subresource = d.Subresource
			// A tenant may not obstruct the controllers that write a status or bind a Pod.
			if slices.ContainsFunc(views, func(other *View) bool { return other.Covers(target) }) || p.Tenant && d.ByControlPlane {
				continue
			}
			if through.sortRules(p); len(d.Rules)+len(d.Unjudged) > 0 {
				found = append(found, &through)
			}
		}
	}
	return found
}

func judgesIndirectChanges(p *policy.Policy) bool {
	return slices.Contains(p.Operations, admissionv1.Update) && !isExact(p) && p.Spec.IndirectChanges != v1alpha1.IndirectChangesAllow
}

// isExact reports whether the match stands for the resources that it names and no others, as in an admission policy.
func isExact(p *policy.Policy) bool {
	return len(p.Spec.Match.Resources) > 0 && p.Spec.PodControllers == v1alpha1.PodControllersNone
}

// sharedMetadata is what the status of a built-in kind may change as well.
var sharedMetadata = []Keys{{"metadata", "labels"}, {"metadata", "annotations"}, {"metadata", "finalizers"}, {"metadata", "ownerReferences"}}

// detours lists those of the view's resource. The subresources that add a container to a Pod and
// resize one are not among them: they are judged by all rules, as the Pod is.
func (v *View) detours(catalog *schema.Catalog) []*Detour {
	scale := &Detour{Subresource: "scale", Changes: []Keys{{"spec", "replicas"}}, value: func(root expr.Expr) expr.Expr {
		return expr.OrValue(expr.Optional(root, "spec", "replicas"), expr.Int(0)) // A Scale leaves out zero.
	}}
	if v.Resource == policy.Wildcard && v.Kind == "" {
		return []*Detour{scale}
	}
	if len(v.Kinds) == 0 {
		return nil
	}
	var detours []*Detour
	kind, metadata := v.Kinds[0], sharedMetadata
	if crd := catalog.CRD(kind); crd != nil {
		metadata = nil
		for _, version := range crd.Spec.Versions {
			if version.Name == kind.Version && version.Subresources != nil && version.Subresources.Scale != nil {
				scale.Changes = []Keys{strings.Split(strings.TrimPrefix(version.Subresources.Scale.SpecReplicasPath, "."), ".")}
			}
		}
	}
	for _, subresource := range catalog.Subresources(kind) {
		d := &Detour{Subresource: subresource.Name, ByControlPlane: true}
		switch subresource.Name {
		case "scale":
			d = scale
		case "status", "approval":
			d.Changes = slices.Concat(metadata, []Keys{{"status"}})
		case "finalize":
			d.Changes = slices.Concat(metadata, []Keys{{"spec", "finalizers"}})
		case "binding":
			d.Changes, d.value = []Keys{{"spec", "nodeName"}}, func(root expr.Expr) expr.Expr { return expr.Select(root, "target", "name") }
		default:
			continue
		}
		detours = append(detours, d)
	}
	return detours
}

// sortRules finds the rules that the view's detour concerns, and narrows its Changes to what they read.
func (v *View) sortRules(p *policy.Policy) {
	d, changed := v.Detour, map[int]bool{}
	for _, r := range p.Rules {
		reads, concerned := readsOfRule(p, r), false
		for i, field := range d.Changes {
			if !r.Mutates() && reads.touch(field) && (d.Subresource != "binding" || limitsNodeName(r)) {
				concerned, changed[i] = true, true
			}
		}
		switch _, missed := v.Access(r.Path); {
		case !concerned || missed != nil:
		case v.CarriesObject() || reads.shownBy(d) && readsOfMatches(p, r).shownBy(d):
			d.Rules = append(d.Rules, r)
		default:
			d.Unjudged = append(d.Unjudged, r)
		}
	}
	all := d.Changes
	d.Changes = nil
	for i, field := range all {
		if changed[i] {
			d.Changes = append(d.Changes, field)
		}
	}
}

// limitsNodeName reports whether a rule is on the name of a Pod's node. One that forbids naming a node
// is about the Pod's author, and must not stop a scheduler.
func limitsNodeName(r *policy.Rule) bool {
	return slices.Equal(r.Path, fieldpath.Of("spec", "nodeName")) && (r.Pattern != "" || len(r.Enum) > 0 || expr.Reads(r.CEL.Require, policy.NameSelf))
}

// project rewrites an expression about the object into one about what the detour's requests carry.
func (d *Detour) project(e expr.Expr) expr.Expr {
	field := d.Changes[0]
	for _, name := range []string{policy.NameObject, policy.NameOldObject} {
		e = expr.RewriteChains(e, name, func(c expr.Chain) expr.Expr {
			switch keys := Keys(c.Keys()); {
			case c.Test && field.startsWith(keys):
				return expr.True
			case !slices.Equal(keys, field):
				return c.Expr()
			case c.IsOptional(len(keys)):
				return expr.Template("optional.of(_0)", expr.Dyn(d.value(c.Root)))
			}
			return expr.Dyn(d.value(c.Root))
		})
	}
	return e
}
