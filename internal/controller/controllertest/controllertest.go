// Package controllertest installs bylaw on a test cluster, and runs its controller there as a
// process of its own, with only the rights of its ServiceAccount.
//
// The process is the test binary, so a package that uses this one needs a TestMain that calls Main.
package controllertest

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller"
	"github.com/bylaw-dev/bylaw/internal/install"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// kubeconfigVariable makes the test binary a controller, and says where its cluster is.
const kubeconfigVariable = "BYLAW_TEST_CONTROLLER"

// Main stands in for testcluster.Main.
func Main(m *testing.M) {
	kubeconfig := os.Getenv(kubeconfigVariable)
	if kubeconfig == "" {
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
	options := install.Options{Image: install.Repository}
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
