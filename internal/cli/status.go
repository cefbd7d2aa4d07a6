package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
)

func newStatusCommand() *cobra.Command {
	format := "text"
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
	cluster := addKubeconfigFlags(cmd).withNamespace(cmd)
	cmd.Flags().Lookup("namespace").Usage = "show the Bylaws of this namespace only"
	choiceFlag(cmd, &format, "output", "o", "the format", "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := cluster.client()
		if err != nil {
			return err
		}
		home, err := cluster.namespace()
		if err != nil {
			return err
		}
		status, notes, err := enforce.Survey(cmd.Context(), c, *cluster.Namespace, home)
		if apierrors.IsForbidden(err) && *cluster.Namespace == "" {
			return fmt.Errorf("%w; name a namespace of yours with -n", err)
		} else if err != nil {
			return err
		}
		for _, note := range notes {
			cmd.PrintErrln(report.Printable(note))
		}
		if format == "json" {
			return printJSON(cmd, status)
		}
		return report.Enforcement(cmd.OutOrStdout(), styleOf(cmd.OutOrStdout()), status)
	}
	return cmd
}
