package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/internal/app/explain"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	gitops "github.com/bylaw-dev/bylaw/internal/kube/repository"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

type explainFlags struct {
	targetFlags
	cluster               *kubeconfig
	namespace, output     *string
	files, policies, with []string
	question              explain.Question
	verbose               bool
}

func newExplainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Say what governs an object, and why",
		Long: `Say what governs an object: every bylaw, native admission policy, offer and vendor's policy that affects it,
directly or through its Gateway, backends or namespaces. For each it gives who consented, whether it is critical,
whether it is enforced, and which wins a conflict. Of an offer or a policy it lists what that affects.

It reads the cluster, unless it is given files.`,
		Example: `  bylaw explain httproute/web -n shop
  bylaw explain deploy/web -n shop --why-not approved-images
  bylaw explain offer/sso -n security -o json
  bylaw explain httproute/web -f manifests -f policies`,
		RunE: f.run,
	}
	f.cluster = addKubeconfigFlags(cmd)
	f.namespace = f.cluster.addNamespaceFlag(cmd, contextNamespace)
	f.register(cmd, "default: the clock")
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.files, "filename", "f", nil, "a `path` of objects and policies to read instead of the cluster; repeatable")
	flags.StringArrayVarP(&f.policies, "policy", "p", nil, "the same as -f, for a `path` as check takes it")
	flags.StringArrayVar(&f.with, "with", nil, "the same as -f, for a `path` as check takes it")
	flags.StringArrayVar(&f.question.WhyNot, "why-not", nil, "say why the policy of this `name`, or namespace/name, does not apply; repeatable")
	flags.BoolVar(&f.question.All, "all", false, "say of every other policy why it does not apply")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show the policies that pass in full too")
	f.output = outputFlag(cmd, "text", "json")
	return cmd
}

func (f *explainFlags) run(cmd *cobra.Command, args []string) error {
	kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	if kind == "" || name == "" || strings.Contains(name, "/") {
		return errors.New("name an object as KIND/NAME, such as httproute/web; give its namespace with -n")
	}
	answer := f.fromCluster
	if len(f.files)+len(f.policies)+len(f.with) > 0 {
		answer = f.fromFiles
	}
	report, err := answer(cmd, kind, name)
	if err != nil {
		return err
	}
	if *f.output == "json" {
		err = printJSON(cmd, report)
	} else {
		_, err = fmt.Fprint(cmd.OutOrStdout(), report.Text(f.verbose))
	}
	if err == nil && report.Inconclusive() {
		return errUndone
	}
	return err
}

func (f *explainFlags) fromFiles(cmd *cobra.Command, kind, name string) (explain.Report, error) {
	paths := slices.Concat(f.policies, f.with, f.files)
	if err := readsStdinOnce(paths); err != nil {
		return explain.Report{}, err
	}
	objects, diagnostics := gitops.Read(paths, cmd.InOrStdin(), gitops.Options{})
	options := explain.Options{Now: f.nowOrClock()}
	options.Version, options.Namespace = f.version, *f.namespace
	explainer, faults := explain.New(objects, options)
	if err := f.diagnose(cmd, append(diagnostics, faults...)); err != nil {
		return explain.Report{}, err
	}

	found := slices.DeleteFunc(explainer.Find(kind, name), func(ref offer.Ref) bool {
		return ref.Namespace != "" && ref.Namespace != cmp.Or(*f.namespace, ref.Namespace)
	})
	switch len(found) {
	case 0:
		return explain.Report{}, fmt.Errorf("the files hold no %s/%s in %s", kind, name, cmp.Or(*f.namespace, "any namespace"))
	case 1:
		return explainer.Explain(found[0], f.question)
	}
	return explain.Report{}, fmt.Errorf("the files hold both %s and %s; choose with -n, or write the kind as KIND.GROUP", found[0], found[1])
}

func (f *explainFlags) fromCluster(cmd *cobra.Command, kind, name string) (explain.Report, error) {
	cluster, err := f.cluster.connect()
	if err != nil {
		return explain.Report{}, err
	}
	options := explain.Options{Now: f.nowOrClock()}
	options.Version = cmp.Or(f.version, f.cluster.version)
	report, gaps, err := cluster.Explain(cmd.Context(), live.Subject{Kind: kind, Namespace: f.cluster.namespace, Name: name}, options, f.question)
	printDiagnostics(cmd, gaps)
	return report, err
}
