package cli

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/internal/app/install"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

func newInstallCommand() *cobra.Command {
	var (
		options      install.Options
		dryRun, wait bool
		timeout      time.Duration
	)
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Set up or upgrade the controller, with its CRDs, roles and guards",
		Long: `Set up or upgrade the controller, with its CRDs, roles and guards.

It is safe to repeat. Each run applies the flags that it is given, and the defaults of the others.`,
		Example: `  bylaw install --wait
  bylaw install --features enforce,audit     # without the rights that trees need
  bylaw install --dry-run > bylaw.yaml       # for review, or for GitOps`,
		Args: noArguments,
	}
	cluster := addKubeconfigFlags(cmd)
	options.AddFlags(cmd.Flags())
	cmd.Flags().StringVar(&options.Image, "image", defaultImage(version()), "the controller's image")
	cmd.Flags().BoolVar(&options.SkipUnsupported, "skip-unsupported", false, "take over from HNC even if it has HierarchicalResourceQuotas, which then lapse")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the manifests, and contact no cluster")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until the controller has rolled out")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "how long --wait waits")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		objects, err := install.Manifests(options)
		if err != nil {
			return err
		}
		if dryRun {
			return manifest.Write(cmd.OutOrStdout(), objects...)
		}
		c, err := cluster.client()
		if err != nil {
			return err
		}
		if err := install.Install(cmd.Context(), c, options, cmd.ErrOrStderr()); err != nil {
			return needsAdministrator(err)
		}
		if wait {
			fmt.Fprintln(cmd.ErrOrStderr(), "waiting for the controller")
			if err := install.AwaitController(cmd.Context(), c, timeout); err != nil {
				return err
			}
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "bylaw is installed. Apply a bylaw, and `bylaw status` shows when it is enforced.")
		return err
	}
	return cmd
}

// defaultImage returns the image of a release. A build between releases has none of its own.
func defaultImage(version string) string {
	// The Go tool ends the version of such a build with a time and a commit, or with +dirty.
	if !strings.HasPrefix(version, "v") || regexp.MustCompile(`\d{14}-[0-9a-f]{12}$|\+`).MatchString(version) {
		version = "latest"
	}
	return install.Repository + ":" + version
}

func newUninstallCommand() *cobra.Command {
	var removal install.Removal
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the controller and the policies that it wrote",
		Long: `Remove the controller, its roles, and the admission policies that it wrote.

The CRDs stay, and your bylaws, offers and trees in them, unless --purge is given.
No namespace but bylaw-system is ever deleted.`,
		Example: `  bylaw uninstall
  bylaw uninstall --keep-policies     # the API server goes on enforcing, with nothing else running
  bylaw uninstall --purge             # the CRDs too, and all objects of their kinds`,
		Args: noArguments,
	}
	cluster := addKubeconfigFlags(cmd)
	cmd.Flags().BoolVar(&removal.KeepPolicies, "keep-policies", false, "leave the admission policies of your bylaws in force")
	cmd.Flags().BoolVar(&removal.Purge, "purge", false, "delete bylaw's CRDs too, and so every object of those kinds")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := cluster.client()
		if err != nil {
			return err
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
		_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome)
		return err
	}
	return cmd
}

// needsAdministrator explains a missing right, since the first that is missed says little of the rest.
func needsAdministrator(err error) error {
	if live.LacksRight(err) {
		return fmt.Errorf("%w; this takes the rights of a cluster administrator", err)
	}
	return err
}
