package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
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

var clusterBylawKind = v1alpha1.GroupVersion.WithKind("ClusterBylaw").GroupKind()

// Subject names an object on a command line. Its kind is spelt as kubectl takes it.
type Subject struct{ Kind, Namespace, Name string }

// Explain reads an object and the policies that may affect it, and answers the question from those.
// The diagnostics name what the user could not read. What is wrong with a live policy is not among
// them: it is in the policy's status, and in the report if it bears on the object.
func (c *Cluster) Explain(ctx context.Context, named Subject, options explain.Options, question explain.Question) (explain.Report, diag.List, error) {
	r := &clusterReader{ctx: ctx, cluster: c, mapper: c.mapper(), seen: map[offer.Ref]*unstructured.Unstructured{}, hidden: sets.New[schema.GroupKind]()}
	subject, err := r.readAround(named)
	if err != nil {
		return explain.Report{}, nil, err
	}
	options.Live, options.OffersHidden = true, r.hidden.Has(explain.OfferKind)
	explainer, _ := explain.New(r.objects, options)
	if reach := explainer.Reach(subject); len(reach) > 0 {
		for _, kind := range reach {
			if err := r.list(kind.GroupKind(), ""); err != nil {
				return explain.Report{}, nil, err
			}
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

func (r *clusterReader) readAround(named Subject) (offer.Ref, error) {
	subject, err := r.readSubject(named)
	if err != nil {
		return subject, err
	}
	if err := r.readNeighbours(subject); err != nil {
		return subject, err
	}
	return subject, r.readPolicies()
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
	mapping, err := r.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return offer.Ref{}, err
	}
	object, err := r.cluster.Resource(mapped(mapping), named.Namespace).Get(r.ctx, named.Name, metav1.GetOptions{})
	if err != nil {
		return offer.Ref{}, err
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

func (r *clusterReader) readPolicies() error {
	// What the controller generates is explained by the bylaws and offers that it comes from.
	native := "!" + v1alpha1.LabelPart
	for _, read := range []struct {
		kind     schema.GroupKind
		selector string
	}{
		{kind: frontend.CRDKind.GroupKind()},
		{kind: offer.NamespaceKind},
		{kind: explain.OfferKind},
		{kind: offer.BylawKind},
		{kind: clusterBylawKind},
		{kind: v1alpha1.GroupVersion.WithKind("BylawException").GroupKind()},
		{corev1.SchemeGroupVersion.WithKind("ConfigMap").GroupKind(), v1alpha1.LabelParams},
		{explain.NativeKind, native},
		{schema.GroupKind{Group: admissionv1.GroupName, Kind: "ValidatingAdmissionPolicyBinding"}, native},
	} {
		if err := r.list(read.kind, read.selector); err != nil {
			return err
		}
	}
	for _, kind := range r.furtherKinds() {
		if err := r.list(kind, ""); err != nil {
			return err
		}
	}
	return errors.Join(r.readParams(), r.readLookedUp())
}

// furtherKinds returns the vendors' policy kinds. Discovery shows no labels, so a user who may not
// list CRDs gets the custom kinds that are named as policies are.
func (r *clusterReader) furtherKinds() []schema.GroupKind {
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

// readParams reads the kinds that native policies take their parameters from, but for Secrets.
func (r *clusterReader) readParams() error {
	kinds := map[schema.GroupKind]bool{}
	for _, o := range r.objects {
		param, _, _ := unstructured.NestedStringMap(o.Object, "spec", "paramKind")
		if o.GroupVersionKind().GroupKind() == explain.NativeKind && param != nil && o.GetLabels()[admission.LabelKeeper] == "" {
			kinds[schema.FromAPIVersionAndKind(param["apiVersion"], param["kind"]).GroupKind()] = true
		}
	}
	for kind := range kinds {
		if err := r.list(kind, ""); err != nil {
			return err
		}
	}
	return nil
}

func (r *clusterReader) get(ref offer.Ref) error {
	if r.seen[ref] != nil {
		return nil
	}
	mapping, err := r.mapper.RESTMapping(ref.GroupKind)
	if err != nil {
		return r.forgive(ref.GroupKind, err)
	}
	object, err := r.cluster.Resource(mapped(mapping), ref.Namespace).Get(r.ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return r.forgive(ref.GroupKind, err)
	}
	r.keep(object)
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
		return r.forgive(kind, err)
	}
	served := mapped(mapping)
	in := func(namespace string) error {
		_, err := EachPage(r.ctx, r.cluster.Resource(served, namespace), selector, func(page []unstructured.Unstructured) error {
			for i := range page {
				r.keep(&page[i])
			}
			return nil
		})
		return err
	}
	switch err := in(""); {
	case apierrors.IsForbidden(err) && kind == offer.NamespaceKind:
		return nil // Those that matter were read by name.
	case !apierrors.IsForbidden(err) || !served.Namespaced:
		return r.forgive(kind, err)
	}
	for _, namespace := range r.nearby {
		if err := r.forgive(kind, in(namespace)); err != nil {
			return err
		}
	}
	return nil
}

// forgive passes over what does not exist, and notes what the user may not read.
func (r *clusterReader) forgive(kind schema.GroupKind, err error) error {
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
