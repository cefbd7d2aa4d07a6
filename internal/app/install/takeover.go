package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/guard"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// leftovers is what a cluster has of HNC.
type leftovers struct {
	managers             []appsv1.Deployment
	mutating, validating []client.Object
	quotas               []metav1.PartialObjectMetadata
}

// takeOver makes way for bylaw in a cluster that ran HNC, and gives the options HNC's settings.
// It changes nothing unless it can go through, and never touches a namespace, an anchor or a copy.
func takeOver(ctx context.Context, c client.Client, options *Options, progress io.Writer) error {
	found, err := findLeftovers(ctx, c)
	if err != nil {
		return fmt.Errorf("look for HNC: %w", err)
	}
	if err := found.obstacles(options.SkipUnsupported, progress); err != nil {
		return err
	}
	for i := range found.managers {
		if err := adoptSettings(&found.managers[i], &options.Tree, progress); err != nil {
			return err
		}
	}
	if len(found.managers)+len(found.validating) > 0 && options.Tree.SelfService == "" {
		options.Tree.SelfService = tree.SelfServiceEverywhere
		fmt.Fprintf(progress, "As under HNC, tenants may create subnamespaces anywhere: --self-service=%s\n", tree.SelfServiceEverywhere)
	}
	scope, err := options.Tree.Scope()
	if err != nil {
		return fmt.Errorf("HNC's flags: %w", err)
	}
	for _, manager := range found.managers {
		if *manager.Spec.Replicas > 0 {
			if err := mergePatch(ctx, c, &manager, `{"spec":{"replicas":0}}`); err != nil {
				return fmt.Errorf("stop HNC: %w", err)
			}
			fmt.Fprintf(progress, "HNC's deployment/%s scaled to 0\n", manager.Name)
		}
	}
	if err := remove(ctx, c, found.mutating, progress); err != nil || len(found.validating) == 0 {
		return err
	}
	if err := guardFirst(ctx, c, scope, progress); err != nil {
		return err
	}
	if err := remove(ctx, c, found.validating, progress); err != nil {
		return err
	}
	if err := awaitNoWebhooks(ctx, c); err != nil {
		return fmt.Errorf("wait until HNC's webhooks are no longer called: %w", err)
	}
	fmt.Fprintln(progress, "HNC's webhooks are replaced by guards. Its finalizers, labels and copies stay, and bylaw goes on with them.\n"+
		"Do not delete HNC by its manifest or chart: that deletes the CRDs, and the trees with them. See docs/from-hnc.md.")
	return nil
}

