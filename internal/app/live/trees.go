package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// Trees outlines the subtrees of some namespaces, or else all trees, and describes what the user was
// refused. One who may not list them all gets those subtrees, or else that of home, unless home is empty.
func Trees(ctx context.Context, c client.Client, tops []string, home string) (outline tree.Outline, hidden []string, err error) {
	view := &treeView{client: c, forest: tree.NewForest(tree.DefaultScope()), hidden: sets.New[string]()}
	if err = view.readAll(ctx); apierrors.IsForbidden(err) && home != "" {
		if len(tops) == 0 {
			tops = []string{home}
		}
		err = view.readAround(ctx, tops)
	}
	if err != nil {
		return outline, nil, err
	}
	if i := slices.IndexFunc(tops, func(name string) bool { return view.forest.Namespace(name) == nil }); i >= 0 {
		return outline, nil, fmt.Errorf("there is no namespace %q", tops[i])
	}
	return view.forest.Outline(view.policies, tops...), sets.List(view.hidden), nil
}

// treeView is as much of the trees as a user may read.
type treeView struct {
	client   client.Client
	forest   *tree.Forest
	policies []tree.Policy
	// hidden describes what the user was refused.
	hidden sets.Set[string]
}

func (v *treeView) readAll(ctx context.Context) error {
	if err := v.list(ctx, "", &hnc.HierarchyConfigurationList{}, &hnc.SubnamespaceAnchorList{}, &corev1.NamespaceList{}); err != nil {
		return err
	}
	return cmp.Or(v.readPolicies(ctx, "ClusterBylaw", ""), v.readPolicies(ctx, "Bylaw", ""))
}

// readAround reads some namespaces, their descendants and their ancestors, one by one.
func (v *treeView) readAround(ctx context.Context, tops []string) error {
	seen := sets.New[string]()
	for queue := slices.Clone(tops); len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if seen.Has(name) {
			continue
		}
		seen.Insert(name)
		if err := v.readOne(ctx, name, slices.Contains(tops, name)); err != nil {
			return err
		}
		if hierarchy := v.forest.Hierarchy(name); hierarchy != nil {
			queue = append(queue, hierarchy.Status.Children...)
		}
	}
	for _, name := range tops {
		for hierarchy := v.forest.Hierarchy(name); hierarchy != nil && hierarchy.Spec.Parent != "" && !seen.Has(hierarchy.Spec.Parent); {
			parent := hierarchy.Spec.Parent
			seen.Insert(parent)
			if err := v.readOne(ctx, parent, false); err != nil {
				return err
			}
			hierarchy = v.forest.Hierarchy(parent)
		}
	}
	return v.readPolicies(ctx, "ClusterBylaw", "")
}

func (v *treeView) readOne(ctx context.Context, name string, needed bool) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	// The rights of a tenant lie within a namespace, and need not cover the Namespace itself.
	switch err := v.client.Get(ctx, client.ObjectKey{Name: name}, namespace); {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil && !apierrors.IsForbidden(err):
		return err
	}
	v.forest.Put(namespace)
	err := v.list(ctx, name, &hnc.HierarchyConfigurationList{}, &hnc.SubnamespaceAnchorList{})
	if apierrors.IsForbidden(err) && !needed {
		v.hidden.Insert("the objects in " + name)
		return nil
	} else if err != nil {
		return err
	}
	return v.readPolicies(ctx, "Bylaw", name)
}

func (v *treeView) list(ctx context.Context, namespace string, lists ...client.ObjectList) error {
	for _, list := range lists {
		if err := v.client.List(ctx, list, client.InNamespace(namespace)); err != nil {
			return err
		}
		if err := v.forest.PutAll(list); err != nil {
			return err
		}
	}
	return nil
}

// readPolicies reads bylaws untyped, so that one which cannot be decoded hides no other.
func (v *treeView) readPolicies(ctx context.Context, kind, namespace string) error {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
	switch err := v.client.List(ctx, &list, client.InNamespace(namespace)); {
	case apierrors.IsForbidden(err):
		v.hidden.Insert(kind + "s")
	case err != nil && !meta.IsNoMatchError(err):
		return err
	}
	for _, item := range list.Items {
		var brief struct {
			Spec struct {
				Action string `json:"action"`
			} `json:"spec"`
			Status v1alpha1.BylawStatus `json:"status"`
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &brief); err != nil {
			return fmt.Errorf("read the %s %s: %w", kind, item.GetName(), err)
		}
		enforced := meta.FindStatusCondition(brief.Status.Conditions, v1alpha1.ConditionEnforced)
		v.policies = append(v.policies, tree.Policy{
			Namespace: item.GetNamespace(), Name: item.GetName(), Action: brief.Spec.Action,
			Enforced: enforced != nil && enforced.Status == metav1.ConditionTrue && enforced.ObservedGeneration == item.GetGeneration(),
		})
	}
	return nil
}
