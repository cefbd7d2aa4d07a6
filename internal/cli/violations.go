package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/app/report"
)

type violationsFlags struct {
	live.Filter
	cluster kubeconfig
	output  string
}

func newViolationsCommand() *cobra.Command {
	f := &violationsFlags{output: "text"}
	cmd := &cobra.Command{
		Use:   "violations",
		Short: "List the objects in the cluster that break a bylaw",
		Long: `List the objects in the cluster that break a bylaw, from the controller's reports.

The exit status is 0 whatever the reports say. To judge the objects afresh, use bylaw check --cluster.`,
		Example: `  bylaw violations --severity high
  bylaw violations -n shop --owner deployment/web
  bylaw violations --bylaw image-tags -o html > violations.html`,
		Args: noArguments,
		RunE: f.run,
	}
	f.cluster = addKubeconfigFlags(cmd).withNamespace(cmd)
	cmd.Flags().Lookup("namespace").Usage = "list this namespace only"
	cmd.Flags().BoolP("all-namespaces", "A", false, "list every namespace, which is the default")
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
	cmd.Flags().StringArrayVar(&f.Bylaws, "bylaw", nil, "list only what breaks the bylaw of this `name`, or namespace/name; repeatable")
	cmd.Flags().StringVar(&f.Owner, "owner", "", "list only this `kind`, or kind/name, with what it owns")
	var severities []string
	for _, severity := range v1alpha1.Severities() {
		severities = append(severities, string(severity))
	}
	choiceFlag(cmd, (*string)(&f.Severity), "severity", "", "list only rules of at least this `severity`", severities...)
	choiceFlag(cmd, &f.output, "output", "o", "the `format`", report.Formats()...)
	return cmd
}

func (f *violationsFlags) run(cmd *cobra.Command, _ []string) error {
	config, _, err := f.cluster.reach()
	if err != nil {
		return err
	}
	cluster, err := live.Connect(config)
	if err != nil {
		return err
	}
	f.Namespace = *f.cluster.Namespace
	objects, notes, err := cluster.Violations(cmd.Context(), f.Filter)
	if apierrors.IsForbidden(err) && f.Namespace == "" {
		return fmt.Errorf("%w; name a namespace of yours with -n", err)
	} else if err != nil {
		return err
	}
	printDiagnostics(cmd, notes)
	out, err := report.New(cmd.OutOrStdout(), f.output, report.Options{Style: styleOf(cmd.OutOrStdout()), Version: version(), FromReports: true})
	if err != nil {
		return err
	}
	for _, object := range objects {
		out.Add(object)
	}
	_, err = out.Finish(notes)
	return err
}
