package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	gitops "github.com/bylaw-dev/bylaw/internal/kube/repository"
)

// repositoryFlags say how folders are read.
type repositoryFlags struct{ reading gitops.Options }

// addBuildFlags adds the flags that matter to policies as well as manifests.
func (f *repositoryFlags) addBuildFlags(cmd *cobra.Command) {
	f.reading.Variables = map[string]string{}
	cmd.Flags().Func("var", "`NAME=VALUE` for Flux's ${NAME}; repeatable", func(text string) error {
		name, value, found := strings.Cut(text, "=")
		if !found || !gitops.VariableName.MatchString(name) {
			return errors.New("write NAME=VALUE, with a name of letters, digits and _")
		}
		f.reading.Variables[name] = value
		return nil
	})
	cmd.Flags().BoolVar(&f.reading.Remote, "remote", false, "let kustomize fetch what kustomizations name by URL")
}

func (f *repositoryFlags) addIgnoreFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.reading.Ignore, "ignore", nil, "a `glob` of manifests to leave out, like a line of "+gitops.IgnoreFile+"; repeatable")
}

func (f *repositoryFlags) openManifests(cmd *cobra.Command, paths []string) *manifest.Input {
	return gitops.Open(paths, cmd.InOrStdin(), f.reading)
}

func (f *repositoryFlags) readPolicies(cmd *cobra.Command, paths []string) ([]*manifest.Object, diag.List) {
	options := gitops.Options{Variables: f.reading.Variables, Remote: f.reading.Remote, Policies: true}
	return gitops.Read(paths, cmd.InOrStdin(), options)
}

// readContext reads the objects that policies depend on. No pattern of --ignore applies to them.
func (f *repositoryFlags) readContext(cmd *cobra.Command, paths []string) ([]*manifest.Object, diag.List) {
	return gitops.Read(paths, cmd.InOrStdin(), gitops.Options{Variables: f.reading.Variables, Remote: f.reading.Remote})
}

const noObjects = "no-objects"

// requireObjects adds to the diagnostics of a run that judged no object the error that it therefore is.
func (f *checkFlags) requireObjects(judged int, diagnostics diag.List) diag.List {
	if f.allowEmpty {
		return slices.DeleteFunc(diagnostics, func(d diag.Diagnostic) bool { return d.ID == noObjects })
	} else if judged > 0 || diagnostics.Has(diag.Error) {
		return diagnostics
	}
	fault := diag.Diagnostic{ID: noObjects, Severity: diag.Warning, Message: "there is no object to check"}
	if f.input != nil && !f.input.HeldList() {
		fault.Severity, fault.Remedy = diag.Error, "if a command before the pipe failed, see its error; if nothing is what you expect, pass --allow-empty"
	}
	return append(diagnostics, fault)
}
