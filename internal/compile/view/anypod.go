package view

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// A rule on Pods says the same of a Pod, of a Deployment's template and of a CronJob's. So it is written once,
// and reads the pod through these variables. Each policy defines them for the resources that it judges.
// These are their ids, which no name in a user's CEL can equal.
const (
	// PodVariable is the object or its template, and OldPodVariable the same of the old object.
	PodVariable    = "$pod"
	OldPodVariable = "$oldPod"
	// TemplateVariable is the path of that template, such as "spec.template". For a Pod it is empty.
	TemplateVariable = "$templatePath"
	// PrefixVariable starts the path of a field in the pod, and TitleVariable a message about the whole pod.
	PrefixVariable = "$podPrefix"
	TitleVariable  = "$podTitle"
)

// Holder is a built-in kind that is a Pod, or holds a template at the path.
type Holder struct {
	Kind string
	Path fieldpath.Path
}

// HolderOf returns where the requests for a target hold a pod.
func HolderOf(target policy.Target) (_ Holder, ok bool) {
	if target.IsPod() {
		return Holder{Kind: policy.Pods.Kind}, true
	}
	for _, kind := range target.Known(schema.BuiltIn()) {
		for _, controller := range pod.Controllers {
			if controller.Kind == kind.Kind && target.Subresource == "" {
				path, _ := fieldpath.Parse(controller.Path)
				return Holder{kind.Kind, path}, true
			}
		}
	}
	return Holder{}, false
}

// OfAnyPod returns a copy of the view that reads its pod through the variables, or the view itself if it has no Holder.
func (v *View) OfAnyPod() *View {
	if holder, ok := HolderOf(v.Target); !ok || !v.SeesPod() || !slices.Equal(holder.Path, v.Template) {
		return v
	}
	shared := *v
	shared.AnyPod = true
	return &shared
}

// throughVariable returns a chain into a pod that starts at the variable in place of the object.
func throughVariable(c expr.Chain) expr.Expr {
	name := PodVariable
	if expr.IsIdent(c.Root, policy.NameOldObject) {
		name = OldPodVariable
	}
	c.Root = expr.Variable(name)
	return c.Expr()
}

// ReadsPodAlone reports whether a projected expression reads something that a Pod has and a template
// lacks, such as a status, so that the two need different expressions.
func ReadsPodAlone(e expr.Expr) bool {
	switch root := expr.RootOf(e); {
	case isObject(root):
		c := expr.AsChain(e)
		return len(c.Steps) < 2 || c.Steps[0].Key != "metadata"
	case comparesObjectWithNull(e):
		return false
	}
	return slices.ContainsFunc(expr.Children(e), ReadsPodAlone)
}
