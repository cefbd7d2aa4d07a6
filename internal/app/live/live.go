// Package live does the work of the commands that use a cluster, with the user's own rights: it judges
// live objects, sends dry runs, explains what governs an object, and reads and edits namespace trees.
package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Cluster is a connection to an API server.
type Cluster struct {
	client    dynamic.Interface
	discovery discovery.DiscoveryInterface
}

// Connect sends no request yet.
func Connect(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = warningCollector{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	return &Cluster{client: client, discovery: server}, err
}

// mapper returns a mapper that asks for the cluster's kinds once, and knows their short names too.
func (c *Cluster) mapper() meta.RESTMapper {
	cached := memory.NewMemCacheClient(c.discovery)
	return restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
}

// Serves reports whether the cluster has a kind, in any version.
func (c *Cluster) Serves(kind runtimeschema.GroupKind) (bool, error) {
	_, err := c.mapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, err
}

func mapped(mapping *meta.RESTMapping) schema.Kind {
	return schema.Kind{
		GroupVersionKind: mapping.GroupVersionKind, Resource: mapping.Resource.Resource,
		Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace,
	}
}

// Resource returns a client for one kind. An empty namespace means all, and a cluster-scoped kind ignores it.
func (c *Cluster) Resource(kind schema.Kind, namespace string) dynamic.ResourceInterface {
	resource := c.client.Resource(kind.GroupVersion().WithResource(kind.Resource))
	if !kind.Namespaced {
		return resource
	}
	return resource.Namespace(namespace)
}

// StoredKinds returns the kinds of a catalog whose objects the cluster can list and watch, each in its
// preferred version. The catalog's CRDs must be the cluster's, since discovery lags behind them.
func (c *Cluster) StoredKinds(catalog *schema.Catalog) ([]schema.Kind, error) {
	var kinds []schema.Kind
	taken, served := map[runtimeschema.GroupKind]bool{}, map[runtimeschema.GroupVersion][]metav1.APIResource{}
	for _, kind := range catalog.Kinds() {
		version := kind.GroupVersion()
		if _, asked := served[version]; kind.BuiltIn && !asked {
			switch list, err := c.discovery.ServerResourcesForGroupVersion(version.String()); {
			case apierrors.IsNotFound(err):
				served[version] = nil
			case err != nil:
				return nil, fmt.Errorf("discover %s: %w", version, err)
			default:
				served[version] = list.APIResources
			}
		}
		stored := !kind.BuiltIn || slices.ContainsFunc(served[version], func(r metav1.APIResource) bool {
			return r.Name == kind.Resource && slices.Contains(r.Verbs, "watch")
		})
		if stored && !taken[kind.GroupKind()] {
			taken[kind.GroupKind()], kinds = true, append(kinds, kind)
		}
	}
	return kinds, nil
}

// Each visits the objects of a kind that have some labels. The namespace is as for Resource.
func (c *Cluster) Each(ctx context.Context, kind schema.Kind, namespace, selector string, visit func(*unstructured.Unstructured)) error {
	_, err := EachPage(ctx, c.Resource(kind, namespace), selector, func(page []unstructured.Unstructured) error {
		for i := range page {
			visit(&page[i])
		}
		return nil
	})
	return err
}

// pageSize keeps a page of decoded Pods to a few megabytes.
const pageSize = 100

// EachPage lists the objects with some labels, a page at a time, and returns the resource version at which
// it began. A list that outlasts etcd's history starts again, and leaves out the objects that it has visited.
func EachPage(ctx context.Context, resource dynamic.ResourceInterface, selector string, visit func([]unstructured.Unstructured) error) (string, error) {
	options := metav1.ListOptions{LabelSelector: selector, Limit: pageSize}
	began, visited, visitedBefore := "", sets.New[types.UID](), 0
	for {
		page, err := resource.List(ctx, options)
		if apierrors.IsResourceExpired(err) && visited.Len() > visitedBefore {
			options.Continue, visitedBefore = "", visited.Len()
			continue
		} else if err != nil {
			return "", err
		}
		began = cmp.Or(began, page.GetResourceVersion())
		fresh := slices.DeleteFunc(page.Items, func(object unstructured.Unstructured) bool { return visitedBefore > 0 && visited.Has(object.GetUID()) })
		for i := range fresh {
			visited.Insert(fresh[i].GetUID())
		}
		if err := visit(fresh); err != nil {
			return "", err
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return began, nil
		}
	}
}
