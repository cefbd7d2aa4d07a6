package view

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// templateViews returns the pod templates that a rule on Pods also judges.
func (f *finder) templateViews() []*View {
	// Deleting a Deployment is not deleting a Pod.
	writes := policy.Intersect(f.Operations, []admissionv1.OperationType{admissionv1.Create, admissionv1.Update})
	podTypes := f.objectView(policy.Pods).types
	var views []*View
	add := func(target policy.Target, path fieldpath.Path) {
		if len(writes) > 0 && !slices.ContainsFunc(views, func(v *View) bool { return v.Covers(target) && slices.Equal(v.Template, path) }) {
			views = append(views, &View{Target: target, Operations: writes, Template: path, Kinds: target.Known(f.Catalog), types: podTypes})
		}
	}
	var declared []v1alpha1.PodTemplate
	if f.Spec.PodControllers != v1alpha1.PodControllersNone {
		declared = pod.Controllers
	}
	for i, template := range slices.Concat(f.Spec.PodTemplates, declared) {
		if target, path, ok := f.parsePodTemplate(policy.SpecPath.Key("podTemplates").Index(i), template, i < len(f.Spec.PodTemplates)); ok {
			add(target, path)
		}
	}
	if f.Spec.PodControllers == v1alpha1.PodControllersDiscover {
		f.discoverTemplates(add)
	}
	return views
}

func (f *finder) parsePodTemplate(at fieldpath.Path, template v1alpha1.PodTemplate, check bool) (policy.Target, fieldpath.Path, bool) {
	target, err := policy.KindTarget(template.Kind, f.Catalog)
	if err != nil {
		f.Errorf("unknown-kind", at.Key("kind"), "%v", err)
		return target, nil, false
	}
	path, err := fieldpath.Parse(template.Path)
	if err != nil || len(path) == 0 || !OnlyKeys(path) {
		f.Errorf("invalid-path", at.Key("path"), "%q is not a path to one template, such as spec.template", template.Path)
		return target, nil, false
	}
	if check {
		if _, miss := typesAlong(f.objectView(target).types, path.Key("spec")); miss != nil {
			f.Errorf("unknown-path", at.Key("path"), "%s has no pod template there: %s", target.Kind, miss.Cause).Remedy = miss.Remedy
		}
	}
	return target, path, true
}

func (f *finder) discoverTemplates(add func(policy.Target, fieldpath.Path)) {
	for _, kind := range f.Catalog.Kinds() {
		if kind.BuiltIn || f.Tenant && !kind.Namespaced {
			continue
		}
		for _, path := range f.Catalog.PodTemplates(kind) {
			if OnlyKeys(path) {
				add(policy.Target{Group: kind.Group, Version: policy.Wildcard, Resource: kind.Resource, Kind: kind.Kind}, path)
			} else {
				f.Warnf("template-in-list", policy.SpecPath.Key("podControllers"),
					"the templates at %s of %s/%s are in a list, so only the Pods made from them are judged", path, kind.Group, kind.Kind)
			}
		}
	}
}

// OnlyKeys reports whether a path goes through no list.
func OnlyKeys(path fieldpath.Path) bool {
	return !slices.ContainsFunc(path, func(step fieldpath.Step) bool { return step.Kind != fieldpath.Key })
}

// inTemplate reports whether a Pod's field comes from the template. The name, the namespace and
// the rest of the metadata stay the outer object's.
func inTemplate(first, second string) bool {
	return first == "spec" || first == "metadata" && (second == "labels" || second == "annotations")
}

// Locate returns the text of a path in the Pod, as it lies in the real object.
func (v *View) Locate(path fieldpath.Path) expr.Expr {
	switch {
	case len(path) > 1 && !inTemplate(path[0].Key, path[1].Key):
		return expr.String(path.String())
	case !v.AnyPod:
		return expr.String(slices.Concat(v.Template, path).String())
	case len(path) == 0:
		return expr.Variable(TemplateVariable)
	}
	return expr.Concat(expr.Variable(PrefixVariable), expr.String(path.String()))
}

// Project rewrites an expression about a Pod into one about the object that holds its template.
func (v *View) Project(e expr.Expr) expr.Expr {
	if !v.CarriesObject() {
		return v.Detour.project(e)
	}
	if v.Template == nil && !v.AnyPod {
		return e
	}
	switch root := expr.RootOf(e); {
	case isObject(root):
		return v.projectChain(expr.AsChain(e))
	case root.Kind() == ast.IdentKind, comparesObjectWithNull(e):
		return e
	}
	return expr.MapChildren(e, v.Project)
}

func isObject(e expr.Expr) bool {
	return expr.IsIdent(e, policy.NameObject) || expr.IsIdent(e, policy.NameOldObject)
}

func comparesObjectWithNull(e expr.Expr) bool {
	return (expr.IsCall(e, operators.Equals) || expr.IsCall(e, operators.NotEquals)) &&
		slices.ContainsFunc(expr.Children(e), isObject) && slices.ContainsFunc(expr.Children(e), expr.IsNull)
}

var podConstants = map[string]any{"apiVersion": "v1", "kind": "Pod", "status": map[string]any{}}

func (v *View) projectChain(c expr.Chain) expr.Expr {
	key := func(i int) string {
		if i < len(c.Steps) {
			return c.Steps[i].Key
		}
		return ""
	}
	switch {
	case v.AnyPod && inTemplate(key(0), key(1)):
		return throughVariable(c)
	case v.Template == nil:
		return c.Expr()
	case len(c.Steps) == 0:
		return expr.Template(`_0 == null ? null : dyn({"apiVersion": dyn("v1"), "kind": dyn("Pod"), "metadata": _1, "spec": _2})`,
			c.Root, v.podMetadata(c.Root), v.Project(expr.Select(c.Root, "spec")))
	case inTemplate(key(0), key(1)):
		// The way to the template may be missing wherever the first field that a Pod can lack may be.
		lacks := 1
		if key(0) == "metadata" {
			lacks = 2
		}
		optional := c.IsOptional(lacks) || c.Test && len(c.Steps) == lacks
		var steps []expr.Access
		for _, step := range v.Template {
			steps = append(steps, expr.Access{Key: step.Key, Optional: optional && (!v.BuiltIn() || c.IsOptional(1))})
		}
		first := expr.Access{Key: key(0), Optional: optional}
		c.Steps = slices.Concat(steps, []expr.Access{first}, c.Steps[1:])
		return c.Expr()
	case key(0) != "metadata":
		return expr.ReadConstant(podConstants, c, expr.DynLiteral)
	case len(c.Steps) > 1 || c.Test:
		return c.Expr()
	case c.IsOptional(1):
		return expr.Template("_0.optMap(outer, _1)", c.Expr(), v.podMetadata(c.Root))
	}
	return v.podMetadata(c.Root)
}

func (v *View) podMetadata(root expr.Expr) expr.Expr {
	var entries []expr.Entry
	for _, key := range []string{"name", "generateName", "namespace", "labels", "annotations", "ownerReferences", "deletionTimestamp"} {
		entries = append(entries, expr.Entry{Key: expr.String(key), Optional: true, Value: v.Project(expr.Optional(expr.Select(root, "metadata"), key))})
	}
	return expr.Dyn(expr.Map(entries...))
}
