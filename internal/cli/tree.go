package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/app/report"
)

func newTreeCommand() *cobra.Command {
	format := report.TreeFormats[0]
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
	cluster := addKubeconfigFlags(cmd).withNamespace(cmd)
	choiceFlag(cmd, &format, "output", "o", "the format", report.TreeFormats...)
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "draw every tree, or fail")
	cmd.RunE = func(cmd *cobra.Command, tops []string) error {
		if *cluster.Namespace != "" {
			tops = append(tops, *cluster.Namespace)
		}
		c, err := cluster.client()
		if err != nil {
			return err
		}
		var home string
		if !*all {
			if home, err = cluster.namespace(); err != nil {
				return err
			}
		}
		outline, hidden, err := live.Trees(cmd.Context(), c, tops, home)
		if apierrors.IsForbidden(err) && len(tops) == 0 {
			return fmt.Errorf("%w; name a namespace of yours with -n", err)
		} else if err != nil {
			return treeError(err)
		}
		for _, what := range hidden {
			cmd.PrintErrln("warning: left out, since you may not read them:", report.Printable(what))
		}
		return report.Tree(cmd.OutOrStdout(), format, styleOf(cmd.OutOrStdout()), outline)
	}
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
