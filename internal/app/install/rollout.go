package install

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// AwaitController waits until the controller's Deployment has rolled out, or says what holds it up.
func AwaitController(ctx context.Context, c client.Client, timeout time.Duration) error {
	var deployment appsv1.Deployment
	key := client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: v1alpha1.ControllerName}
	err := wait.PollUntilContextTimeout(ctx, time.Second, timeout, true, func(context.Context) (bool, error) {
		if err := c.Get(ctx, key, &deployment); err != nil {
			return false, err
		}
		status, want := deployment.Status, *deployment.Spec.Replicas
		return status.ObservedGeneration >= deployment.Generation &&
			status.Replicas == want && status.UpdatedReplicas == want && status.AvailableReplicas == want, nil
	})
	if !wait.Interrupted(err) {
		return err
	}
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(key.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)); err != nil {
		return err
	}
	return fmt.Errorf("after %s the controller has not rolled out (%d Pods available): %s",
		timeout, deployment.Status.AvailableReplicas, whyNotReady(&deployment, pods.Items))
}

func whyNotReady(deployment *appsv1.Deployment, pods []corev1.Pod) string {
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure || condition.Reason == "ReplicaSetCreateError" {
			return condition.Message
		}
	}
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			switch waiting := container.State.Waiting; {
			case waiting == nil:
			case waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff":
				return fmt.Sprintf("the image %s cannot be pulled; name one that can with --image", container.Image)
			case waiting.Reason == "CrashLoopBackOff":
				return fmt.Sprintf("it keeps stopping; see kubectl -n %s logs --previous %s", pod.Namespace, pod.Name)
			}
		}
	}
	return fmt.Sprintf("see kubectl -n %s describe pods", deployment.Namespace)
}
