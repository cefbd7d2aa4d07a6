package controllertest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// AwaitEnforced waits until the current generation of each bylaw is proven. A key is NAME for a
// ClusterBylaw and NAMESPACE/NAME for a Bylaw.
func AwaitEnforced(t testing.TB, c *testcluster.Cluster, keys ...string) {
	t.Helper()
	for _, key := range keys {
		Await(t, c, key, v1alpha1.ConditionEnforced, "Proven")
	}
}

// Await waits until a condition of a bylaw has the reason for the current generation, and returns it.
func Await(t testing.TB, c *testcluster.Cluster, key, condition, reason string) (found metav1.Condition) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		bylaw := Bylaw(key)
		if err := c.Client.Get(t.Context(), client.ObjectKeyFromObject(bylaw), bylaw); err != nil {
			return err
		}
		conditions := enforce.StatusOf(bylaw).Conditions
		got := meta.FindStatusCondition(conditions, condition)
		if got == nil || got.Reason != reason || got.ObservedGeneration != bylaw.GetGeneration() {
			return fmt.Errorf("%s, generation %d: want %s with the reason %s, got %+v", key, bylaw.GetGeneration(), condition, reason, conditions)
		}
		found = *got
		return nil
	})
	return found
}

// Bylaw returns an empty bylaw with the kind and name that a key stands for.
func Bylaw(key string) *unstructured.Unstructured {
	bylaw := &unstructured.Unstructured{}
	bylaw.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ClusterBylaw"))
	bylaw.SetName(key)
	if namespace, name, ok := strings.Cut(key, "/"); ok {
		bylaw.SetKind("Bylaw")
		bylaw.SetNamespace(namespace)
		bylaw.SetName(name)
	}
	return bylaw
}

// Metric waits until the controller on an address reports a sample with at least that value, and returns the value.
func Metric(t testing.TB, address, sample string, atLeast float64) (value float64) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		page, err := testcluster.Get("http://" + address + "/metrics")
		if err != nil {
			return err
		}
		found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(sample) + ` (\S+)$`).FindStringSubmatch(page)
		if found == nil {
			return fmt.Errorf("there is no sample %s", sample)
		}
		if value, err = strconv.ParseFloat(found[1], 64); err == nil && value < atLeast {
			err = fmt.Errorf("%s = %v; want at least %v", sample, value, atLeast)
		}
		return err
	})
	return value
}
