package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/app/image"
	"github.com/bylaw-dev/bylaw/internal/app/install"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

type installFlags struct {
	install.Options
	cluster      *kubeconfig
	push         string
	binaries     []string
	dryRun, wait bool
	timeout      time.Duration
}

func newInstallCommand() *cobra.Command {
	var f installFlags
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Set up or upgrade the controller, with its CRDs, roles and guards",
		Long: `Set up or upgrade the controller, with its CRDs, roles and guards.

The controller runs from an image in your own registry. --push builds that from this binary, and pins its digest.
It is safe to repeat. An installation keeps its image, features and settings, except those that a flag changes.`,
		Example: `  bylaw install --push registry.example.com/platform/bylaw --wait
  bylaw install --features enforce,audit     # without the rights that trees need
  bylaw install --image registry.example.com/platform/bylaw:v1.2.3 --dry-run > bylaw.yaml`,
		Args: noArguments,
		RunE: f.run,
	}
	f.cluster = addKubeconfigFlags(cmd)
	flags := cmd.Flags()
	f.AddFlags(flags)
	flags.StringVar(&f.Image, install.ImageFlag, "", "the controller's `image`; with none, no controller is deployed")
	flags.StringVar(&f.push, "push", "", "build the controller's image, push it to this `repository`, and use it")
	flags.StringArrayVar(&f.binaries, "binary", nil, "a `file` with bylaw for Linux, for --push to use instead of this program; repeat it for each architecture")
	flags.BoolVar(&f.SkipUnsupported, "skip-unsupported", false, "take over from HNC even if it has HierarchicalResourceQuotas, which then lapse")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the manifests, and contact no cluster; --push still pushes")
	flags.BoolVar(&f.wait, "wait", false, "wait until the controller has rolled out")
	flags.DurationVar(&f.timeout, "timeout", 5*time.Minute, "how long --wait waits")
	cmd.MarkFlagsMutuallyExclusive(install.ImageFlag, "push")
	return cmd
}

const howToRun = "Deploy one with `bylaw install --push REPOSITORY`, or run `bylaw controller` yourself."

func (f *installFlags) run(cmd *cobra.Command, _ []string) error {
	if f.dryRun {
		return f.print(cmd)
	}
	c, err := f.cluster.client()
	if err != nil {
		return err
	}
	if err := f.Keep(cmd.Context(), c, cmd.Flags().Changed); err != nil {
		return needsAdministrator(err)
	}
	if err := f.prepareImage(cmd); err != nil {
		return err
	}
	if f.wait && f.Image == "" {
		return errors.New("--wait has no controller to wait for; add --push REPOSITORY or --image")
	}
	if err := install.Install(cmd.Context(), c, f.Options, cmd.ErrOrStderr()); err != nil {
		return needsAdministrator(err)
	}
	if f.Image != "" && f.push == "" && !cmd.Flags().Changed(install.ImageFlag) {
		cmd.PrintErrf("The controller keeps the image %s. If that is not of this version, upgrade it with --push or --image.\n", report.Printable(f.Image))
	}
	if f.wait {
		cmd.PrintErrln("waiting for the controller")
		if err := install.AwaitController(cmd.Context(), c, f.timeout); err != nil {
			return err
		}
	}
	outcome := "bylaw is installed. Apply a bylaw, and `bylaw status` shows when it is enforced."
	if f.Image == "" {
		outcome = "bylaw is installed, but with no image, so no controller runs. " + howToRun
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome)
	return err
}

func (f *installFlags) print(cmd *cobra.Command) error {
	if err := f.prepareImage(cmd); err != nil {
		return err
	}
	objects, err := install.Manifests(f.Options)
	if err != nil {
		return err
	}
	if f.Image == "" {
		cmd.PrintErrln("With no image, these manifests hold no controller. " + howToRun)
	}
	return manifest.Write(cmd.OutOrStdout(), objects...)
}

// prepareImage checks the flags, and then pushes the image if they ask for that.
func (f *installFlags) prepareImage(cmd *cobra.Command) error {
	if f.push == "" && len(f.binaries) > 0 {
		return errors.New("--binary needs --push")
	}
	if err := f.Validate(); err != nil || f.push == "" {
		return err
	}
	if len(f.binaries) == 0 {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		f.binaries = []string{self}
	}
	pushed, err := image.Push(cmd.Context(), f.push, version(), f.binaries)
	if err != nil {
		return err
	}
	f.Image = pushed
	cmd.PrintErrln("pushed", pushed)
	return nil
}

func newUninstallCommand() *cobra.Command {
	var removal install.Removal
	var releaseTrees bool
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the controller and the policies that it wrote",
		Long: `Remove the controller, its roles, and the admission policies that it wrote.

The CRDs stay, and your bylaws, offers and trees in them, unless --purge is given.
No namespace is deleted but bylaw-system, and that only if it holds nothing of yours.`,
		Example: `  bylaw uninstall
  bylaw uninstall --keep-policies     # the API server goes on enforcing, with nothing else running
  bylaw uninstall --purge             # the CRDs too, and all objects of their kinds`,
		Args: noArguments,
	}
	cluster := addKubeconfigFlags(cmd)
	cmd.Flags().BoolVar(&removal.KeepPolicies, "keep-policies", false, "leave the admission policies of your bylaws in force")
	cmd.Flags().BoolVar(&removal.Purge, "purge", false, "delete bylaw's CRDs too, and so every object of those kinds")
	cmd.Flags().BoolVar(&releaseTrees, "release-trees", false, "only remove the finalizers and roles of trees, as the Helm chart does when it is uninstalled")
	cmd.MarkFlagsMutuallyExclusive("release-trees", "purge")
	cmd.RunE = cluster.withClient(func(c client.Client, _ []string) error {
		if releaseTrees {
			return install.ReleaseTrees(cmd.Context(), c, cmd.ErrOrStderr())
		}
		var listed strings.Builder
		if err := install.Uninstall(cmd.Context(), c, removal, io.MultiWriter(cmd.ErrOrStderr(), &listed)); err != nil {
			return needsAdministrator(err)
		}
		outcome := "bylaw is uninstalled. Its CRDs stay, with your objects, and so does the keeper, which judges nothing; --purge deletes them."
		if listed.Len() == 0 {
			outcome = "bylaw is not installed in this cluster, so nothing was deleted."
		} else if removal.Purge {
			outcome = "bylaw is uninstalled. If no other policy takes a ConfigMap as parameters, restart the API servers before one does."
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), outcome)
		return err
	})
	return cmd
}

// needsAdministrator explains a missing right, since the first that is missed says little of the rest.
func needsAdministrator(err error) error {
	if live.LacksRight(err) {
		return fmt.Errorf("%w; this takes the rights of a cluster administrator", err)
	}
	return err
}
