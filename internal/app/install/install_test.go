package install_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bylaw-dev/bylaw/internal/app/install"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

const bylaw = `
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: protected}
spec:
  action: Enforce
  controlPlane: Judge
  match: {kinds: [Namespace, Deployment], operations: [DELETE]}
  rules: [{name: forever, require: "false"}]
`

const offer = `
apiVersion: bylaw.dev/v1alpha1
kind: PolicyOffer
metadata: {namespace: spare, name: named}
spec:
  policy:
    apiVersion: bylaw.dev/v1alpha1
    kind: Bylaw
    spec: {action: Warn, match: {kinds: [Service]}, rules: [{name: short, field: metadata.name, maxLength: 9}]}
`

// reported holds a bylaw that the namespace spare and an object in it break, and another engine's report.
const reported = `
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: owned}
spec:
  action: Audit
  match: {kinds: [Namespace, ServiceAccount], namespaces: [spare]}
  rules: [{name: owner, field: metadata.labels.owner, required: true}]
---
{apiVersion: openreports.io/v1alpha1, kind: Report, metadata: {namespace: spare, name: foreign}}
`

// lifecycle is one cluster that bylaw is installed on and removed from.
type lifecycle struct {
	*testcluster.Cluster
	t *testing.T
}

func (l lifecycle) kubectl(args ...string) []string {
	l.t.Helper()
	out, err := l.Kubectl(l.t, "", args...)
	testcluster.Must(l.t, err)
	return strings.Fields(out)
}

// install returns what the installation says it changed.
func (l lifecycle) install(flags ...string) string {
	l.t.Helper()
	var progress strings.Builder
	testcluster.Must(l.t, install.Install(l.t.Context(), l.Client, controllertest.Options(l.t, flags...), &progress))
	return progress.String()
}

func (l lifecycle) uninstall(removal install.Removal) string {
	l.t.Helper()
	var progress strings.Builder
	testcluster.Must(l.t, install.Uninstall(l.t.Context(), l.Client, removal, &progress))
	return progress.String()
}

func (l lifecycle) heldUpBy(cause string) {
	l.t.Helper()
	testcluster.Must(l.t, testcluster.Refusal(install.AwaitController(l.t.Context(), l.Client, time.Millisecond), "0 Pods available", cause))
}

func (l lifecycle) reports() []string {
	l.t.Helper()
	return l.kubectl("get", "reports,clusterreports", "-A", "-o", "name")
}

// left lists what is left of bylaw outside its namespace.
func (l lifecycle) left() []string {
	l.t.Helper()
	all := l.kubectl("get", "clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings", "-o", "name")
	return slices.DeleteFunc(all, func(name string) bool { return !strings.Contains(name, "bylaw") })
}

func (l lifecycle) controllerMay(args ...string) bool {
	_, err := l.Kubectl(l.t, "", append([]string{"auth", "can-i", "-A", "--as=system:serviceaccount:bylaw-system:bylaw"}, args...)...)
	return err == nil
}

func (l lifecycle) deleteNamespace() error {
	_, err := l.Kubectl(l.t, "", "delete", "namespace", "spare", "--dry-run=server")
	return err
}

