package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

type generateFlags struct {
	policyFlags
	user   string
	groups []string
}

func newGenerateCommand() *cobra.Command {
	f := &generateFlags{}
	cmd := &cobra.Command{
		Use:   "generate -p POLICY... MANIFEST...",
		Short: "Print the objects that the controller would generate, with no cluster",
		Long: `Print the objects that the controller would generate for the manifests, with no cluster.

Each manifest counts as a new trigger. Sources to copy and objects to look up come from the
manifests and from --with. The exit status is 2 if an object cannot be worked out.`,
		Example: `  bylaw generate -p policies namespaces.yaml
  bylaw generate -p policies --with pull-secret.yaml namespaces.yaml | bylaw check -p policies -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(f.policies) == 0 {
				return errors.New("name each path of policies with -p, and then the manifests of the triggers")
			}
			return readsStdinOnce(args, f.policies, f.with)
		},
		RunE: f.run,
	}
	f.register(cmd, "default: the clock")
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "the `namespace` of objects that name none (default \"default\")")
	cmd.Flags().StringVar(&f.user, "as", "", "the `user` who creates the triggers, for a mutation that records it")
	cmd.Flags().StringArrayVar(&f.groups, "as-group", nil, "a `group` of that user; repeatable")
	return cmd
}

func (f *generateFlags) run(cmd *cobra.Command, paths []string) error {
	input := f.openManifests(cmd, paths)
	checker, diagnostics := check.NewAmong(f.load(cmd, frontend.Options{}, check.ContextIn(input)...), f.nowOrClock(), check.Others{Manifests: input})
	if !f.stopped(diagnostics) && !checker.Generates() {
		diagnostics = append(diagnostics, diag.Diagnostic{ID: "no-policy", Severity: diag.Error, Message: "none of the policies generates anything"})
	}
	triggers, faults := input.Read()
	diagnostics = append(diagnostics, faults...)
	if len(triggers) == 0 && !f.stopped(diagnostics) {
		diagnostics = append(diagnostics, diag.Diagnostic{ID: noObjects, Severity: diag.Error, Message: "there is no manifest to generate for"})
	}
	var objects []runtime.Object
	if !f.stopped(diagnostics) {
		objects, faults = checker.Generate(triggers, check.User(f.user, f.groups...))
		diagnostics = append(diagnostics, faults...)
	}
	f.printStopped(cmd, diagnostics)
	if f.stopped(diagnostics) {
		return errUndone
	}
	return manifest.Write(cmd.OutOrStdout(), objects...)
}
