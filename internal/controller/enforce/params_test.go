package enforce_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// parameters returns the ConfigMap `limits`.
func parameters(scope, data string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {namespace: NAMESPACE, name: limits, labels: {bylaw.dev/params: %s}}
data: %s
`, scope, data)
}

func limitFrom(delivery, expression string) string {
	return fmt.Sprintf(`params: {configMap: {namespace: NAMESPACE, name: limits, delivery: %s}}, rules: [{name: size, require: "size(object.data) <= %s"}]`,
		delivery, expression)
}

var byReference = limitFrom("Reference", "int(params.most)")

func TestCompiledParametersFollowTheirConfigMapAndOutliveIt(t *testing.T) {
	f := setUp(t)
	f.apply(f.bylaw("limit", limitFrom("Compiled", "params.size.most")))
	f.await("limit", accepted, "MissingParams", "NAMESPACE/limits", "bylaw.dev/params=cluster")

	// A ConfigMap that the namespace's admins may edit must not steer a ClusterBylaw.
	f.apply(parameters("namespace", `{size.yaml: "most: 2"}`))
	f.enforce("NAMESPACE/own", limitFrom("Compiled", "params.size.most"))
	f.await("limit", accepted, "MissingParams")
	f.remove("NAMESPACE/own")

	f.apply(parameters("cluster", `{size.yaml: "most: 3"}`))
	f.await("limit", enforced, "Proven")
	f.must(f.limitIs(3))

	f.apply(parameters("cluster", `{size.yaml: "most: [4"}`))
	f.await("limit", accepted, "Invalid", "size.yaml")
	f.await("limit", enforced, "LastGoodEnforced")
	f.Delete(t, f.text(parameters("cluster", "{}")))
	f.controller.Restart(t)
	f.await("limit", accepted, "MissingParams")
	f.enforce("neighbour", atMost(9))
	f.must(f.limitIs(3))

	f.apply(parameters("cluster", `{size.yaml: "most: 4"}`))
	f.await("limit", enforced, "Proven")
	f.must(f.limitIs(4))
}

// Reported as kubernetes 130887.
func TestReferencedParametersStayFreshWhenTheirBylawIsRemovedAndAddedAgain(t *testing.T) {
	f := setUp(t)
	f.apply(parameters("cluster", `{most: "2"}`))
	f.enforce("limit", byReference)
	f.must(f.limitIs(2))

	f.remove("limit")
	f.awaitGenerated(0)
	f.WaitForPolicies(t)
	f.apply(parameters("cluster", `{most: "5"}`))
	f.enforce("limit", byReference)
	f.must(f.submit(4))

	f.controller.Kill()
	f.apply(parameters("cluster", `{most: "3"}`))
	f.eventually(func() error { return f.limitIs(3) })
}

func TestFrozenParametersAreReportedUntilTheServerRestarts(t *testing.T) {
	f := setUp(t)
	f.enforce("neighbour", atMost(9)) // The controller has now removed what earlier tests left.
	f.controller.Kill()
	f.kubectl("delete", "validatingadmissionpolicybindings", "-l", "bylaw.dev/part=guards")
	f.WaitForPolicies(t)

	f.apply(parameters("cluster", `{most: "2"}`))
	f.apply(f.bylaw("limit", byReference))
	f.controller.Start(t)
	f.await("limit", enforced, "ParamsFrozen", "restart it")
	f.metric("bylaw_params_frozen", 1)
	f.await("neighbour", enforced, "Proven")

	f.APIServers[0].Restart(t)
	f.await("limit", enforced, "Proven")
	f.must(f.limitIs(2))
}

func TestASecretIsReadByTheAPIServerAndNeedsARightThatCanBeWithheld(t *testing.T) {
	f := setUp(t)
	f.apply(`
apiVersion: v1
kind: Secret
metadata: {namespace: NAMESPACE, name: limits, labels: {bylaw.dev/params: cluster}}
stringData: {a: "", b: ""}
`)
	controllertest.Install(t, f.Cluster, "--features=enforce", "--secret-params=false")
	account := f.AsServiceAccount(t, "bylaw-system", "bylaw")
	f.must(testcluster.Refusal(account.Client.Get(t.Context(), client.ObjectKey{Namespace: f.namespace, Name: "limits"}, &corev1.Secret{}), "forbidden"))
	f.apply(f.bylaw("limit", `params: {secret: {namespace: NAMESPACE, name: limits}}, rules: [{name: size, require: "size(object.data) <= size(params)"}]`))
	f.await("limit", enforced, "WriteFailed", `"get" permission`)

	controllertest.Install(t, f.Cluster, "--features=enforce")
	f.await("limit", enforced, "Proven")
	f.must(f.limitIs(2))
	f.must(testcluster.Refusal(account.Client.List(t.Context(), &corev1.SecretList{}), "forbidden"))
}

// Reported as kubernetes 129883.
func TestANamespaceThatHoldsItsOwnPolicyAndParametersCanBeDeleted(t *testing.T) {
	f := setUp(t)
	f.apply(parameters("cluster", `{class: fast}`) + `---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: NAMESPACE, name: own, labels: {bylaw.dev/params: namespace}}
