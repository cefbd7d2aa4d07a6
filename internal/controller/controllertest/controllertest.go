// Package controllertest installs bylaw on a test cluster, and runs its controller there as a
// process of its own, with only the rights of its ServiceAccount.
//
// The process is the test binary, so a package that uses this one needs a TestMain that calls Main.
package controllertest

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/spf13/pflag"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/install"
	"github.com/bylaw-dev/bylaw/internal/controller"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// kubeconfigVariable makes the test binary a controller, and says where its cluster is.
const kubeconfigVariable = "BYLAW_TEST_CONTROLLER"

// Main stands in for testcluster.Main.
func Main(m *testing.M) {
	kubeconfig := os.Getenv(kubeconfigVariable)
	if kubeconfig == "" {
		// Scenarios mostly wait, for proofs and for namespaces to go, so more run at once than there are cores.
		utilruntime.Must(flag.Set("test.parallel", "4"))
		testcluster.Main(m)
		return
	}
	if err := runController(kubeconfig); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	os.Exit(0)
}

func runController(kubeconfig string) error {
	var options controller.Options
	flags := pflag.NewFlagSet("controller", pflag.ContinueOnError)
	options.AddFlags(flags)
	if err := flags.Parse(os.Args[1:]); err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return controller.Run(ctx, config, options, os.Stderr)
}

// Install does what `bylaw install` does with the flags, such as --features=enforce, and waits
// until the guards are in force.
func Install(t testing.TB, c *testcluster.Cluster, flags ...string) {
	t.Helper()
	testcluster.Must(t, install.Install(t.Context(), c.Client, Options(t, flags...), io.Discard))
	c.WaitForPolicies(t)
}

// Options returns what `bylaw install` makes of the flags.
func Options(t testing.TB, flags ...string) install.Options {
	t.Helper()
	options := install.Options{Image: "registry.example.com/bylaw:test"}
	set := pflag.NewFlagSet("install", pflag.ContinueOnError)
	options.AddFlags(set)
	testcluster.Must(t, set.Parse(flags))
	return options
}

// Start runs the controller with the installation's settings and the flags, until the test ends.
// It does not wait for the controller to act. A test that fails shows the end of its log.
//
// There is no leader election unless the flags ask for it, so a controller that is killed and
// started again takes over at once.
func Start(t testing.TB, c *testcluster.Cluster, flags ...string) *testcluster.Process {
	t.Helper()
	self, err := os.Executable()
	testcluster.Must(t, err)
	account := c.AsServiceAccount(t, v1alpha1.SystemNamespace, v1alpha1.ControllerName)
	process := &testcluster.Process{
		Path: self,
		Args: append([]string{"--leader-elect=false", "--log-format=text", "-v=1"}, flags...),
		Env:  []string{kubeconfigVariable + "=" + account.Kubeconfig},
		Log:  filepath.Join(t.TempDir(), "controller.log"),
	}
	process.Start(t)
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("the end of the controller's log:\n%s", process.Tail())
		}
	})
	return process
}

// Revoke takes a verb out of the rules for a resource in one of the controller's ClusterRoles, until
// restore is called or the test ends.
func Revoke(t testing.TB, c *testcluster.Cluster, role string, right authorizationv1.ResourceAttributes) (restore func()) {
	t.Helper()
	granted := &rbacv1.ClusterRole{}
	testcluster.Must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: role}, granted))
	granted.ResourceVersion = ""
	reduced := granted.DeepCopy()
	for i, rule := range reduced.Rules {
		if slices.Contains(rule.Resources, right.Resource) {
			reduced.Rules[i].Verbs = slices.DeleteFunc(rule.Verbs, func(verb string) bool { return verb == right.Verb })
		}
	}
	testcluster.Must(t, c.Client.Update(t.Context(), reduced))
	restore = sync.OnceFunc(func() { testcluster.Must(t, c.Client.Update(context.Background(), granted)) })
	t.Cleanup(restore)
	c.AsServiceAccount(t, v1alpha1.SystemNamespace, v1alpha1.ControllerName).AwaitRight(t, right, false)
	return restore
}