func findLeftovers(ctx context.Context, c client.Client) (leftovers, error) {
	var found leftovers
	var mutating admissionv1.MutatingWebhookConfigurationList
	var validating admissionv1.ValidatingWebhookConfigurationList
	if err := cmp.Or(c.List(ctx, &mutating), c.List(ctx, &validating)); err != nil {
		return found, err
	}
	homes := sets.New("hnc-system")
	isHNC := func(webhook string, config admissionv1.WebhookClientConfig) bool {
		if !strings.HasSuffix(webhook, "."+hnc.Group) {
			return false
		}
		if config.Service != nil {
			homes.Insert(config.Service.Namespace)
		}
		return true
	}
	for _, config := range mutating.Items {
		if slices.ContainsFunc(config.Webhooks, func(w admissionv1.MutatingWebhook) bool { return isHNC(w.Name, w.ClientConfig) }) {
			found.mutating = append(found.mutating, named(admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"), config.Name))
		}
	}
	for _, config := range validating.Items {
		if slices.ContainsFunc(config.Webhooks, func(w admissionv1.ValidatingWebhook) bool { return isHNC(w.Name, w.ClientConfig) }) {
			found.validating = append(found.validating, named(admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"), config.Name))
		}
	}
	for _, home := range sets.List(homes) {
		var deployments appsv1.DeploymentList
		if err := c.List(ctx, &deployments, client.InNamespace(home)); err != nil {
			return found, err
		}
		found.managers = append(found.managers, slices.DeleteFunc(deployments.Items, func(d appsv1.Deployment) bool {
			return !strings.Contains(d.Name, "hnc-controller-manager")
		})...)
	}
	var err error
	found.quotas, err = listIfServed(ctx, c, hnc.GroupVersion.WithKind("HierarchicalResourceQuota"))
	return found, err
}

// obstacles returns what the user has to decide before HNC is replaced.
func (l leftovers) obstacles(skipUnsupported bool, progress io.Writer) error {
	var reasons []string
	if len(l.quotas) > 0 {
		var names []string
		for _, quota := range l.quotas {
			names = append(names, quota.Namespace+"/"+quota.Name)
		}
		reason := "HierarchicalResourceQuota is not supported, so nothing would enforce " + strings.Join(names, ", ")
		if skipUnsupported {
			fmt.Fprintln(progress, "warning:", reason)
		} else {
			reasons = append(reasons, reason+"; replace them with ResourceQuotas and delete them, or pass --skip-unsupported")
		}
	}
	for _, manager := range l.managers {
		if manager.Status.ReadyReplicas > 0 && *manager.Spec.Replicas > 0 {
			reasons = append(reasons, fmt.Sprintf("HNC is running, and only one controller may keep the trees; stop it with "+
				"`kubectl -n %s scale deployment %s --replicas=0`, or leave hierarchy out of --features", manager.Namespace, manager.Name))
		}
	}
	if len(reasons) > 0 {
		return errors.New("nothing was changed: " + strings.Join(reasons, ". Also, "))
	}
	return nil
}

// adoptSettings fills each setting that is empty from the flags of HNC's manager.
func adoptSettings(manager *appsv1.Deployment, settings *tree.Settings, progress io.Writer) error {
	var args []string
	for _, container := range manager.Spec.Template.Spec.Containers {
		args = slices.Concat(args, container.Command, container.Args)
	}
	adopted, err := settings.Adopt(args)
	if err != nil {
		return fmt.Errorf("read the flags of HNC's deployment/%s: %w", manager.Name, err)
	}
	if len(adopted) > 0 {
		fmt.Fprintf(progress, "Took these flags from HNC's deployment/%s. Once that is gone, give them to each `bylaw install`:\n  %s\n",
			manager.Name, strings.Join(adopted, " "))
	}
	return nil
}

// guardFirst puts the guards in force while HNC's webhooks still stand, so that no request meets neither.
func guardFirst(ctx context.Context, c client.Client, scope *tree.Scope, progress io.Writer) error {
	guards, err := guardObjects(func(*schema.Catalog) guard.Set { return guard.Tree(scope) })
	if err != nil {
		return err
	}
	for _, object := range guards {
		if err := apply(ctx, c, object, true, progress); err != nil {
			return fmt.Errorf("install %s: %w", describe(object), err)
		}
	}
	// Policies judge a request before validating webhooks do.
	var seen time.Time
	err = wait.PollUntilContextTimeout(ctx, pollInterval, time.Minute, true, func(ctx context.Context) (bool, error) {
		err := tryNamespace(ctx, c, map[string]string{hnc.LabelIncluded: "probe"})
		if seen.IsZero() && err != nil && strings.Contains(err.Error(), "tree-namespace/") {
			seen = time.Now()
		}
		// A server reloads its policies each second, and the other guards may have missed this reload.
		return !seen.IsZero() && time.Since(seen) > 1100*time.Millisecond, nil
	})
	if err != nil {
		return fmt.Errorf("wait until the guards are in force: %w", err)
	}
	return nil
}

// awaitNoWebhooks outlasts the moment for which an API server goes on calling deleted webhooks. With
// HNC stopped, they would refuse the namespace of the installation.
func awaitNoWebhooks(ctx context.Context, c client.Client) error {
	return wait.PollUntilContextTimeout(ctx, pollInterval, time.Minute, true, func(ctx context.Context) (bool, error) {
		err := tryNamespace(ctx, c, nil)
		return !apierrors.IsInternalError(err) || !strings.Contains(err.Error(), "."+hnc.Group), nil
	})
}

// tryNamespace asks admission about a new namespace, and makes none.
func tryNamespace(ctx context.Context, c client.Client, labels map[string]string) error {
	return c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bylaw-probe-", Labels: labels}}, client.DryRunAll)
}
