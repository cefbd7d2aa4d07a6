package check

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// firstMutating is the first version of Kubernetes with a beta MutatingAdmissionPolicy.
const firstMutating = 34

// changes holds the mutating rules against the kinds that they match.
func (c *checker) changes(views []*view.View) {
	open := slices.DeleteFunc(slices.Clone(views), func(v *view.View) bool { return len(v.ChangeOperations()) == 0 })
	for _, r := range c.Rules {
		switch {
		case !r.Mutates():
		case c.Tenant:
			c.Errorf("tenant-limit", r.At, "a Bylaw may not change objects").Remedy = "use a ClusterBylaw"
		case c.Version.Minor() < firstMutating:
			c.Errorf("needs-newer-kubernetes", r.At, "a rule that changes objects needs the MutatingAdmissionPolicy of Kubernetes 1.%d, and this is for %s",
				firstMutating, c.Version).Remedy = "upgrade, and before 1.36 start kube-apiserver with --feature-gates=MutatingAdmissionPolicy=true and " +
				"--runtime-config=admissionregistration.k8s.io/v1beta1=true; or use `bylaw mutate`"
		case len(open) == 0 && len(views) > 0:
			c.Errorf("invalid-match", policy.SpecPath.Key("match"), "the rule %s changes objects, and the match has no request in which it could", r.Name).
				Remedy = "match CREATE or UPDATE; a Pod or a Job is changed only when it is created"
		case expr.Reads(r.CEL.Message, policy.NameSelf, policy.NameOldSelf):
			c.Errorf("invalid-message", r.At.Key("message"), "the message of a change has no self").Remedy = "use object"
		case !c.Failed():
			for _, change := range r.Changes {
				c.checkChange(r, change, open)
			}
		}
	}
}

// checkChange finds the fields of a change that no view has, and the values that do not suit theirs.
func (c *checker) checkChange(r *policy.Rule, change patch.Change, views []*view.View) {
	at := change.At.Key(string(change.Verb))
	if len(change.Path) > 0 {
		at = change.At.Key("field")
	}
	var paths []string
	misses, found := map[string]*view.Miss{}, map[string]bool{}
	for _, v := range views {
		for _, o := range v.Plan(change) {
			path := o.Spelt()[len(v.Template):].String()
			if !v.SeesPod() && change.Path.HasPrefix(view.AllContainers) && slices.ContainsFunc(views, (*view.View).SeesPod) {
				continue
			}
			if missed := v.Lacks(o); missed != nil {
				paths, misses[path] = append(paths, path), view.Nearer(misses[path], missed)
			} else {
				found[path] = true
				c.checkOperation(change, v, o)
			}
		}
	}
	if i := slices.IndexFunc(paths, func(path string) bool { return !found[path] }); i >= 0 {
		missed := misses[paths[i]]
		c.Errorf("unknown-path", at, "no matched kind has %s: %s", paths[i], missed.Cause).Remedy = missed.Remedy
	}
	if change.Verb == patch.Set && r.When == "" && expr.IsBool(change.When, true) && growsSelf(change.Value) {
		c.Warnf("not-idempotent", change.At.Key("set"), "the value adds to self, so it grows with each write, and again in each Pod made from a template").
			Remedy = "add a `when` that is false once the change is made"
	}
}

// growsSelf reports whether a value is self joined with something.
func growsSelf(value expr.Expr) bool {
	terms := expr.Terms("_+_", value)
	return len(terms) > 1 && slices.ContainsFunc(terms, func(e expr.Expr) bool {
		for expr.IsCall(e, "string") || expr.IsCall(e, "dyn") {
			e = expr.Children(e)[0]
		}
		return expr.IsIdent(e, policy.NameSelf)
	})
}

// identity holds the fields that say which object a request is for, or that only the API server writes.
var identity = []string{
	"apiVersion", "kind", "metadata.namespace", "metadata.uid", "metadata.resourceVersion", "metadata.generation",
	"metadata.creationTimestamp", "metadata.deletionTimestamp", "metadata.managedFields",
}

func (c *checker) checkOperation(change patch.Change, v *view.View, o patch.Operation) {
	at, path, t := change.At.Key(string(change.Verb)), o.Path()[len(v.Template):], o.Type()
	switch {
	case len(path) == 0:
		return
	case slices.Contains(identity, path.String()):
		c.Errorf("invalid-rule", at, "no rule can change %s", path)
	case o.Verb == patch.Add && t.Shape() != schema.List && t.Shape() != schema.Any:
		c.Errorf("invalid-rule", at, "add needs a list, and %s is %s", path, t.Shape()).Remedy = "use default, set or merge"
	case o.Verb == patch.Add:
		c.checkValue(at, path.Each(), t.Elem(), o.Value)
	case o.Verb != patch.Remove:
		c.checkValue(at, path, t, o.Value)
	}
	if v.Resource == policy.Wildcard && v.Kind == "" && path[0].Key != "metadata" {
		c.Warnf("unchecked-change", at, "under a wildcard %s cannot be checked, and the API server fails every write of a kind that lacks it", path).
			Remedy = "name the kinds"
	}
	if change.Verb == patch.Default && v.Template == nil && len(v.Kinds) > 0 && v.Subresource == "" && c.isDefaulted(v.Kinds[0], path) {
		c.Warnf("never-absent", at, "the API server gives %s a default before any policy sees it, so this one is seldom or never used", path).Remedy = "use set"
	}
}

func (c *checker) checkValue(at, path fieldpath.Path, t *schema.Type, value expr.Expr) {
	for _, fault := range t.Check(patch.Outline(value, func() {})) {
		c.Errorf("invalid-value", at, "%s: %s", slices.Concat(path, fault.Path), fault.Message)
	}
}

// isDefaulted reports whether the API server fills a field of an object that has nothing but the way to it.
func (c *checker) isDefaulted(kind schema.Kind, path fieldpath.Path) bool {
	if len(path) < 2 || path[0].Key == "metadata" {
		return false
	}
	var value any = map[string]any{}
	for _, step := range slices.Backward(path[:len(path)-1]) {
		if step.Kind == fieldpath.Key {
			value = map[string]any{step.Key: value}
		} else {
			value = []any{value}
		}
	}
	fields, _ := value.(map[string]any)
	bare := &unstructured.Unstructured{Object: fields}
	bare.SetGroupVersionKind(kind.GroupVersionKind)
	decoded, _ := c.Catalog.Decode(bare)
	value = decoded.Object
	for _, step := range path {
		if items, isList := value.([]any); isList && len(items) > 0 {
			value = items[0]
		} else {
			fields, _ := value.(map[string]any)
			value = fields[step.Key]
		}
	}
	return value != nil && value != ""
}
