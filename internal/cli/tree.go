package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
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
	"github.com/bylaw-dev/bylaw/internal/report"
	"github.com/bylaw-dev/bylaw/internal/tree"
)

func newTreeCommand() *cobra.Command {
	format := report.TreeFormats[0]
	cmd := &cobra.Command{
		Use:   "tree [NAMESPACE...]",
		Short: "Draw the namespace trees; create, move and delete namespaces",
		Long: `Draw the namespace trees, with the conditions and the bylaws at each level.

Without a namespace it draws every tree, or, for a user who may not list them all, the subtree
of the kubeconfig's namespace.`,
		Example: `  bylaw tree
  bylaw tree team-a -o mermaid
  bylaw tree create preview -n team-a`,
		Args: cobra.ArbitraryArgs,
	}
	cluster := addKubeconfigFlags(cmd).withNamespace(cmd)
	choiceFlag(cmd, &format, "output", "o", "the format", report.TreeFormats...)
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "draw every tree, or fail")
	cmd.RunE = func(cmd *cobra.Command, tops []string) error {
		if *cluster.Namespace != "" {
			tops = append(tops, *cluster.Namespace)
		}
		c, err := cluster.client()
		if err != nil {
			return err
		}
		view := newTreeView(c)
		err = view.readAll(cmd.Context())
		if apierrors.IsForbidden(err) && !*all {
			if len(tops) == 0 {
				own, err := cluster.namespace()
				if err != nil {
					return err
				}
				tops = []string{own}
			}
			err = view.readAround(cmd.Context(), tops)
		}
		if err != nil {
			return treeError(err)
		}
		if i := slices.IndexFunc(tops, func(name string) bool { return view.forest.Namespace(name) == nil }); i >= 0 {
			return fmt.Errorf("there is no namespace %q", tops[i])
		}
		for _, hidden := range sets.List(view.hidden) {
			cmd.PrintErrln("warning: left out, since you may not read them:", report.Printable(hidden))
		}
		return report.Tree(cmd.OutOrStdout(), format, styleOf(cmd.OutOrStdout()), view.forest.Outline(view.policies, tops...))
	}
	cmd.AddCommand(newTreeCreateCommand(), newTreeMoveCommand(), newTreeDeleteCommand())
	return cmd
}

// treeError explains the error of a cluster without the tree's kinds.
func treeError(err error) error {
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("this cluster has no namespace trees; `bylaw install` adds them: %w", err)
	}
	return err
}

// treeView is as much of the trees as a user may read.
type treeView struct {
	client   client.Client
	forest   *tree.Forest
	policies []tree.Policy
	// hidden describes what the user was refused.
	hidden sets.Set[string]
}

func newTreeView(c client.Client) *treeView {
	return &treeView{client: c, forest: tree.NewForest(tree.DefaultScope()), hidden: sets.New[string]()}
}

func (v *treeView) readAll(ctx context.Context) error {
	if err := v.list(ctx, "", &hnc.HierarchyConfigurationList{}, &hnc.SubnamespaceAnchorList{}, &corev1.NamespaceList{}); err != nil {
		return err
	}
	if err := v.readPolicies(ctx, "ClusterBylaw", ""); err != nil {
		return err
	}
	return v.readPolicies(ctx, "Bylaw", "")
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
		if err := meta.EachListItem(list, func(object runtime.Object) error {
			v.forest.Put(object.(metav1.Object))
			return nil
		}); err != nil {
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
