package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/internal/app/migrate"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
)

func newMigrateCommand() *cobra.Command {
	var options migrate.Options
	cmd := &cobra.Command{
		Use:   "migrate --out FOLDER",
		Short: "Convert a cluster's Kyverno or Gatekeeper policies, and say whether the engine can be switched off",
		Long: `Convert a cluster's Kyverno or Gatekeeper policies, and say whether the engine can be switched off.

It reads the policies, their exceptions and the engine's settings, and writes a file for each policy.
It then judges the live objects, compares the verdicts with the engine's own reports, and prints the
steps of the cut-over with the way back. It changes nothing in the cluster.

The exit status is 0 if it is safe to switch off, and 1 if it is not.`,
		Example: `  bylaw migrate --out bylaws
  bylaw migrate --out bylaws --force -o json | jq .differences`,
		Args: noArguments,
	}
	kubeconfig := addKubeconfigFlags(cmd)
	cmd.Flags().StringVar(&options.Folder, "out", "", "the `folder` for the bylaws")
	force := cmd.Flags().Bool("force", false, "replace files that have another content")
	exceptionNamespaceFlag(cmd, &options.ExceptionNamespace)
	format := outputFlag(cmd, "text", "json")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := kubeconfig.connect()
		if err != nil {
			return err
		}
		options.Version, options.Now = kubeconfig.version, time.Now()
		plan, err := migrate.Run(cmd.Context(), cluster, options)
		if err != nil {
			return err
		}
		if err := frontend.WriteFiles(options.Folder, plan.Files, *force); err != nil {
			return err
		}
		return printPlan(cmd, plan, options.Folder, *format)
	}
	return cmd
}

func printPlan(cmd *cobra.Command, plan *migrate.Plan, folder, format string) (err error) {
	if format == "json" {
		err = printJSON(cmd, plan)
	} else {
		// The plan itself names what is unsupported.
		printDiagnostics(cmd, slices.DeleteFunc(slices.Clone(plan.Diagnostics), func(d diag.Diagnostic) bool { return d.Severity == diag.Unsupported }))
		_, err = fmt.Fprint(cmd.OutOrStdout(), plan.Text(folder))
	}
	if err == nil && !plan.Safe {
		return errRefused
	}
	return err
}
