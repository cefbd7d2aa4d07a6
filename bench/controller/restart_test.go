package controller

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// Each policy limits the labels of one kind.
const (
	parameterised = `
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: %[1]s}
spec:
  action: Enforce
  match: {kinds: [%[3]s]}
  params: {configMap: {namespace: default, name: limits, delivery: %[2]s}}
  rules: [{name: labels, require: "size(object.metadata.?labels.orValue({})) <= int(params.most)"}]
`
	// This is how Gatekeeper's generated policies take their parameters.
	crdParams = `
apiVersion: group-0.example.com/v1
kind: Thing
metadata: {name: limits}
most: 1
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: crd}
spec:
  paramKind: {apiVersion: group-0.example.com/v1, kind: Thing}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [limitranges], operations: [CREATE]}]
  validations: [{expression: "size(object.metadata.?labels.orValue({})) <= params.most", message: too many labels}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: crd}
spec: {policyName: crd, validationActions: [Deny], paramRef: {name: limits, parameterNotFoundAction: Deny}}
`
	thingCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.group-%[1]d.example.com}
spec:
  group: group-%[1]d.example.com
  scope: Cluster
  names: {kind: Thing, plural: things}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {most: {type: integer}}}}}]
`
)

// BenchmarkRestart restarts an API server that has many CRDs, with the controller dead, and times the
// first good write that it admits: under no policy, under each kind of parameterised bylaw, and under a
// policy whose paramKind is a CRD.
func BenchmarkRestart(b *testing.B) {
	c := installed(b, "--features=enforce")
	c.Apply(b, fmt.Sprintf(thingCRD, 0)+"---"+crdParams)
	c.Apply(b, `{apiVersion: v1, kind: ConfigMap, metadata: {name: limits, labels: {bylaw.dev/params: cluster}}, data: {most: "1"}}`)
	c.Apply(b, fmt.Sprintf(parameterised, "compiled", "Compiled", "ConfigMap")+"---"+fmt.Sprintf(parameterised, "reference", "Reference", "ServiceAccount"))
	controller := controllertest.Start(b, c)
	controllertest.AwaitEnforced(b, c, "compiled", "reference")
	controller.Kill()

	metadata := metav1.ObjectMeta{Namespace: "default", Name: "probe"}
	probes := map[string]client.Object{
		"no-policy": &corev1.Secret{ObjectMeta: metadata},
		"compiled":  &corev1.ConfigMap{ObjectMeta: metadata},
		"reference": &corev1.ServiceAccount{ObjectMeta: metadata},
		"crd":       &corev1.LimitRange{ObjectMeta: metadata},
	}
	createMany(b, c, *crds, func(i int) string { return fmt.Sprintf(thingCRD, i) })

	c.APIServers[0].Kill()
	start := time.Now()
	c.APIServers[0].Launch(b)
	var group errgroup.Group
	var reporting sync.Mutex
	for name, probe := range probes {
		group.Go(func() error {
			err := wait.PollUntilContextTimeout(b.Context(), 100*time.Millisecond, testcluster.Patience, true, func(ctx context.Context) (bool, error) {
				return c.Client.Create(ctx, probe.DeepCopyObject().(client.Object), client.DryRunAll) == nil, nil
			})
			reporting.Lock()
			defer reporting.Unlock()
			b.ReportMetric(time.Since(start).Seconds(), name+"-s")
			return err
		})
	}
	testcluster.Must(b, group.Wait())
	b.ReportMetric(0, "ns/op")

	// The writes must have passed the policies, and not slipped by them.
	delete(probes, "no-policy")
	for _, probe := range probes {
		probe.SetLabels(map[string]string{"one": "", "two": ""})
		_, err := c.DryRun(b, probe)
		testcluster.Must(b, testcluster.Refusal(err, "labels"))
	}
}
