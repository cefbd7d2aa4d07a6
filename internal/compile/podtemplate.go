package compile

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// PodControllers lists the built-in kinds whose templates `podControllers: Auto` judges.
var PodControllers = []v1alpha1.PodTemplate{
	{Kind: "Deployment", Path: "spec.template"},
	{Kind: "ReplicaSet", Path: "spec.template"},
	{Kind: "StatefulSet", Path: "spec.template"},
	{Kind: "DaemonSet", Path: "spec.template"},
	{Kind: "Job", Path: "spec.template"},
	{Kind: "CronJob", Path: "spec.jobTemplate.spec.template"},
	{Kind: "ReplicationController", Path: "spec.template"},
}

// templateViews returns the pod templates that a rule on Pods also judges.
func (m *model) templateViews() []*view {
	// Deleting a Deployment is not deleting a Pod.
	writes := intersect(m.operations, []admissionv1.OperationType{admissionv1.Create, admissionv1.Update})
	podTypes := m.objectView(podTarget).types
	var views []*view
	add := func(target Target, path fieldpath.Path) {
		if len(writes) > 0 && !slices.ContainsFunc(views, func(v *view) bool { return v.covers(target) && slices.Equal(v.template, path) }) {
			views = append(views, &view{Target: target, operations: writes, template: path, kinds: target.known(m.catalog), types: podTypes})
		}
	}
	var declared []v1alpha1.PodTemplate
	if m.Spec.PodControllers != v1alpha1.PodControllersNone {
		declared = PodControllers
	}
	for i, template := range slices.Concat(m.Spec.PodTemplates, declared) {
		if target, path, ok := m.parsePodTemplate(specPath.Key("podTemplates").Index(i), template, i < len(m.Spec.PodTemplates)); ok {
			add(target, path)
		}
	}
	if m.Spec.PodControllers == v1alpha1.PodControllersDiscover {
		m.discoverTemplates(add)
	}
	return views
}

func (m *model) parsePodTemplate(at fieldpath.Path, template v1alpha1.PodTemplate, check bool) (Target, fieldpath.Path, bool) {
	target, err := kindTarget(template.Kind, m.catalog)
	if err != nil {
		m.errorf("unknown-kind", at.Key("kind"), "%v", err)
		return target, nil, false
	}
	path, err := fieldpath.Parse(template.Path)
	if err != nil || len(path) == 0 || !onlyKeys(path) {
		m.errorf("invalid-path", at.Key("path"), "%q is not a path to one template, such as spec.template", template.Path)
		return target, nil, false
	}
	if check {
		if _, miss := typesAlong(m.objectView(target).types, path.Key("spec")); miss != nil {
			m.errorf("unknown-path", at.Key("path"), "%s has no pod template there: %s", target.Kind, miss.cause).remedy = miss.remedy
		}
	}
	return target, path, true
}

func (m *model) discoverTemplates(add func(Target, fieldpath.Path)) {
	for _, kind := range m.catalog.Kinds() {
		if kind.BuiltIn || m.Tenant && !kind.Namespaced {
			continue
		}
		for _, path := range m.catalog.PodTemplates(kind) {
			if onlyKeys(path) {
				add(Target{Group: kind.Group, Version: wildcard, Resource: kind.Resource, Kind: kind.Kind}, path)
			} else {
				m.warnf("template-in-list", specPath.Key("podControllers"),
					"the templates at %s of %s/%s are in a list, so only the Pods made from them are judged", path, kind.Group, kind.Kind)
			}
		}
	}
}

func onlyKeys(path fieldpath.Path) bool {
	return !slices.ContainsFunc(path, func(step fieldpath.Step) bool { return step.Kind != fieldpath.Key })
}

// holdsTemplate tests for the template, which a custom kind may leave out, as a Rollout with a workloadRef does.
func (v *view) holdsTemplate(s *side) expr.Expr {
	if v.template == nil || v.builtIn() {
		return expr.True
	}
	return expr.Has(s.subject(), "spec")
}

// inTemplate reports whether a Pod's field comes from the template. The name, the namespace and
// the rest of the metadata stay the outer object's.
func inTemplate(first, second string) bool {
	return first == "spec" || first == "metadata" && (second == "labels" || second == "annotations")
}

// locate returns where a path in the Pod lies in the real object.
func (v *view) locate(path fieldpath.Path) fieldpath.Path {
	if len(path) < 2 || inTemplate(path[0].Key, path[1].Key) {
		return slices.Concat(v.template, path)
	}
	return path
}

// project rewrites an expression about a Pod into one about the object that holds its template.
func (v *view) project(e expr.Expr) expr.Expr {
	if v.template == nil {
		return e
	}
	isObject := func(e expr.Expr) bool { return expr.IsIdent(e, nameObject) || expr.IsIdent(e, nameOldObject) }
	switch root := expr.RootOf(e); {
	case isObject(root):
		return v.projectChain(expr.AsChain(e))
	case root.Kind() == ast.IdentKind:
		return e
	case expr.IsCall(e, operators.Equals), expr.IsCall(e, operators.NotEquals):
		if operands := expr.Children(e); slices.ContainsFunc(operands, isObject) && slices.ContainsFunc(operands, expr.IsNull) {
			return e
		}
	}
	return expr.MapChildren(e, v.project)
}

var podConstants = map[string]any{"apiVersion": "v1", "kind": "Pod", "status": map[string]any{}}

func (v *view) projectChain(c expr.Chain) expr.Expr {
	key := func(i int) string {
		if i < len(c.Steps) {
			return c.Steps[i].Key
		}
		return ""
	}
	switch {
	case len(c.Steps) == 0:
		return expr.Template(`_0 == null ? null : dyn({"apiVersion": dyn("v1"), "kind": dyn("Pod"), "metadata": _1, "spec": _2})`,
			c.Root, v.podMetadata(c.Root), v.project(expr.Select(c.Root, "spec")))
	case inTemplate(key(0), key(1)):
		// The way to the template may be missing wherever the first field that a Pod can lack may be.
		lacks := 1
		if key(0) == "metadata" {
			lacks = 2
		}
		optional := c.IsOptional(lacks) || c.Test && len(c.Steps) == lacks
		var steps []expr.Access
		for _, step := range v.template {
			steps = append(steps, expr.Access{Key: step.Key, Optional: optional && (!v.builtIn() || c.IsOptional(1))})
		}
		first := expr.Access{Key: key(0), Optional: optional}
		c.Steps = slices.Concat(steps, []expr.Access{first}, c.Steps[1:])
		return c.Expr()
	case key(0) != "metadata":
		return readConstant(podConstants, c, dynLiteral)
	case len(c.Steps) > 1 || c.Test:
		return c.Expr()
	case c.IsOptional(1):
		return expr.Template("_0.optMap(outer, _1)", c.Expr(), v.podMetadata(c.Root))
	}
	return v.podMetadata(c.Root)
}

func (v *view) podMetadata(root expr.Expr) expr.Expr {
	var entries []expr.Entry
	for _, key := range []string{"name", "generateName", "namespace", "labels", "annotations", "ownerReferences", "deletionTimestamp"} {
		entries = append(entries, expr.Entry{Key: key, Optional: true, Value: v.project(expr.Optional(expr.Select(root, "metadata"), key))})
	}
	return expr.Dyn(expr.Map(entries...))
}
