package check

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/bylaw-dev/bylaw/api"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

var namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")

// ownKinds are the kinds that `install` adds to a cluster, and that people keep among their manifests.
var ownKinds = []string{"Bylaw", "BylawException", "ClusterBylaw", "PolicyOffer", "HNCConfiguration", tree.AnchorKind.Kind, tree.HierarchyKind.Kind}

// ContextIn returns the manifests that, applied together with the others, would bear on their verdicts:
// CRDs, Namespaces and the objects of trees. Those with faults are left out, and get findings in their
// turn. If there are objects of bylaw's own kinds, it adds the CRDs of those.
func ContextIn(input *manifest.Input) (context []*manifest.Object) {
	builtIn, ownCRDs := schema.BuiltIn(), false
	for _, o := range input.Select(append([]string{frontend.CRDKind.Kind, namespaceKind.Kind}, ownKinds...)...) {
		gvk := o.GroupVersionKind()
		kind, known := builtIn.Lookup(gvk)
		if ownCRDs = ownCRDs || !known; tree.Declares(o) || known && len(builtIn.Type(kind).Check(o.Object)) == 0 {
			context = append(context, o)
		}
	}
	if !ownCRDs {
		return context
	}
	var crds []*manifest.Object
	for _, crd := range api.CRDs() {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(crd)
		utilruntime.Must(err)
		crds = append(crds, &manifest.Object{Unstructured: &unstructured.Unstructured{Object: content}})
	}
	return append(crds, context...)
}

// loadContext keeps the Namespaces of the set's context, and returns the objects that can be parameters.
func (c *Checker) loadContext() (params []*unstructured.Unstructured, diagnostics diag.List) {
	wanted := map[runtimeschema.GroupVersionKind]bool{}
	for _, p := range c.policies {
		if kind := p.VAP.Spec.ParamKind; kind != nil {
			wanted[runtimeschema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind)] = true
		}
	}
	for _, p := range c.mutating {
		if kind := p.MAP.Spec.ParamKind; kind != nil {
			wanted[runtimeschema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind)] = true
		}
	}
	c.namespaces = map[string]*corev1.Namespace{}
	index := map[Key]int{}
	for _, o := range c.set.Context {
		if o.GroupVersionKind() == namespaceKind {
			diagnostics = append(diagnostics, c.loadNamespace(o)...)
		}
		if !wanted[o.GroupVersionKind()] {
			continue
		}
		param, faults := c.loadParam(o)
		diagnostics = append(diagnostics, faults...)
		if i, replaces := index[c.Key(param)]; replaces {
			params[i] = param
		} else {
			index[c.Key(param)], params = len(params), append(params, param)
		}
	}
	diagnostics = append(diagnostics, tree.Grow(c.namespaces, c.set.Context, c.set.Options.Namespace)...)
	for _, generated := range c.set.Objects {
		if _, supplied := index[c.Key(generated)]; !supplied && wanted[generated.GroupVersionKind()] {
			params = append(params, generated)
		}
	}
	return params, diagnostics
}

func (c *Checker) loadNamespace(o *manifest.Object) diag.List {
	namespace := eval.BareNamespace(o.GetName())
	faults := o.Decode(namespace)
	if namespace.Labels == nil {
		namespace.Labels = map[string]string{}
	}
	namespace.Labels[corev1.LabelMetadataName] = o.GetName()
	c.namespaces[o.GetName()] = namespace
	return faults
}

// loadParam returns a parameter object as the API server would store it, or why it would not.
func (c *Checker) loadParam(o *manifest.Object) (*unstructured.Unstructured, diag.List) {
	kind, known := c.set.Catalog.Lookup(o.GroupVersionKind())
	if !known {
		return o.Unstructured, nil
	}
	placed := c.place(o.Unstructured, kind)
	_, faults := c.set.Catalog.Admit(placed, nil)
	var diagnostics diag.List
	for _, fault := range faults {
		diagnostics = append(diagnostics, diag.Diagnostic{
			ID: "invalid-params", Severity: diag.Error, Position: o.Locate(fault.Path), Path: fault.Path.String(), Message: fault.Message,
		})
	}
	return c.set.Catalog.Stored(placed), diagnostics
}
