package hierarchy_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// plugin runs a command of `kubectl hns`, and returns what it printed.
type plugin func(command string) (string, error)

// The steps are those of HNC's quickstart. They are always sent as the plugin sends them, and by the
// plugin itself too where it is installed.
func TestHNCsOwnPluginWorks(t *testing.T) {
	w := start(t)
	quickstart(w, "sent", w.sendAsPlugin)
	if program, err := exec.LookPath("kubectl-hns"); err == nil {
		hns := func(command string) (string, error) {
			run := exec.CommandContext(t.Context(), program, strings.Fields(command)...)
			run.Env = append(os.Environ(), "KUBECONFIG="+w.Kubeconfig, "HOME="+t.TempDir())
			output, err := run.CombinedOutput()
			if err != nil {
				err = fmt.Errorf("kubectl hns %s: %w: %s", command, err, output)
			}
			return string(output), err
		}
		quickstart(w, "real", hns)
		for command, wanted := range map[string]string{"describe real-org": "Children:\n  - real-a", "tree real-org": "real-org\n└── real-a"} {
			w.eventually(func() error {
				if output, err := hns(command); err != nil || !strings.Contains(output, wanted) {
					return fmt.Errorf("kubectl hns %s: no %q in %q (%w)", command, wanted, output, err)
				}
				return nil
			})
		}
	}
}

// sendAsPlugin makes the requests of those commands that write. The plugin reads a whole object, and
// then replaces it or creates it.
func (w world) sendAsPlugin(command string) (string, error) {
	words := strings.Fields(command)
	name, last := words[1], words[len(words)-1]
	edit := func(change func(*hnc.HierarchyConfigurationSpec)) error {
		if err := w.get(namespace(name)); err != nil {
			return err
		}
		hierarchy := hierarchyOf(name)
		err := w.get(hierarchy)
		if change(&hierarchy.Spec); apierrors.IsNotFound(err) {
			return w.create(hierarchy)
		}
		return w.Client.Update(w.Context(), hierarchy)
	}
	switch words[0] {
	case "set":
		return "", edit(func(spec *hnc.HierarchyConfigurationSpec) { spec.Parent = strings.TrimPrefix(last, "--root") })
	case "create":
		return "", w.create(anchor(last, name))
	case "delete":
		if slices.Contains(words, "--allowCascadingDeletion") {
			if err := edit(func(spec *hnc.HierarchyConfigurationSpec) { spec.AllowCascadingDeletion = true }); err != nil {
				return "", err
			}
		}
		return "", w.delete(anchor(last, name))
	}
	configuration := configuration()
	if err := w.get(configuration); err != nil {
		return "", err
	}
	if configuration.Spec.Resources = nil; name == "set-resource" {
		configuration.Spec.Resources = []hnc.ResourceSpec{{Resource: words[2], Mode: hnc.ModePropagate}}
	}
	return "", w.Client.Update(w.Context(), configuration)
}

func quickstart(w world, prefix string, hns plugin) {
	org, a, b, service, dev := prefix+"-org", prefix+"-a", prefix+"-b", prefix+"-service", prefix+"-dev"
	do := func(words ...string) (err error) {
		// The plugin gives up if the controller writes between its read and its write.
		w.eventually(func() error {
			if _, err = hns(strings.Join(words, " ")); strings.Contains(fmt.Sprint(err), "the object has been modified") ||
				strings.Contains(fmt.Sprint(err), `"hierarchy" already exists`) {
				return err
			}
			return nil
		})
		return err
	}
	w.grow(org, a, service)
	w.must(w.create(role(a, "sre")))
	w.must(do("set", a, "--parent", org))
	w.must(do("set", service, "--parent", a))
	w.comesToRefuse(namespace(org), a)
	w.awaitCopy(role(service, "sre"), a)
	w.comesTo(func() error { return w.patch(hierarchyOf(org), `{"spec": {"parent": "`+a+`"}}`, client.DryRunAll) }, "its own ancestor")
	w.refused(do("set", org, "--parent", a), "its own ancestor")

	w.must(do("create", b, "-n", org))
	w.awaitAnchor(org, b, hnc.AnchorOk)
	w.must(do("set", service, "--parent", b))
	w.awaitGone(role(service, "sre"))
	w.refused(do("set", b, "--root"), "never move")

	w.must(w.create(secret(b, "my-creds")))
	w.must(do("config set-resource secrets --mode Propagate --force"))
	w.awaitCopy(secret(service, "my-creds"), b)
	w.must(do("set", service, "--root"))
	w.awaitGone(secret(service, "my-creds"))
	w.must(do("config delete-type --resource secrets"))

	w.must(do("create", dev, "-n", b))
	w.awaitAnchor(b, dev, hnc.AnchorOk)
	w.must(do("create", dev, "-n", a))
	w.awaitAnchor(a, dev, hnc.AnchorConflict)
	w.must(do("delete", dev, "-n", a))

	// The guard needs nothing more from the controller. All that it can still be behind is the
	// API server's own cache, which no test can wait out but by asking again.
	await(w, anchor(org, b), "a guard that reads the cascade", func(a *hnc.SubnamespaceAnchor) bool { return a.Status.AwaitsCascade })
	w.controller.Kill()
	w.refused(do("delete", b, "-n", org), "it has subnamespaces ("+dev+")")
	w.refused(w.Client.DeleteAllOf(w.Context(), anchor("", ""), client.InNamespace(org), client.DryRunAll), "it has subnamespaces")
	tries := 0
	w.eventually(func() error { tries++; return do("delete", b, "--allowCascadingDeletion", "-n", org) })
	w.Logf("%s: the cascading deletion took %d tries", prefix, tries)
	w.controller.Start(w)
	w.awaitGone(namespace(dev), namespace(b), &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: namespace(tree.CascadeGuard + "-of-" + b).ObjectMeta})
}
