package live

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

func builtIn(gvk runtimeschema.GroupVersionKind) schema.Kind {
	kind, _ := schema.BuiltIn().Lookup(gvk)
	return kind
}

func core(kind string) schema.Kind { return builtIn(corev1.SchemeGroupVersion.WithKind(kind)) }

// Context returns the cluster's CRDs, and its Namespaces or only the one named. What the user may
// not read gives a warning, since someone with rights in one namespace can do without.
func (c *Cluster) Context(ctx context.Context, namespace string) (objects []*manifest.Object, diagnostics diag.List, err error) {
	for _, wanted := range []struct {
		kind schema.Kind
		name string
	}{{builtIn(frontend.CRDKind), ""}, {core("Namespace"), namespace}} {
		found, err := c.read(ctx, wanted.kind, "", wanted.name)
		if apierrors.IsForbidden(err) {
			diagnostics = append(diagnostics, diag.Diagnostic{ID: "unreadable", Severity: diag.Warning, Message: err.Error(), Remedy: "supply them with --with"})
		} else if err != nil {
			return nil, nil, err
		}
		objects = append(objects, found...)
	}
	return objects, diagnostics, nil
}

// Bylaws returns the cluster's own ClusterBylaws, Bylaws and BylawExceptions.
func (c *Cluster) Bylaws(ctx context.Context) ([]*manifest.Object, error) {
	var all []*manifest.Object
	for _, kind := range []schema.Kind{
		{GroupVersionKind: v1alpha1.GroupVersion.WithKind("ClusterBylaw"), Resource: "clusterbylaws"},
		{GroupVersionKind: v1alpha1.GroupVersion.WithKind("Bylaw"), Resource: "bylaws"},
		{GroupVersionKind: v1alpha1.GroupVersion.WithKind("BylawException"), Resource: "bylawexceptions"},
	} {
		found, err := c.read(ctx, kind, "", "")
		if apierrors.IsForbidden(err) {
			return nil, fmt.Errorf("%w; name policies with -p instead", err)
		} else if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// Params returns the objects that a set's policies take parameters from. Those that are absent or
// forbidden are left out, and the policies then say what they lack.
func (c *Cluster) Params(ctx context.Context, set *frontend.Set) ([]*manifest.Object, error) {
	type reference struct {
		kind            schema.Kind
		namespace, name string
	}
	var references []reference
	for _, b := range set.Bylaws {
		if params := b.Spec.Params; params != nil && params.ConfigMap != nil {
			references = append(references, reference{core("ConfigMap"), cmp.Or(params.ConfigMap.Namespace, b.Namespace), params.ConfigMap.Name})
		} else if params != nil && params.Secret != nil {
			references = append(references, reference{core("Secret"), params.Secret.Namespace, params.Secret.Name})
		}
	}
	for _, p := range set.Native {
		for _, binding := range p.Bindings {
			if wanted, ref := p.VAP.Spec.ParamKind, binding.Spec.ParamRef; wanted != nil && ref != nil {
				if kind, known := set.Catalog.Lookup(runtimeschema.FromAPIVersionAndKind(wanted.APIVersion, wanted.Kind)); known {
					references = append(references, reference{kind, ref.Namespace, ref.Name})
				}
			}
		}
	}
	var all []*manifest.Object
	for _, r := range references {
		found, err := c.read(ctx, r.kind, r.namespace, r.name)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// read gets one object where the names identify one, and else lists.
func (c *Cluster) read(ctx context.Context, kind schema.Kind, namespace, name string) (objects []*manifest.Object, err error) {
	keep := func(object *unstructured.Unstructured) {
		if name == "" || object.GetName() == name {
			object.SetManagedFields(nil)
			objects = append(objects, &manifest.Object{Unstructured: object})
		}
	}
	if name != "" && (namespace != "" || !kind.Namespaced) {
		var object *unstructured.Unstructured
		if object, err = c.Resource(kind, namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
			keep(object)
		}
	} else {
		err = c.Each(ctx, kind, namespace, "", keep)
	}
	if err != nil {
		return nil, fmt.Errorf("read the cluster's %s: %w", kind.Resource, err)
	}
	return objects, nil
}
