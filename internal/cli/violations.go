package cli

import (
	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/app/report"
)

func newViolationsCommand() *cobra.Command {
	var filter live.Filter
	cmd := &cobra.Command{
		Use:   "violations",
		Short: "List the objects in the cluster that break a bylaw",
		Long: `List the objects in the cluster that break a bylaw, from the controller's reports.

The exit status is 0 whatever the reports say. To judge the objects afresh, use bylaw check --cluster.`,
		Example: `  bylaw violations --severity high
  bylaw violations -n shop --owner deployment/web
  bylaw violations --bylaw image-tags -o html > violations.html`,
		Args: noArguments,
	}
	kubeconfig := addKubeconfigFlags(cmd)
	only := kubeconfig.addNamespaceFlag(cmd, "list this namespace only")
	cmd.Flags().BoolP("all-namespaces", "A", false, "list every namespace, which is the default")
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
	cmd.Flags().StringArrayVar(&filter.Bylaws, "bylaw", nil, "list only what breaks the bylaw of this `name`, or namespace/name; repeatable")
	cmd.Flags().StringVar(&filter.Owner, "owner", "", "list only this `kind`, or kind/name, with what it owns")
	choiceFlag(cmd, &filter.Severity, "severity", "", "list only rules of at least this `severity`", v1alpha1.Severities()...)
	format := outputFlag(cmd, report.Formats()...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := kubeconfig.connect()
		if err != nil {
			return err
		}
		filter.Namespace = *only
		objects, notes, err := cluster.Violations(cmd.Context(), filter)
		if err != nil {
			return suggestNamespace(err, *only != "")
		}
		printDiagnostics(cmd, notes)
		out, err := report.New(cmd.OutOrStdout(), *format, report.Options{Style: styleOf(cmd.OutOrStdout()), Version: version(), FromReports: true})
		if err != nil {
			return err
		}
		for _, object := range objects {
			out.Add(object)
		}
		_, err = out.Finish(notes)
		return err
	}
	return cmd
}
