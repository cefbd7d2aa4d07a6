package engine

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

const annotationAutogen = "pod-policies.kyverno.io/autogen-controllers"

// IsController reports whether a kind is one of the built-in pod controllers.
func IsController(kind string) bool {
	return slices.ContainsFunc(pod.Controllers, func(c v1alpha1.PodTemplate) bool { return c.Kind == kind })
}

// namesPod reports whether any of the kinds is Pod, or one of its subresources.
func namesPod(kinds []string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool {
		return slices.Contains(strings.FieldsFunc(kind, func(r rune) bool { return r == '/' || r == '.' }), KindPod)
	})
}

// allowsAutogen reports whether Kyverno makes rules for pod controllers. One rule can prevent it for all.
func (p *Policy) allowsAutogen() bool {
	needed := false
	for _, r := range p.Rules {
		if len(r.Generate) > 0 || patchesJSON(r.Mutate) {
			return false
		}
		for _, f := range slices.Concat(r.Match.Filters(), r.Exclude.Filters()) {
			resources := f.Resources
			if resources.Name != "" || len(resources.Names) > 0 || resources.Selector != nil || resources.Annotations != nil ||
				len(resources.Kinds) > 1 && namesPod(resources.Kinds) {
				return false
			}
			needed = needed || slices.Contains(resources.Kinds, KindPod) || slices.ContainsFunc(resources.Kinds, IsController)
		}
	}
	return needed
}

func patchesJSON(mutation map[string]any) bool {
	loops, _ := mutation["foreach"].([]any)
	return mutation["patchesJson6902"] != nil || slices.ContainsFunc(loops, func(loop any) bool {
		inner, _ := loop.(map[string]any)
		return inner["patchesJson6902"] != nil
	})
}

// controllers returns the kinds whose templates the rule judges as it does Pods.
func (r *Rule) controllers() []string {
	excluded := r.Exclude.kinds()
	if !r.allowsAutogen() || strings.HasPrefix(r.Name, "autogen-") || len(excluded) > 0 && !namesPod(excluded) {
		return nil
	}
	chosen, given := r.At.Object.GetAnnotations()[annotationAutogen]
	var kinds []string
	for _, c := range pod.Controllers {
		if !given || slices.Contains(strings.Split(chosen, ","), c.Kind) {
			kinds = append(kinds, c.Kind)
		}
	}
	// The annotation may name any other kind that has its template where a Deployment does.
	for kind := range strings.SplitSeq(chosen, ",") {
		isBuiltIn := slices.ContainsFunc(r.Catalog.Kinds(), func(k schema.Kind) bool { return k.BuiltIn && k.Kind == kind })
		if kindName.MatchString(kind) && !isBuiltIn {
			kinds = convert.Union(kinds, kind)
		}
	}
	return kinds
}

var kindName = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

// templates returns the target's controllers as a bylaw names them.
func (t *Target) templates() []v1alpha1.PodTemplate {
	templates := make([]v1alpha1.PodTemplate, len(t.Controllers))
	for i, kind := range t.Controllers {
		templates[i] = v1alpha1.PodTemplate{Kind: wildcard + "/" + kind, Path: "spec.template"}
		if known := slices.IndexFunc(pod.Controllers, func(c v1alpha1.PodTemplate) bool { return c.Kind == kind }); known >= 0 {
			templates[i] = pod.Controllers[known]
		}
	}
	return templates
}

// nameFor returns the name by which a PolicyException knows the rule for one of a target's kinds.
func (v View) nameFor(kind string) string {
	const longest = 63
	name := v.Name
	switch {
	case !slices.Contains(v.Target.Controllers, kind):
		return name
	case kind == "CronJob":
		name = "autogen-cronjob-" + name
	default:
		name = "autogen-" + name
	}
	return name[:min(len(name), longest)]
}

// setTemplates makes a spec judge the templates of the target's controllers.
func (v View) setTemplates(spec *v1alpha1.BylawSpec) {
	templates, usual := v.Target.templates(), len(pod.Controllers)
	if !v.SpelledOut && len(templates) >= usual && slices.Equal(templates[:usual], pod.Controllers) {
		spec.PodTemplates = append(spec.PodTemplates, templates[usual:]...)
		return
	}
	if v.SpelledOut || namesPod(v.Match.kinds()) || v.Target.IsPod() || v.Target.Kind == wildcard {
		spec.PodControllers = v1alpha1.PodControllersNone
	}
	if !v.SpelledOut {
		spec.PodTemplates = append(spec.PodTemplates, templates...)
	}
}

// PodVariables holds, for each root, the variable that is its Pod or pod template.
var PodVariables = map[string]string{NameObject: "pod", NameOldObject: "oldPod"}

// PodOf reads the variable for a root.
func PodOf(root string) expr.Expr { return expr.Variable(PodVariables[root]) }

// PodVariable finds the Pod or the template in the object or the old object.
func (t *Translator) PodVariable(root string) v1alpha1.Variable {
	found := expr.Template(`request.kind.kind == "Pod" ? _0 : request.kind.kind == "CronJob" ? _0.spec.jobTemplate.spec.template : _0.spec.template`,
		expr.Ident(root))
	return v1alpha1.Variable{Name: PodVariables[root], Expression: t.Trees.Print(found)}
}

// templateSuffix makes of request.object and request.oldObject a name for their pod templates.
const templateSuffix = "Template"

// podPart is the text that autogen replaces in JMESPath. Any other spelling, such as request."object".spec, still reads the controller.
var podPart = regexp.MustCompile(`(request\.(?:object|oldObject))(\.(?:spec|metadata))`)

// respell does to a query what autogen does.
func respell(query string) string {
	return podPart.ReplaceAllString(query, "${1}"+templateSuffix+"${2}")
}

// seesOnlyTemplate reports whether a tree reads no more of a Pod than a bylaw takes from a template.
// Kyverno takes the name and all other metadata from there too, and the kind from the outer object.
func seesOnlyTemplate(tree expr.Expr) bool {
	for _, root := range []string{NameObject, NameOldObject} {
		for _, chain := range expr.Chains(expr.Reserve(tree, root), root) {
			if keys := append(chain.Keys(), "", ""); keys[0] != "spec" && (keys[0] != "metadata" || keys[1] != "labels" && keys[1] != "annotations") {
				return false
			}
		}
	}
	return true
}
