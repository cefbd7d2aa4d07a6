package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	gitops "github.com/bylaw-dev/bylaw/internal/kube/repository"
)

type checkFlags struct {
	policyFlags
	kubeconfig      *kubeconfig
	cluster, server bool
	old, groups     []string
	user            string
	deletion        bool
	output          *string
	verbose         bool
	allowEmpty      bool
	// input is nil if the objects come from a cluster.
	input *manifest.Input
}

func newCheckCommand() *cobra.Command {
	f := &checkFlags{}
	cmd := &cobra.Command{
		Use:   "check -p POLICY... MANIFEST...",
		Short: "Judge manifests as the API server would, with no cluster",
		Long: `Judge manifests as the API server would, with no cluster.

Each object is checked against its schema, given its defaults, and judged by the policies.
In a folder, kustomizations are built, and Helm templates and other tools' files are skipped.
CRDs and Namespaces among the manifests count as being in the cluster.

With a cluster, --cluster judges the objects that it holds, to show what a policy would break,
and --server asks its API server about the manifests. Neither changes anything.

The exit status is 1 if an object is denied. It is 2 if an input cannot be used or holds
no object, or if nothing is denied and a verdict is unknown.`,
		Example: `  bylaw check -p policies manifests
  bylaw check -p policies --ignore docs .               # a whole GitOps repository
  helm template shop ./chart | bylaw check -p policies -n shop -
  bylaw check -p policies --old deployed manifests      # as updates, which may keep old violations
  bylaw check -p kyverno-policies --action Enforce -o sarif manifests > bylaw.sarif
  bylaw check -p policies --cluster                     # what would they break?
  bylaw check --server manifests                        # what would the cluster say?`,
		RunE: f.run,
	}
	f.register(cmd, "the `user` who sends the requests")
	flags := cmd.Flags()
	flags.StringArrayVar(&f.old, "old", nil, "a `path` of the objects as they are now; a manifest for one of them is an update; repeatable")
	flags.BoolVar(&f.deletion, "delete", false, "judge the deletion of the objects")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "list the objects without findings too")
	flags.BoolVar(&f.allowEmpty, "allow-empty", false, "succeed even if there is no object to check")
	flags.StringArrayVar(&f.reading.Ignore, "ignore", nil, "a `glob` of manifests to leave out, like a line of "+gitops.IgnoreFile+"; repeatable")
	flags.BoolVar(&f.cluster, "cluster", false, "judge the objects in the cluster; without -p, by the cluster's own bylaws")
	flags.BoolVar(&f.server, "server", false, "ask the API server about each manifest, by dry run")
	f.output, f.kubeconfig = outputFlag(cmd, report.Formats()...), addKubeconfigFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("old", "delete")
	cmd.MarkFlagsMutuallyExclusive("cluster", "server", "old")
	cmd.MarkFlagsMutuallyExclusive("cluster", "delete")
	return cmd
}

// register adds the flags that check shares with mutate and generate.
func (f *checkFlags) register(cmd *cobra.Command, userUsage string) {
	f.policyFlags.register(cmd, "default: the clock")
	defaultNamespaceFlag(cmd, &f.options.Namespace, "objects")
	cmd.Flags().StringVar(&f.user, "as", "", userUsage)
	cmd.Flags().StringArrayVar(&f.groups, "as-group", nil, "a `group` of that user; repeatable")
}

// checker loads the policies, to judge manifests with no cluster.
func (f *checkFlags) checker(cmd *cobra.Command, input *manifest.Input, old ...*manifest.Object) (*check.Checker, diag.List) {
	return check.NewAmong(f.load(cmd, check.ContextIn(input)...), f.nowOrClock(), check.Others{Old: old, Manifests: input})
}