func TestFromInstallingToPurging(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	l := lifecycle{c, t}
	c.Namespace(t, "spare", nil)
	l.uninstall(install.Removal{Purge: true}) // There is nothing to remove yet.

	t.Log("the printed manifests can be applied with kubectl, and installing adopts them")
	objects, err := install.Manifests(controllertest.Options(t))
	testcluster.Must(t, err)
	var printed strings.Builder
	testcluster.Must(t, manifest.Write(&printed, objects...))
	_, err = c.Kubectl(t, printed.String(), "apply", "--warnings-as-errors", "-f", "-")
	testcluster.Must(t, err)
	if changes := l.install(); strings.Contains(changes, "created") {
		t.Errorf("the manifests lack what installing makes:\n%s", changes)
	}

	t.Log("the controller's Pods are admitted, and with no kubelet never become available")
	l.kubectl("wait", "-n", "bylaw-system", "deployment/bylaw", "--for=jsonpath={.status.replicas}=2", "--timeout=2m")
	l.heldUpBy("describe pods")
	l.kubectl("patch", "-n", "bylaw-system", l.kubectl("get", "-n", "bylaw-system", "pods", "-o", "name")[0], "--subresource=status", "--patch",
		`{"status":{"containerStatuses":[{"name":"controller","image":"absent:v1","state":{"waiting":{"reason":"ImagePullBackOff"}}}]}}`)
	l.heldUpBy("the image absent:v1 cannot be pulled")
	l.kubectl("create", "-n", "bylaw-system", "quota", "no-pods", "--hard=pods=0")
	l.kubectl("wait", "-n", "bylaw-system", "quota/no-pods", "--for=jsonpath={.status.hard.pods}=0", "--timeout=2m")
	l.kubectl("delete", "-n", "bylaw-system", "pods", "--all")
	l.kubectl("wait", "-n", "bylaw-system", "deployment/bylaw", "--for=condition=ReplicaFailure", "--timeout=2m")
	l.heldUpBy("no-pods")
	l.kubectl("delete", "-n", "bylaw-system", "quota/no-pods")

	t.Log("a second installation changes nothing, even under a running controller")
	controller := controllertest.Start(t, c)
	c.Apply(t, bylaw)
	controllertest.AwaitEnforced(t, c, "protected")
	if changes := l.install(); changes != "" {
		t.Errorf("installing again changed:\n%s", changes)
	}

	t.Log("what is left out loses its rights, its guards and its reports")
	c.Apply(t, offer+"---"+reported)
	l.kubectl("wait", "-n", "spare", "offer/named", "--for=condition=Accepted", "--timeout=2m")
	testcluster.Eventually(t, func() error {
		if reports := l.reports(); len(reports) != 3 {
			return fmt.Errorf("the reports are %v", reports)
		}
		return nil
	})
	if !l.controllerMay("escalate", "roles") || !l.controllerMay("get", "secrets") {
		t.Error("with every feature, the controller lacks rights")
	}
	before := l.left()
	l.install("--features=enforce", "--secret-params=false")
	if l.controllerMay("escalate", "roles") || l.controllerMay("get", "secrets") || l.controllerMay("list", "pods") {
		t.Error("with enforce alone, the controller keeps the rights of other features")
	}
	if diff := cmp.Diff([]string{"report.openreports.io/foreign"}, l.reports()); diff != "" {
		t.Errorf("reports without audit (-want +got):\n%s", diff)
	}
	controller.Restart(t)
	c.Apply(t, strings.Replace(bylaw, "forever", "always", 1))
	controllertest.AwaitEnforced(t, c, "protected")
	isGuard := func(name string) bool { return strings.Contains(name, "/bylaw-guard-") }
	count := func(names []string) int { return len(names) - len(slices.DeleteFunc(slices.Clone(names), isGuard)) }
	if after := l.left(); count(after) == 0 || count(after) >= count(before) {
		t.Errorf("want fewer guards than the %d of every feature, got %v", count(before), after)
	}

	t.Log("uninstalling gets past a rule on its own objects unless that is to stay, and keeps the user's objects")
	testcluster.Must(t, testcluster.Refusal(install.Uninstall(t.Context(), c.Client, install.Removal{KeepPolicies: true}, io.Discard), "protected/always"))
	l.kubectl("create", "clusterrolebinding", "vendor", "--clusterrole=view", "--serviceaccount=bylaw-system:bylaw")
	if said := l.uninstall(install.Removal{}); strings.Count(said, "still gives rights") != 1 || !strings.Contains(said, "clusterrolebinding/vendor still") {
		t.Errorf("want a word on the binding vendor alone, got:\n%s", said)
	}
	want := []string{
		"validatingadmissionpolicy.admissionregistration.k8s.io/bylaw-keeper-configmap",
		"validatingadmissionpolicybinding.admissionregistration.k8s.io/bylaw-keeper-configmap",
	}
	if diff := cmp.Diff(want, l.left()); diff != "" {
		t.Errorf("left after uninstalling (-want +got):\n%s", diff)
	}
	if status := l.kubectl("get", "clusterbylaws,offers", "-A", "-o", "jsonpath={.items[*].status.conditions}"); len(status) > 0 {
		t.Errorf("a bylaw or an offer still says %s", status)
	}
	testcluster.Must(t, l.deleteNamespace())
	controller.Kill()
	l.kubectl("wait", "--for=delete", "namespace/bylaw-system", "--timeout=2m")

	t.Log("the next installation takes them up again, and can leave their policies behind")
	l.install("--features=enforce")
	controllertest.Start(t, c)
	c.Apply(t, strings.Replace(bylaw, "[DELETE]", "[DELETE], names: [spare]", 1))
	controllertest.AwaitEnforced(t, c, "protected")
	l.uninstall(install.Removal{KeepPolicies: true})
	c.WaitForPolicies(t)
	testcluster.Must(t, testcluster.Refusal(l.deleteNamespace(), "protected/forever"))

	t.Log("purging leaves nothing but other projects' CRDs")
	l.kubectl("annotate", "namespace", "spare", tree.MarkChildren+"=gone", "example.com/own=kept")
	l.uninstall(install.Removal{Purge: true})
	if left := l.left(); len(left) > 0 {
		t.Errorf("left after purging: %v", left)
	}
	l.kubectl("wait", "--for=delete", "crd/clusterbylaws.bylaw.dev", "crd/subnamespaceanchors.hnc.x-k8s.io", "--timeout=2m")
	if got := l.kubectl("get", "namespace", "spare", "-o", "jsonpath={.metadata.annotations}"); !slices.Equal(got, []string{`{"example.com/own":"kept"}`}) {
		t.Errorf("the annotations of a namespace are %s", got)
	}
}

func TestBadSettingsAreRefusedByTheirFlag(t *testing.T) {
	for flag, want := range map[string]string{
		"--features=enforce,trees": `no feature "trees"`,
		"--features=":              "--features is empty",
		"--features=attach":        "attach needs enforce",
		"--max-bylaws-per-tree=-1": "cannot be negative",
	} {
		_, err := install.Manifests(controllertest.Options(t, flag))
		if err := testcluster.Refusal(err, want); err != nil {
			t.Errorf("%s: %v", flag, err)
		}
	}
}

func TestTheControllerTakesTheSettingsThatItIsNotGivenFromTheInstallation(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{NoControllerManager: true})
	settings := install.DefaultSettings()
	given := func(flag string) bool { return flag == "max-bylaw-bytes-per-tree" }
	testcluster.Must(t, testcluster.Refusal(settings.Load(t.Context(), c.Client, given), "bylaw install"))

	lifecycle{c, t}.install("--features=hierarchy,enforce", "--max-bylaws-per-tree=3", "--max-bylaw-bytes-per-tree=4")
	settings.BytesPerTree = 5
	testcluster.Must(t, settings.Load(t.Context(), c.Client, given))
	if !slices.Equal(settings.Features, []string{"hierarchy", "enforce"}) || settings.BylawsPerTree != 3 || settings.BytesPerTree != 5 {
		t.Errorf("settings = %+v", settings)
	}
}
