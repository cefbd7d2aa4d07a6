package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/app/mutate"
	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

type mutateFlags struct {
	checkFlags
	diff, write bool
}

func newMutateCommand() *cobra.Command {
	f := &mutateFlags{}
	cmd := &cobra.Command{
		Use:   "mutate -p POLICY... MANIFEST...",
		Short: "Print manifests with the changes that policies make to them",
		Long: `Print manifests with the changes that policies make to them.

Each object is changed as the API server would change it on creation. Nothing else is added,
and comments, order and style stay as they are. Only rules under Enforce change anything.

The exit status is 2 if a change cannot be made, and then nothing is printed or written.`,
		Example: `  bylaw mutate -p policies manifests --diff
  bylaw mutate -p policies manifests --write
  helm template shop ./chart | bylaw mutate -p policies -n shop - | kubectl apply -f -`,
		RunE: f.run,
	}
	f.register(cmd, "the `user` who sends the requests")
	cmd.Flags().BoolVar(&f.diff, "diff", false, "print the changes as a unified diff")
	cmd.Flags().BoolVarP(&f.write, "write", "w", false, "save the changes in the files")
	return cmd
}

func (f *mutateFlags) run(cmd *cobra.Command, paths []string) error {
	switch {
	case len(f.policies) == 0:
		return errors.New("name the policies with -p")
	case len(paths) == 0:
		return errors.New("name the manifests to change: files, folders, or - for standard input")
	case f.write && slices.Contains(paths, "-"):
		return errors.New("--write needs files, and cannot save standard input")
	}
	if err := readsStdinOnce(paths, f.policies, f.with); err != nil {
		return err
	}
	input := manifest.Open(paths, cmd.InOrStdin())
	check.PassOverCases(input, manifest.Open(f.policies, nil))
	checker, diagnostics := f.checker(cmd, input)
	var files []mutate.File
	if !f.stopped(diagnostics) {
		var faults diag.List
		request := f.requests(checker, nil)
		files, faults = mutate.Files(input, func(o *manifest.Object) check.Object { return checker.Mutate(request(o)) })
		diagnostics = slices.Concat(diagnostics, faults, remarksOnMutation(checker, files))
	}
	if err := f.diagnose(cmd, diagnostics); err != nil {
		return err
	}
	return f.finish(cmd, files)
}

func remarksOnMutation(checker *check.Checker, files []mutate.File) diag.List {
	var assumptions []eval.Assumption
	for _, file := range files {
		for _, object := range file.Objects {
			assumptions = append(assumptions, object.Assumptions...)
		}
	}
	remarks := eval.Describe(assumptions)
	if !checker.Mutates() {
		remarks = append(remarks, diag.Diagnostic{
			ID: "no-policy", Severity: diag.Error, Message: "no rule under Enforce changes objects",
			Remedy: "to make the changes of a policy under Warn or Audit, pass --action Enforce",
		})
	}
	if len(files) == 0 {
		remarks = append(remarks, diag.Diagnostic{ID: noObjects, Severity: diag.Error, Message: "there is no object to change"})
	}
	return remarks
}

func (f *mutateFlags) finish(cmd *cobra.Command, files []mutate.File) error {
	if f.diff {
		if err := mutate.Diff(cmd.OutOrStdout(), files); err != nil || !f.write {
			return err
		}
	} else if !f.write {
		return mutate.Print(cmd.OutOrStdout(), files)
	}
	if err := mutate.Write(files); err != nil {
		return err
	}
	for _, file := range files {
		if file.Changed() {
			cmd.PrintErrln("Changed " + report.Printable(file.Name))
		}
	}
	return nil
}