func (f *checkFlags) run(cmd *cobra.Command, paths []string) error {
	if err := readsStdinOnce(paths, f.policies, f.with, f.old); err != nil {
		return err
	}
	if f.cluster {
		return f.runOnCluster(cmd, paths)
	}
	if len(paths) == 0 {
		return errors.New("name the manifests to check: files, folders, or - for standard input")
	}
	input := gitops.Open(paths, cmd.InOrStdin(), f.reading)
	f.input = input
	check.PassOverCases(input, manifest.Open(f.policies, nil))
	if f.server {
		return f.runOnServer(cmd, input)
	}
	old, faults := gitops.Open(f.old, cmd.InOrStdin(), f.reading).Read()
	checker, diagnostics := f.checker(cmd, input, old...)
	diagnostics = append(diagnostics, faults...)
	if f.stopped(diagnostics) {
		// Verdicts by some of the policies would mislead, but the faults of the manifests can be told now.
		diagnostics = append(diagnostics, manifest.Map(input, func(*manifest.Object) bool { return false }, func(bool) {})...)
		return f.reportFaults(cmd, diagnostics)
	}
	if len(f.policies) == 0 {
		diagnostics = append(diagnostics, diag.Diagnostic{
			ID: "no-policy", Severity: diag.Warning, Message: "no policy is named, so only schemas are checked",
			Remedy: "put -p before each path of policies; any other path is taken for manifests",
		})
	}

	request := f.requests(checker, old)
	return f.report(cmd, checker.Policies(), diagnostics, func(emit func(check.Object)) diag.List {
		return manifest.Map(input, func(o *manifest.Object) check.Object { return checker.Judge(request(o)) }, emit)
	})
}

// requests returns the function that makes the request for a manifest.
func (f *checkFlags) requests(checker *check.Checker, old []*manifest.Object) func(*manifest.Object) check.Request {
	stored := make(map[check.Key]*unstructured.Unstructured, len(old))
	for _, o := range old {
		if o.GetName() != "" {
			stored[checker.Key(o.Unstructured)] = o.Unstructured
		}
	}
	user := f.requester()
	return func(o *manifest.Object) check.Request {
		request := check.Create(o)
		request.User = user
		if f.deletion {
			request.Object, request.Old = nil, o.Unstructured
		} else if len(stored) > 0 {
			request.Old = stored[checker.Key(o.Unstructured)]
		}
		return request
	}
}

// requester returns the user that the flags name, or nil.
func (f *checkFlags) requester() *authenticationv1.UserInfo {
	if f.user == "" && len(f.groups) == 0 {
		return nil
	}
	return check.User(f.user, f.groups...)
}

// reportFaults prints the report of a run that judges nothing.
func (f *checkFlags) reportFaults(cmd *cobra.Command, diagnostics diag.List) error {
	return f.report(cmd, check.Policies{}, diagnostics, func(func(check.Object)) diag.List { return nil })
}

// report prints the objects that judge emits and all diagnostics, and returns the error for the exit status.
func (f *checkFlags) report(cmd *cobra.Command, policies check.Policies, diagnostics diag.List, judge func(emit func(check.Object)) diag.List) error {
	out, err := report.New(cmd.OutOrStdout(), *f.output, report.Options{
		Style: styleOf(cmd.OutOrStdout()), Policies: policies, Verbose: f.verbose, Version: version(), SkipUnsupported: f.skipUnsupported,
	})
	if err != nil {
		return err
	}
	stopped := f.diagnose(cmd, diagnostics) != nil

	var bar progress
	if !isTerminal(cmd.OutOrStdout()) { // There the findings themselves show it.
		bar = newProgress(cmd)
	}
	objects, assumed := 0, map[eval.Assumption]bool{}
	late := judge(func(object check.Object) {
		out.Add(object)
		for _, assumption := range object.Assumptions {
			assumed[assumption] = true
		}
		objects++
		bar.show(objects, unknownTotal)
	})
	bar.clear()
	late = append(late, eval.Describe(slices.Collect(maps.Keys(assumed)))...)
	if !stopped {
		late = f.requireObjects(objects, late)
	}
	if *f.output == "text" {
		if err := out.Flush(); err != nil {
			return fmt.Errorf("writing the report: %w", err)
		}
	}
	printDiagnostics(cmd, late)

	diagnostics = append(diagnostics, late...)
	switch tally, err := out.Finish(diagnostics); {
	case err != nil:
		return fmt.Errorf("writing the report: %w", err)
	case f.stopped(diagnostics):
		return errUndone
	case tally[eval.Deny] > 0:
		return errRefused
	case tally[eval.Unknown] > 0:
		return errUndone
	}
	return nil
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
