package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// untilReloaded outlasts the time for which API servers go on applying deleted policies.
var untilReloaded = wait.Backoff{Steps: 20, Duration: time.Second}

// refusingBinding returns the name of the binding that refused a request, if one did.
func refusingBinding(err error) string {
	if found := regexp.MustCompile(`with binding '([^']+)' denied request`).FindStringSubmatch(err.Error()); found != nil {
		return found[1]
	}
	return ""
}

func refusedByPolicy(err error) bool { return refusingBinding(err) != "" }

// removeDespiteBylaws removes the controller's own objects, even if a bylaw forbids that. It then takes the
// way out of a lock-out: it pauses the controller, and deletes the binding that refused.
func removeDespiteBylaws(ctx context.Context, c client.Client, objects []client.Object, removal Removal, progress io.Writer) error {
	deleted := map[string]bool{}
	err := retry.OnError(untilReloaded, func(err error) bool { return deleted[refusingBinding(err)] }, func() error {
		refusal := remove(ctx, c, objects, progress)
		if refusal == nil || removal.KeepPolicies || !refusedByPolicy(refusal) {
			return refusal
		}
		binding := named(admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicyBinding"), refusingBinding(refusal))
		if err := c.Get(ctx, client.ObjectKeyFromObject(binding), binding); err != nil || binding.GetLabels()[v1alpha1.LabelPart] == "" {
			return errors.Join(refusal, client.IgnoreNotFound(err))
		}
		deleted[binding.GetName()] = true
		return errors.Join(refusal, setPaused(ctx, c, `"true"`), remove(ctx, c, []client.Object{binding}, progress))
	})
	if err != nil && len(deleted) > 0 {
		// The controller may still be there, and then has to restore what was deleted.
		return errors.Join(err, setPaused(ctx, c, "null"))
	}
	return err
}

// setPaused gives the sentinel's annotation a value, in JSON.
func setPaused(ctx context.Context, c client.Client, value string) error {
	sentinel := named(admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"), v1alpha1.SentinelName)
	return mergePatch(ctx, c, sentinel, fmt.Sprintf(`{"metadata":{"annotations":{%q:%s}}}`, v1alpha1.AnnotationPaused, value))
}
