package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/live"
)

// treeEdit is one run of a command that changes a tree.
type treeEdit struct {
	live.TreeEditor
	cluster *kubeconfig
}

// bind gives a command the flags of all edits, and an edit that returns what to tell the user.
func (e *treeEdit) bind(cmd *cobra.Command, edit func(ctx context.Context, name string) (string, error)) *cobra.Command {
	e.cluster = addKubeconfigFlags(cmd)
	cmd.Flags().BoolVar(&e.Wait, "wait", true, "wait until the controller has done it")
	cmd.Flags().DurationVar(&e.Timeout, "timeout", 2*time.Minute, "how long to wait")
	cmd.Args = takes(1, 1, "the name of one namespace")
	cmd.RunE = e.cluster.withClient(func(c client.Client, args []string) error {
		e.Client = c
		done, err := edit(cmd.Context(), args[0])
		if err != nil {
			return treeError(printRefusal(cmd, err))
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), done)
		return err
	})
	return cmd
}

func newTreeOpenCommand() *cobra.Command {
	var e treeEdit
	return e.bind(&cobra.Command{
		Use:   "open NAME",
		Short: "Let tenants create subnamespaces below a namespace",
		Long: `Let tenants create subnamespaces in a namespace and below it. It takes the right to create namespaces.

It names the namespace's quotas, limits and network policies that a subnamespace would not inherit.
To close the namespace again, remove its label ` + v1alpha1.LabelSelfService + ".",
		Example: "  bylaw tree open team-a",
	}, func(ctx context.Context, name string) (string, error) { return e.Open(ctx, name) }) //nolint:gocritic // e.Open would copy e before it has a client.
}

func newTreeCreateCommand() *cobra.Command {
	var e treeEdit
	var labels, annotations map[string]string
	cmd := e.bind(&cobra.Command{
		Use:     "create NAME -n PARENT",
		Short:   "Create a subnamespace, and wait until it can be used",
		Example: "  bylaw tree create preview -n team-a --label env=test",
	}, func(ctx context.Context, name string) (string, error) {
		return e.Create(ctx, &hnc.SubnamespaceAnchor{
			ObjectMeta: metav1.ObjectMeta{Namespace: e.cluster.namespace, Name: name},
			Spec:       hnc.SubnamespaceAnchorSpec{Labels: keyValues(labels), Annotations: keyValues(annotations)},
		})
	})
	cmd.Flags().StringVar(e.cluster.addNamespaceFlag(cmd, contextNamespace), "parent", "", "the same as -n")
	cmd.Flags().StringToStringVar(&labels, "label", nil, "a managed label for it and its descendants, as `KEY=VALUE` (repeatable)")
	cmd.Flags().StringToStringVar(&annotations, "annotation", nil, "a managed annotation, as `KEY=VALUE` (repeatable)")
	return cmd
}

func keyValues(values map[string]string) []hnc.KeyValue {
	var entries []hnc.KeyValue
	for _, key := range slices.Sorted(maps.Keys(values)) {
		entries = append(entries, hnc.KeyValue{Key: key, Value: values[key]})
	}
	return entries
}

func newTreeMoveCommand() *cobra.Command {
	var e treeEdit
	var parent string
	cmd := e.bind(&cobra.Command{
		Use:   "move NAME (--parent PARENT | --root)",
		Short: "Give an ordinary namespace another parent, or none",
		Long: `Give an ordinary namespace another parent, or none. Subnamespaces never move.

It takes an admin of the new parent, and of the old root unless the new parent is an ancestor already.`,
		Example: "  bylaw tree move billing --parent team-b\n  bylaw tree move billing --root",
	}, func(ctx context.Context, name string) (string, error) { return e.Move(ctx, name, parent) })
	cmd.Flags().StringVarP(&parent, "parent", "p", "", "the new parent")
	root := cmd.Flags().Bool("root", false, "make it the root of a tree of its own")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *root == (parent != "") {
			return errors.New("give either --parent with a namespace, or --root")
		}
		return nil
	}
	return cmd
}

func newTreeDeleteCommand() *cobra.Command {
	var e treeEdit
	var parent *string
	var cascade bool
	cmd := e.bind(&cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a namespace, with its anchor if it has one",
		Long: `Delete a namespace, with its anchor if it has one. A namespace with children is refused,
unless they are all subnamespaces and a cascade is allowed.

With -n it deletes the anchor in that parent instead, which takes along only a subnamespace of that parent.`,
		Example: "  bylaw tree delete preview\n  bylaw tree delete team-a --cascade",
	}, func(ctx context.Context, name string) (string, error) {
		return e.Delete(ctx, name, *parent, cascade)
	})
	parent = e.cluster.addNamespaceFlag(cmd, "the parent whose anchor to delete")
	cmd.Flags().BoolVar(&cascade, "cascade", false, "delete all the subnamespaces below it too")
	return cmd
}
