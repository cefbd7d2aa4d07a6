package view

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

var replicaSets = policy.Target{Group: "apps", Version: policy.Wildcard, Resource: "replicasets", Kind: "ReplicaSet"}

// ChangeOperations returns the operations in which the view's objects may be changed. Most of a Pod
// and of a Job is immutable, so a change to an older one would refuse every update of it.
func (v *View) ChangeOperations() []admissionv1.OperationType {
	if expr.IsBool(v.isCreateOnly(), true) {
		return policy.Intersect(v.Operations, []admissionv1.OperationType{admissionv1.Create})
	}
	return policy.Intersect(v.Operations, []admissionv1.OperationType{admissionv1.Create, admissionv1.Update})
}

func (v *View) isCreateOnly() expr.Expr {
	return expr.Or(v.isTarget(policy.Pods), v.isTarget(policy.Jobs))
}

// MayChange tests whether a request is one whose object may be changed.
func (v *View) MayChange() expr.Expr {
	creates := policy.OperationIs(v.Operations, admissionv1.Create)
	updates := expr.And(policy.OperationIs(v.Operations, admissionv1.Update), expr.Not(v.isCreateOnly()),
		expr.Template("!has(oldObject.?metadata.deletionTimestamp)"))
	test := expr.Or(creates, updates)
	if v.Subresource == policy.Wildcard {
		test = expr.And(test, expr.Template("!has(request.subResource)"))
	}
	if v.Template != nil {
		// A Deployment that does not find its own template in its ReplicaSet makes new ones without end.
		owned := expr.Template("object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))")
		test = expr.And(test, expr.Not(expr.And(v.isTarget(replicaSets), owned)))
	}
	return test
}

// Root returns what the paths of changes start from.
func (v *View) Root(path fieldpath.Path) patch.Root {
	types, missed := typesAlong(v.types, path)
	if missed != nil {
		return patch.Root{Path: v.Template, Type: v.types[0]}
	}
	return patch.Root{Path: v.Template, Type: types[0]}
}

// Spell returns a change once for each list that containers[*] stands for. A Pod is created without ephemeral containers.
func (v *View) Spell(c patch.Change) []patch.Change {
	if !v.SeesPod() || !c.Path.HasPrefix(AllContainers) {
		return []patch.Change{c}
	}
	lists := v.ContainerLists()[:2]
	if v.Subresource == "ephemeralcontainers" {
		lists = v.ContainerLists()[2:]
	}
	changes := make([]patch.Change, len(lists))
	for i, list := range lists {
		changes[i] = c
		changes[i].Path = slices.Concat(policy.SpecPath.Key(list), c.Path[1:])
	}
	return changes
}

// Plan returns the operations that make a change, whose expressions must speak of the real object.
func (v *View) Plan(c patch.Change) (operations []patch.Operation) {
	for _, c := range v.Spell(c) {
		operations = append(operations, patch.Plan(c, v.Root(c.Path), expr.True)...)
	}
	return operations
}

// Lacks says why the view has no field for an operation, or returns nil. Of a Pod's metadata, a template has only labels and annotations.
func (v *View) Lacks(o patch.Operation) *Miss {
	path := o.Spelt()[len(v.Template):]
	if _, missed := v.Access(path); missed != nil {
		return missed
	}
	if keys := slices.Concat(path, fieldpath.Of("", "")); v.Template != nil && !inTemplate(keys[0].Key, keys[1].Key) {
		return &Miss{Cause: "a pod template has no " + path.String()}
	}
	return nil
}