data: {class: slow}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: NAMESPACE, name: data, finalizers: [example.com/backup]}
spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: claims}
spec:
  action: Enforce
  match: {kinds: [PersistentVolumeClaim], operations: ["*"], namespaces: [NAMESPACE]}
  params: {configMap: {namespace: NAMESPACE, name: limits, delivery: Reference}}
  rules: [{name: class, field: spec.storageClassName, require: self == params.class}]
---
apiVersion: bylaw.dev/v1alpha1
kind: Bylaw
metadata: {namespace: NAMESPACE, name: claims}
spec:
  action: Enforce
  existing: Deny
  match: {kinds: [PersistentVolumeClaim, ConfigMap], operations: ["*"]}
  params: {configMap: {name: own}}
  rules: [{name: frozen, require: "params.class == 'never'"}]
`)
	controllertest.AwaitEnforced(t, f.Cluster, "claims", f.text("NAMESPACE/claims"))

	f.kubectl("delete", "namespace", f.namespace, "--wait=false")
	f.await("claims", enforced, "LastGoodEnforced")
	f.eventually(func() error {
		_, err := f.Kubectl(t, "", "patch", "pvc", "data", "-n", f.namespace, "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
		return err
	})
	f.kubectl("wait", "--for=delete", "--timeout=2m", "namespace/"+f.namespace)
}

func TestWhenItsSecretIsGoneABylawSaysSoAndStillRefusesButLetsDeletionsEnd(t *testing.T) {
	f := setUp(t)
	const secret = "{apiVersion: v1, kind: Secret, metadata: {namespace: NAMESPACE, name: banned, labels: {bylaw.dev/params: cluster}}, stringData: {'2': x}}"
	f.apply(f.bylaw("limit", `params: {secret: {namespace: NAMESPACE, name: banned}}, rules: [{name: size, require: "object.data.all(key, !(key in params))"}]`))
	f.await("limit", accepted, "MissingParams", "no Secret NAMESPACE/banned")
	f.apply(secret)
	f.await("limit", enforced, "Proven")
	f.eventually(func() error { return f.limitIs(2) })
	held := f.sized(1)
	held.Name, held.Finalizers = "sized-held", []string{"example.com/hold"}
	f.must(f.Client.Create(t.Context(), held))

	f.Delete(t, f.text(secret))
	f.await("limit", enforced, "LastGoodEnforced", "the Secret NAMESPACE/banned is gone")
	f.must(testcluster.Refusal(f.submit(3), "secretIsGone"))
	f.kubectl("delete", "configmap", held.Name, "-n", f.namespace, "--wait=false")
	f.kubectl("patch", "configmap", held.Name, "-n", f.namespace, "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)

	f.apply(secret)
	f.await("limit", enforced, "Proven")
	f.eventually(func() error { return f.limitIs(2) })
}
