package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	gitops "github.com/bylaw-dev/bylaw/internal/kube/repository"
)

func newGenerateCommand() *cobra.Command {
	f := &checkFlags{}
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
		RunE: f.generate,
	}
	f.register(cmd, "the `user` who creates the triggers, for a mutation that records it")
	return cmd
}

func (f *checkFlags) generate(cmd *cobra.Command, paths []string) error {
	input := gitops.Open(paths, cmd.InOrStdin(), f.reading)
	checker, diagnostics := f.checker(cmd, input)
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
	if err := f.diagnose(cmd, diagnostics); err != nil {
		return err
	}
	return manifest.Write(cmd.OutOrStdout(), objects...)
}
