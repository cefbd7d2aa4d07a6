package cli

import (
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show which bylaws are proven to be enforced, and why the others are not",
		Long: `Show which bylaws are proven to be enforced, and why the others are not.

It lists the ClusterBylaws and the Bylaws of every namespace, as far as you may read them.
To wait for one in a script, use kubectl wait --for=condition=Enforced.`,
		Example: `  bylaw status
  bylaw status -n shop -o json`,
		Args: noArguments,
	}
	cluster := addKubeconfigFlags(cmd)
	only := cluster.addNamespaceFlag(cmd, "show the Bylaws of this namespace only")
	format := outputFlag(cmd, "text", "json")
	cmd.RunE = cluster.withClient(func(c client.Client, _ []string) error {
		status, notes, err := enforce.Survey(cmd.Context(), c, *only, cluster.namespace)
		if err != nil {
			return suggestNamespace(err, *only != "")
		}
		for _, note := range notes {
			cmd.PrintErrln(report.Printable(note))
		}
		if *format == "json" {
			return printJSON(cmd, status)
		}
		return report.Enforcement(cmd.OutOrStdout(), styleOf(cmd.OutOrStdout()), status)
	})
	return cmd
}
