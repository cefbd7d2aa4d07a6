package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/app/report"
)

func newExceptionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exception",
		Short: "Ask for an exception to a bylaw, approve one, or list them",
		Long: `Ask for an exception to a bylaw, approve one, or list them.

A BylawException reaches only its own namespace. It has no effect until someone who may update
the bylaw approves it, and an edit voids the approval.`,
		Example: `  bylaw exception request legacy -n shop --bylaw images --expires 720h --reason "moves in March"
  bylaw exception approve legacy -n shop`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newExceptionRequestCommand(), newExceptionApproveCommand(), newExceptionListCommand())
	return cmd
}

// onExceptions gives a command the flags for a cluster, and runs it with a client and the namespace.
func onExceptions(cmd *cobra.Command, run func(exceptions *live.Exceptions, key client.ObjectKey) error) *cobra.Command {
	cluster := addKubeconfigFlags(cmd)
	cluster.addNamespaceFlag(cmd, contextNamespace)
	cmd.RunE = cluster.withClient(func(c client.Client, args []string) error {
		return printRefusal(cmd, run(&live.Exceptions{Client: c}, client.ObjectKey{Namespace: cluster.namespace, Name: strings.Join(args, "")}))
	})
	return cmd
}

func newExceptionRequestCommand() *cobra.Command {
	var spec v1alpha1.BylawExceptionSpec
	var match v1alpha1.Match
	cmd := &cobra.Command{
		Use:     "request NAME --bylaw BYLAW --reason TEXT",
		Short:   "Ask for an exception in a namespace",
		Example: `  bylaw exception request legacy -n shop --bylaw images --rule registry -l app=legacy --expires 720h --reason "moves in March"`,
		Args:    takes(1, 1, "a name for the request"),
	}
	flags := cmd.Flags()
	flags.StringVar(&spec.Bylaw, "bylaw", "", "the `name` of a ClusterBylaw, or NAMESPACE/NAME of a Bylaw")
	flags.StringSliceVar(&spec.Rules, "rule", nil, "a `rule` to lift; repeatable (default: all)")
	flags.StringVar(&spec.Reason, "reason", "", "the `text` that tells the approver why")
	flags.StringSliceVar(&match.Kinds, "kind", nil, "only objects of this `kind`; repeatable")
	flags.StringSliceVar(&match.Names, "name", nil, "only objects whose name fits this `glob`; repeatable")
	flags.FuncP("selector", "l", "only objects with these `labels`; for a workload, those of its Pods", func(text string) (err error) {
		match.ObjectSelector, err = metav1.ParseToLabelSelector(text)
		return err
	})
	flags.Func("expires", "when it ends: a `time` in RFC 3339, or a duration such as 720h", func(text string) error {
		moment, err := time.Parse(time.RFC3339, text)
		if lasts, notDuration := time.ParseDuration(text); notDuration == nil {
			moment, err = time.Now().Add(lasts), nil
		}
		spec.Expires = &metav1.Time{Time: moment}
		return err
	})
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("bylaw"), cmd.MarkFlagRequired("reason")))
	return onExceptions(cmd, func(exceptions *live.Exceptions, key client.ObjectKey) error {
		if match.Kinds != nil || match.Names != nil || match.ObjectSelector != nil {
			spec.Match = &match
		}
		request := &v1alpha1.BylawException{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Spec: spec}
		if fault, err := exceptions.Fault(cmd.Context(), request); err != nil || fault != nil {
			return errors.Join(fault, err)
		}
		if err := exceptions.Client.Create(cmd.Context(), request); err != nil {
			return err
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "Requested. Someone who may update %s can approve it with:\n  bylaw exception approve %s -n %s\n", spec.Bylaw, key.Name, key.Namespace)
		return err
	})
}

func newExceptionApproveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve NAME",
		Short: "Approve a request as it is written now, and print what was approved",
		Long: `Approve a request as it is written now, and print what was approved. It takes the right to update the bylaw.

To take an approval back, delete the BylawException, or remove its field approval.`,
		Example: "  bylaw exception approve legacy -n shop",
		Args:    takes(1, 1, "the name of one request"),
	}
	digest := cmd.Flags().String("digest", "", "approve only if the request still has this `digest`, which list shows")
	return onExceptions(cmd, func(exceptions *live.Exceptions, key client.ObjectKey) error {
		approved, err := exceptions.Approve(cmd.Context(), key, *digest)
		if err != nil {
			return err
		}
		text, err := yaml.Marshal(approved.Spec)
		for line := range strings.Lines("Approved " + key.String() + ":\n" + string(text)) {
			fmt.Fprintln(cmd.OutOrStdout(), report.Printable(strings.TrimSuffix(line, "\n")))
		}
		return err
	})
}

func newExceptionListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Show the requests, and how each stands", Example: "  bylaw exception list -A", Args: noArguments}
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "show those of every namespace")
	format := outputFlag(cmd, "text", "json")
	return onExceptions(cmd, func(exceptions *live.Exceptions, key client.ObjectKey) error {
		if *everywhere {
			key.Namespace = metav1.NamespaceAll
		}
		all, err := exceptions.List(cmd.Context(), key.Namespace, time.Now())
		switch {
		case err != nil:
			return err
		case *format == "json":
			return printJSON(cmd, all)
		case len(all) == 0:
			cmd.PrintErrln("There are no exceptions in " + cmp.Or(key.Namespace, "any namespace") + ".")
			return nil
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAMESPACE\tNAME\tBYLAW\tRULES\tSTATE\tEXPIRES\tDIGEST\tREASON")
		for _, s := range all {
			state, expires := s.State, "never"
			if detail := cmp.Or(s.Message, s.ApprovedBy); detail != "" {
				state += " (" + detail + ")"
			}
			if s.Expires != nil {
				expires = s.Expires.UTC().Format(time.RFC3339)
			}
			for _, cell := range []string{s.Namespace, s.Name, s.Bylaw, cmp.Or(strings.Join(s.Rules, ","), "all"), state, expires, s.Digest} {
				fmt.Fprint(table, report.Printable(cell), "\t")
			}
			fmt.Fprintln(table, report.Printable(s.Reason))
		}
		return table.Flush()
	})
}
