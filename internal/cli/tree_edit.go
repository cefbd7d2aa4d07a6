package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/report"
	"github.com/bylaw-dev/bylaw/internal/tree"
)

// treeEdit is one run of a command that changes a tree. It makes plain writes with the user's own
// rights, so the guards judge it as they would kubectl.
type treeEdit struct {
	cluster kubeconfig
	client  client.Client
	wait    bool
	timeout time.Duration
}

// treeRefusal is an outcome that the cluster decided on, as opposed to work that could not be done.
type treeRefusal struct{ error }

// bind gives a command the flags of all edits, and an edit that returns what to tell the user.
func (e *treeEdit) bind(cmd *cobra.Command, edit func(ctx context.Context, name string) (string, error)) *cobra.Command {
	e.cluster = addKubeconfigFlags(cmd)
	cmd.Flags().BoolVar(&e.wait, "wait", true, "wait until the controller has done it")
	cmd.Flags().DurationVar(&e.timeout, "timeout", 2*time.Minute, "how long to wait")
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if e.client, err = e.cluster.client(); err != nil {
			return err
		}
		done, err := edit(cmd.Context(), args[0])
		if isRefusal(err) || errors.As(err, &treeRefusal{}) {
			report.Error(cmd.ErrOrStderr(), styleOf(cmd.ErrOrStderr()), errors.New(refusalReason(err)))
			return errRefused
		} else if err != nil {
			return treeError(err)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), done)
		return err
	}
	return cmd
}

func isRefusal(err error) bool { return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) }

// refusalReason leaves out the API server's preamble, which names a generated policy and its binding.
func refusalReason(err error) string {
	if _, reason, ok := strings.Cut(err.Error(), "' denied request: "); ok {
		return reason
	}
	return err.Error()
}

// until polls a check, which returns what it still waits for, or nothing.
func (e *treeEdit) until(ctx context.Context, check func() (string, error)) error {
	var awaited string
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, e.timeout, true, func(context.Context) (done bool, err error) {
		awaited, err = check()
		return awaited == "", err
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("not done after %s: %s", e.timeout, awaited)
	}
	return err
}

// editHierarchy changes the hierarchy object of a namespace, which it makes if need be.
func (e *treeEdit) editHierarchy(ctx context.Context, name string, change func(*hnc.HierarchyConfigurationSpec)) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, raced, func() error {
		hierarchy := &hnc.HierarchyConfiguration{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: hnc.HierarchyName}}
		_, err := controllerutil.CreateOrUpdate(ctx, e.client, hierarchy, func() error {
			change(&hierarchy.Spec)
			return nil
		})
		return err
	})
}

const awaitingController = "waiting for the controller; see `bylaw status`"

func newTreeCreateCommand() *cobra.Command {
	var e treeEdit
	var labels, annotations map[string]string
	cmd := e.bind(&cobra.Command{
		Use:     "create NAME -n PARENT",
		Short:   "Create a subnamespace, and wait until it can be used",
		Example: "  bylaw tree create preview -n team-a --label env=test",
	}, func(ctx context.Context, name string) (string, error) {
		parent, err := e.cluster.namespace()
		if err != nil {
			return "", err
		}
		return e.create(ctx, &hnc.SubnamespaceAnchor{
			ObjectMeta: metav1.ObjectMeta{Namespace: parent, Name: name},
			Spec:       hnc.SubnamespaceAnchorSpec{Labels: keyValues(labels), Annotations: keyValues(annotations)},
		})
	})
	e.cluster = e.cluster.withNamespace(cmd)
	cmd.Flags().StringVar(e.cluster.Namespace, "parent", "", "the same as -n")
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

func (e *treeEdit) create(ctx context.Context, anchor *hnc.SubnamespaceAnchor) (string, error) {
	if err := e.client.Create(ctx, anchor); err != nil || !e.wait {
		return "anchor " + anchor.Name + " created in " + anchor.Namespace, err
	}
	return "subnamespace " + anchor.Name + " created below " + anchor.Namespace, e.until(ctx, func() (string, error) {
		if err := e.client.Get(ctx, client.ObjectKeyFromObject(anchor), anchor); err != nil {
			return "", err
		}
		switch anchor.Status.State {
		case hnc.AnchorOk:
			return "", nil
		case hnc.AnchorConflict, hnc.AnchorForbidden:
			// Such an anchor never affects a namespace, and would only be in the way of another try.
			refusal := treeRefusal{fmt.Errorf("%s cannot be created: %s", anchor.Name, anchor.Status.Message)}
			return "", errors.Join(refusal, e.client.Delete(ctx, anchor, client.Preconditions{ResourceVersion: &anchor.ResourceVersion}))
		}
		return cmp.Or(anchor.Status.Message, awaitingController), nil
	})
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
	}, func(ctx context.Context, name string) (string, error) { return e.move(ctx, name, parent) })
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

