package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// TreeEditor changes trees by plain writes with the user's own rights, so the guards judge it as they
// would kubectl. Each edit returns what to tell the user if it succeeds.
type TreeEditor struct {
	Client client.Client
	// Wait makes an edit wait until the controller has done its part, for at most Timeout.
	Wait    bool
	Timeout time.Duration
}

// treeRefusal is a refusal that came from the controller, or that no guard could have made.
type treeRefusal struct{ error }

func isRefusal(err error) bool { return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) }

// Refusal tells an edit that the cluster decided against from one that could not be made. The reason
// leaves out the API server's preamble, which names a generated policy and its binding.
func Refusal(err error) (reason string, refused bool) {
	if !isRefusal(err) && !errors.As(err, &treeRefusal{}) {
		return "", false
	}
	if _, reason, ok := strings.Cut(err.Error(), "' denied request: "); ok {
		return reason, true
	}
	return err.Error(), true
}

// Create makes a subnamespace.
func (e TreeEditor) Create(ctx context.Context, anchor *hnc.SubnamespaceAnchor) (string, error) {
	if err := e.Client.Create(ctx, anchor); err != nil || !e.Wait {
		return "anchor " + anchor.Name + " created in " + anchor.Namespace, err
	}
	return "subnamespace " + anchor.Name + " created below " + anchor.Namespace, e.until(ctx, func() (string, error) {
		if err := e.Client.Get(ctx, client.ObjectKeyFromObject(anchor), anchor); err != nil {
			return "", err
		}
		switch anchor.Status.State {
		case hnc.AnchorOk:
			return "", nil
		case hnc.AnchorConflict, hnc.AnchorForbidden:
			// Such an anchor never affects a namespace, and would only be in the way of another try.
			refusal := treeRefusal{fmt.Errorf("%s cannot be created: %s", anchor.Name, anchor.Status.Message)}
			return "", errors.Join(refusal, e.Client.Delete(ctx, anchor, client.Preconditions{ResourceVersion: &anchor.ResourceVersion}))
		}
		return cmp.Or(anchor.Status.Message, awaitingController), nil
	})
}

// Move gives an ordinary namespace a parent, or with none makes it a root.
func (e TreeEditor) Move(ctx context.Context, name, parent string) (string, error) {
	done := name + " is a root"
	if parent != "" {
		done = name + " is below " + parent
		// A guard cannot see these two faults, which would halt the namespace.
		var destination corev1.Namespace
		if err := e.Client.Get(ctx, client.ObjectKey{Name: parent}, &destination); err != nil && !apierrors.IsForbidden(err) {
			return "", err
		}
		if slices.Contains(tree.Ancestors(destination.Labels), name) {
			return "", treeRefusal{fmt.Errorf("%s is below %s, and cannot be its parent", parent, name)}
		}
	}
	if err := e.editHierarchy(ctx, name, func(spec *hnc.HierarchyConfigurationSpec) { spec.Parent = parent }); err != nil || !e.Wait {
		return done, err
	}
	return done, e.until(ctx, func() (string, error) {
		var namespace corev1.Namespace
		switch err := e.Client.Get(ctx, client.ObjectKey{Name: name}, &namespace); {
		case apierrors.IsForbidden(err):
			return "", nil
		case err != nil || tree.IsExternal(&namespace) || append(tree.Ancestors(namespace.Labels), "")[0] == parent:
			return "", err
		}
		return awaitingController + ", and `bylaw tree " + name + "`", nil
	})
}

// Delete deletes a namespace or, given its parent, its anchor.
func (e TreeEditor) Delete(ctx context.Context, name, parent string, cascade bool) (string, error) {
	var target client.Object = &corev1.Namespace{}
	key := client.ObjectKey{Namespace: parent, Name: name}
	if key.Namespace != "" {
		target = &hnc.SubnamespaceAnchor{}
	}
	target.SetNamespace(key.Namespace)
	target.SetName(name)
	err := e.Client.Delete(ctx, target)
	if cascade && needsCascade(err) {
		err = e.cascade(ctx, target)
	}
	if err != nil || !e.Wait {
		return name + " is being deleted", err
	}
	return name + " deleted", e.until(ctx, func() (string, error) {
		err := e.Client.Get(ctx, key, target)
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
func (e TreeEditor) cascade(ctx context.Context, target client.Object) error {
	var before bool
	allow := func(spec *hnc.HierarchyConfigurationSpec) {
		before, spec.AllowCascadingDeletion = spec.AllowCascadingDeletion, true
	}
	if err := e.editHierarchy(ctx, target.GetName(), allow); err != nil {
		return err
	}
	err := e.until(ctx, func() (string, error) {
		err := e.Client.Delete(ctx, target)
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

// until polls a check, which returns what it still waits for, or nothing.
func (e TreeEditor) until(ctx context.Context, check func() (string, error)) error {
	var awaited string
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, e.Timeout, true, func(context.Context) (done bool, err error) {
		awaited, err = check()
		return awaited == "", err
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("not done after %s: %s", e.Timeout, awaited)
	}
	return err
}

// editHierarchy changes the hierarchy object of a namespace, which it makes if need be.
func (e TreeEditor) editHierarchy(ctx context.Context, name string, change func(*hnc.HierarchyConfigurationSpec)) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, raced, func() error {
		hierarchy := &hnc.HierarchyConfiguration{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: hnc.HierarchyName}}
		_, err := controllerutil.CreateOrUpdate(ctx, e.Client, hierarchy, func() error {
			change(&hierarchy.Spec)
			return nil
		})
		return err
	})
}

const awaitingController = "waiting for the controller; see `bylaw status`"
