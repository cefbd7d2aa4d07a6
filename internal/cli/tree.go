package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/app/report"
)

func newTreeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tree [NAMESPACE...]",
		Short: "Draw the namespace trees; open, create, move and delete namespaces",
		Long: `Draw the namespace trees, with the conditions and the bylaws at each level.

Without a namespace it draws every tree, or, for a user who may not list them all, the subtree
of the kubeconfig's namespace.`,
		Example: `  bylaw tree
  bylaw tree team-a -o mermaid
  bylaw tree create preview -n team-a`,
		Args: cobra.ArbitraryArgs,
	}
	cluster := addKubeconfigFlags(cmd)
	given := cluster.addNamespaceFlag(cmd, contextNamespace)
	format := outputFlag(cmd, report.TreeFormats...)
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "draw every tree, or fail")
	cmd.RunE = cluster.withClient(func(c client.Client, tops []string) error {
		if *given != "" {
			tops = append(tops, *given)
		}
		home := cluster.namespace
		if *all {
			home = ""
		}
		outline, hidden, err := live.Trees(cmd.Context(), c, tops, home)
		if err != nil {
			return treeError(suggestNamespace(err, len(tops) > 0))
		}
		for _, what := range hidden {
			cmd.PrintErrln("warning: left out, since you may not read them:", report.Printable(what))
		}
		return report.Tree(cmd.OutOrStdout(), *format, styleOf(cmd.OutOrStdout()), outline)
	})
	cmd.AddCommand(newTreeOpenCommand(), newTreeCreateCommand(), newTreeMoveCommand(), newTreeDeleteCommand())
	return cmd
}

// treeError explains the error of a cluster without the tree's kinds.
func treeError(err error) error {
	if meta.IsNoMatchError(err) {
		return errors.New("this cluster has no namespace trees; `bylaw install` adds them")
	}
	return err
}