func (e *treeEdit) move(ctx context.Context, name, parent string) (string, error) {
	done := name + " is a root"
	if parent != "" {
		done = name + " is below " + parent
		// A guard cannot see these two faults, which would halt the namespace.
		var destination corev1.Namespace
		if err := e.client.Get(ctx, client.ObjectKey{Name: parent}, &destination); err != nil && !apierrors.IsForbidden(err) {
			return "", err
		}
		if slices.Contains(tree.Ancestors(destination.Labels), name) {
			return "", treeRefusal{fmt.Errorf("%s is below %s, and cannot be its parent", parent, name)}
		}
	}
	if err := e.editHierarchy(ctx, name, func(spec *hnc.HierarchyConfigurationSpec) { spec.Parent = parent }); err != nil || !e.wait {
		return done, err
	}
	return done, e.until(ctx, func() (string, error) {
		var namespace corev1.Namespace
		switch err := e.client.Get(ctx, client.ObjectKey{Name: name}, &namespace); {
		case apierrors.IsForbidden(err):
			return "", nil
		case err != nil || tree.IsExternal(&namespace) || append(tree.Ancestors(namespace.Labels), "")[0] == parent:
			return "", err
		}
		return awaitingController + ", and `bylaw tree " + name + "`", nil
	})
}

func newTreeDeleteCommand() *cobra.Command {
	var e treeEdit
	var cascade bool
	cmd := e.bind(&cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a namespace, with its anchor if it has one",
		Long: `Delete a namespace, with its anchor if it has one. A namespace with children is refused,
unless they are all subnamespaces and a cascade is allowed.

With -n it deletes the anchor in that parent instead, which takes along only a subnamespace of that parent.`,
		Example: "  bylaw tree delete preview\n  bylaw tree delete team-a --cascade",
	}, func(ctx context.Context, name string) (string, error) { return e.delete(ctx, name, cascade) })
	e.cluster = e.cluster.withNamespace(cmd)
	cmd.Flags().Lookup("namespace").Usage = "the parent whose anchor to delete"
	cmd.Flags().BoolVar(&cascade, "cascade", false, "delete all the subnamespaces below it too")
	return cmd
}

func (e *treeEdit) delete(ctx context.Context, name string, cascade bool) (string, error) {
	var target client.Object = &corev1.Namespace{}
	key := client.ObjectKey{Namespace: *e.cluster.Namespace, Name: name}
	if key.Namespace != "" {
		target = &hnc.SubnamespaceAnchor{}
	}
	target.SetNamespace(key.Namespace)
	target.SetName(name)
	err := e.client.Delete(ctx, target)
	if cascade && needsCascade(err) {
		err = e.cascade(ctx, target)
	}
	if err != nil || !e.wait {
		return name + " is being deleted", err
	}
	return name + " deleted", e.until(ctx, func() (string, error) {
		err := e.client.Get(ctx, key, target)
		// The right to read a subnamespace goes with it.
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			return "", nil
		}
		if anchor, ok := target.(*hnc.SubnamespaceAnchor); ok {
			return cmp.Or(anchor.Status.Message, awaitingController), err
		}
		return "its contents are still being deleted; see `bylaw tree " + name + "`", err
	})
}

// needsCascade reports whether a deletion was refused for the subnamespaces below, and nothing else.
func needsCascade(err error) bool {
	return isRefusal(err) && strings.Contains(err.Error(), tree.BlockedBySubnamespaces) && !strings.Contains(err.Error(), tree.BlockedByOthers)
}

// cascade allows a cascade and deletes the target. If that fails, the permission is taken back.
func (e *treeEdit) cascade(ctx context.Context, target client.Object) error {
	var before bool
	allow := func(spec *hnc.HierarchyConfigurationSpec) {
		before, spec.AllowCascadingDeletion = spec.AllowCascadingDeletion, true
	}
	if err := e.editHierarchy(ctx, target.GetName(), allow); err != nil {
		return err
	}
	err := e.until(ctx, func() (string, error) {
		err := e.client.Delete(ctx, target)
		if needsCascade(err) {
			return awaitingController, nil
		}
		return "", err
	})
	if err == nil {
		return nil
	}
	return errors.Join(err, e.editHierarchy(ctx, target.GetName(), func(spec *hnc.HierarchyConfigurationSpec) { spec.AllowCascadingDeletion = before }))
}
