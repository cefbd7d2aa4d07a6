package hierarchy

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/controller/replicate"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// freshFor is how long the deletions of one cascade may share a read of the cluster.
const freshFor = time.Second

// freshForest is the trees as the API server has them, for the decisions that cannot be undone.
type freshForest struct {
	mutex  sync.Mutex
	forest *tree.Forest
}

// since returns a forest that was read after the deletion of an anchor began.
func (f *freshForest) since(ctx context.Context, live client.Reader, scope *tree.Scope, anchor *hnc.SubnamespaceAnchor) (*tree.Forest, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.forest != nil {
		if seen := f.forest.Anchor(anchor.Name); seen != nil && seen.ResourceVersion == anchor.ResourceVersion {
			return f.forest, nil
		}
	}
	forest := tree.NewForest(scope)
	// Anchors come first, so that whatever led to the deletion of one is in the later lists.
	for _, list := range []client.ObjectList{&hnc.SubnamespaceAnchorList{}, &hnc.HierarchyConfigurationList{}, &corev1.NamespaceList{}} {
		if err := live.List(ctx, list); err != nil {
			return nil, err
		}
		if err := forest.PutAll(list); err != nil {
			return nil, err
		}
	}
	f.forest = forest
	time.AfterFunc(freshFor, func() {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		if f.forest == forest {
			f.forest = nil
		}
	})
	return forest, nil
}

// confirm returns replicate.ErrStale unless the API server has the same versions of some cached objects.
func (c *Controller) confirm(ctx context.Context, cached ...client.Object) error {
	for _, object := range cached {
		current := object.DeepCopyObject().(client.Object)
		if err := c.live.Get(ctx, client.ObjectKeyFromObject(object), current); err != nil {
			return err
		}
		if current.GetResourceVersion() != object.GetResourceVersion() {
			return replicate.ErrStale
		}
	}
	return nil
}

// definition returns the metadata of the CRD of one of the tree's resources, or nil if it is going or gone.
func (c *Controller) definition(ctx context.Context, resource string) (*metav1.PartialObjectMetadata, error) {
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	if err := c.live.Get(ctx, client.ObjectKey{Name: resource + "." + hnc.Group}, crd); err != nil || crd.DeletionTimestamp != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return crd, nil
}
