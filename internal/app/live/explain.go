package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/app/explain"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

var (
	clusterBylawKind = v1alpha1.GroupVersion.WithKind("ClusterBylaw").GroupKind()
	exceptionKind    = v1alpha1.GroupVersion.WithKind("BylawException").GroupKind()
	bindingKind      = schema.GroupKind{Group: explain.NativeKind.Group, Kind: "ValidatingAdmissionPolicyBinding"}
)

// Subject names an object on a command line. Its kind is spelt as kubectl takes it.
type Subject struct{ Kind, Namespace, Name string }

// Explain reads an object and the policies that may affect it, and answers the question from those.
// The diagnostics name what the user could not read. What is wrong with a live policy is not among
// them: it is in the policy's status, and in the report if it bears on the object.
func (c *Cluster) Explain(ctx context.Context, named Subject, options explain.Options, question explain.Question) (explain.Report, diag.List, error) {
	r := &clusterReader{ctx: ctx, cluster: c, mapper: c.mapper(), seen: map[offer.Ref]*unstructured.Unstructured{}, hidden: sets.New[schema.GroupKind]()}
	subject, err := r.readSubject(named)
	if err != nil {
		return explain.Report{}, nil, err
	}
	if err := cmp.Or(r.readNeighbours(subject), r.readPolicies()); err != nil {
		return explain.Report{}, nil, err
	}
	options.Live, options.OffersHidden = true, r.hidden.Has(explain.OfferKind)
	explainer, _ := explain.New(r.objects, options)
	if reach := explainer.Reach(subject); len(reach) > 0 {
		if err := r.listAll("", reach...); err != nil {
			return explain.Report{}, nil, err
		}
		explainer, _ = explain.New(r.objects, options)
	}
	report, err := explainer.Explain(subject, question)
	for _, kind := range []schema.GroupKind{clusterBylawKind, offer.BylawKind, explain.NativeKind} {
		if r.hidden.Has(kind) {
			report.Unread = append(report.Unread, kind.Kind)
		}
	}
	if r.hidden.Has(clusterBylawKind) {
		report.Reported = c.reported(ctx, r.seen[subject])
	}
	return report, r.gaps(), err
}

// clusterReader gathers what bears on one object, as far as the user may read it.
type clusterReader struct {
	ctx     context.Context
	cluster *Cluster
	mapper  meta.RESTMapper

	objects []*manifest.Object
	seen    map[offer.Ref]*unstructured.Unstructured
	// nearby holds the namespaces to fall back on where a kind may not be listed everywhere.
	nearby []string
	// hidden holds the kinds of which the user could not read all that mattered.
	hidden sets.Set[schema.GroupKind]
}

func (r *clusterReader) readSubject(named Subject) (offer.Ref, error) {
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(named.Kind))
	kind, err := r.mapper.KindFor(unversioned.WithVersion(""))
	if err != nil && versioned != nil {
		kind, err = r.mapper.KindFor(*versioned)
	}
	if meta.IsNoMatchError(err) {
		return offer.Ref{}, fmt.Errorf("the cluster has no kind %q", named.Kind)
	} else if err != nil {
		return offer.Ref{}, err
	}
	return r.fetch(offer.Ref{GroupKind: kind.GroupKind(), Namespace: named.Namespace, Name: named.Name}, kind.Version)
}

// fetch reads and keeps one object, and returns its name as the server has it.
func (r *clusterReader) fetch(ref offer.Ref, version ...string) (offer.Ref, error) {
	mapping, err := r.mapper.RESTMapping(ref.GroupKind, version...)
	if err != nil {
		return ref, err
	}
	object, err := r.cluster.Resource(mapped(mapping), ref.Namespace).Get(r.ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return ref, err
	}
	return r.keep(object), nil
}

func (r *clusterReader) keep(object *unstructured.Unstructured) offer.Ref {
	ref := offer.Target{Kind: object.GroupVersionKind(), Object: object}.Ref()
	if r.seen[ref] == nil {
		object.SetManagedFields(nil)
		r.seen[ref], r.objects = object, append(r.objects, &manifest.Object{Unstructured: object})
	}
	return ref
}

// readNeighbours reads an object's backends and Gateways, and the namespaces of all of them with their ancestors.
func (r *clusterReader) readNeighbours(subject offer.Ref) error {
	for todo := []offer.Ref{subject}; len(todo) > 0; todo = todo[1:] {
		ref := todo[0]
		if ref != subject && r.seen[ref] != nil {
			continue
		}
		if err := r.get(ref); err != nil {
			return err
		}
		if home := ref.Home(); home != "" && !slices.Contains(r.nearby, home) {
			r.nearby, todo = append(r.nearby, home), append(todo, offer.Ref{GroupKind: offer.NamespaceKind, Name: home})
		}
		object := r.seen[ref]
		if object == nil {
			continue
		}
		todo = slices.Concat(todo, offer.Parents(object), offer.Backends(object))
		if ref.GroupKind == offer.NamespaceKind {
			for _, ancestor := range offer.Lineage(object)[1:] {
				todo = append(todo, offer.Ref{GroupKind: offer.NamespaceKind, Name: ancestor})
			}
		}
		for _, name := range offer.Labelled(object) {
			if err := r.get(offer.Ref{GroupKind: explain.OfferKind, Namespace: name.Namespace, Name: name.Name}); err != nil {
				return err
			}
		}
	}
	return nil
}

// readPolicies reads the policies, and then the kinds that those name.
func (r *clusterReader) readPolicies() error {
	return cmp.Or(
		r.listAll("", frontend.CRDKind.GroupKind(), offer.NamespaceKind, explain.OfferKind, offer.BylawKind, clusterBylawKind, exceptionKind),
		r.list(schema.GroupKind{Kind: "ConfigMap"}, v1alpha1.LabelParams),
		// What the controller generates is explained by the bylaws and offers that it comes from.
		r.listAll("!"+v1alpha1.LabelPart, explain.NativeKind, bindingKind),
		r.listAll("", r.vendorKinds()...),
		r.listAll("", r.paramKinds()...),
		r.listAll("", lookedUp(r.objects)...),
	)
}

// vendorKinds returns the vendors' policy kinds. Discovery shows no labels, so a user who may not
// list CRDs gets the custom kinds that are named as policies are.
func (r *clusterReader) vendorKinds() []schema.GroupKind {
	var kinds []schema.GroupKind
	for _, o := range r.objects {
		if _, labelled := o.GetLabels()[offer.LabelPolicy]; labelled && o.GroupVersionKind() == frontend.CRDKind {
			group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
			kinds = append(kinds, schema.GroupKind{Group: group, Kind: kind})
		}
	}
	if !r.hidden.Has(frontend.CRDKind.GroupKind()) {
		return kinds
	}
	// A group that cannot be discovered leaves the others usable.
	lists, _ := r.cluster.discovery.ServerPreferredNamespacedResources()
	for _, list := range lists {
		for _, resource := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind).GroupKind()
			if strings.HasSuffix(kind.Kind, "Policy") && kind.Group != "networking.k8s.io" {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// paramKinds returns the kinds that native policies take their parameters from.
func (r *clusterReader) paramKinds() []schema.GroupKind {
	kinds := sets.New[schema.GroupKind]()
	for _, o := range r.objects {
		param, _, _ := unstructured.NestedStringMap(o.Object, "spec", "paramKind")
		if o.GroupVersionKind().GroupKind() == explain.NativeKind && param != nil && o.GetLabels()[admission.LabelKeeper] == "" {
			kinds.Insert(schema.FromAPIVersionAndKind(param["apiVersion"], param["kind"]).GroupKind())
		}
	}
	return kinds.UnsortedList()
}

func (r *clusterReader) get(ref offer.Ref) error {
	if r.seen[ref] != nil {
		return nil
	}
	_, err := r.fetch(ref)
	return r.tolerate(ref.GroupKind, err)
}

func (r *clusterReader) listAll(selector string, kinds ...schema.GroupKind) error {
	for _, kind := range kinds {
		if err := r.list(kind, selector); err != nil {
			return err
		}
	}
	return nil
}

// list reads a kind everywhere, or else in the namespaces nearby. It never reads a Secret.
func (r *clusterReader) list(kind schema.GroupKind, selector string) error {
	if kind == (schema.GroupKind{Kind: "Secret"}) {
		r.hidden.Insert(kind)
		return nil
	}
	mapping, err := r.mapper.RESTMapping(kind)
	if err != nil {
		return r.tolerate(kind, err)
	}
	served := mapped(mapping)
	in := func(namespace string) error {
		return r.cluster.Each(r.ctx, served, namespace, selector, func(object *unstructured.Unstructured) { r.keep(object) })
	}
	switch err := in(""); {
	case apierrors.IsForbidden(err) && kind == offer.NamespaceKind:
		return nil // Those that matter were read by name.
	case !apierrors.IsForbidden(err) || !served.Namespaced:
		return r.tolerate(kind, err)
	}
	for _, namespace := range r.nearby {
		if err := r.tolerate(kind, in(namespace)); err != nil {
			return err
		}
	}
	return nil
}

// tolerate passes over what does not exist, and notes what the user may not read.
func (r *clusterReader) tolerate(kind schema.GroupKind, err error) error {
	switch {
	case apierrors.IsForbidden(err):
		r.hidden.Insert(kind)
	case err != nil && !apierrors.IsNotFound(err) && !apierrors.IsMethodNotSupported(err) && !meta.IsNoMatchError(err):
		return fmt.Errorf("read %s: %w", kind, err)
	}
	return nil
}

// gaps warns of what the report may lack.
func (r *clusterReader) gaps() diag.List {
	if len(r.hidden) == 0 {
		return nil
	}
	var kinds []string
	for kind := range r.hidden {
		kinds = append(kinds, kind.Kind)
	}
	slices.Sort(kinds)
	return diag.List{{
		ID: "not-read", Severity: diag.Warning,
		Message: "the report leaves out what could not be read of these kinds: " + strings.Join(kinds, ", "),
	}}
}
