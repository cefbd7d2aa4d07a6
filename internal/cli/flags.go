package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// targetFlags say for which cluster and moment policies are compiled.
type targetFlags struct {
	version         expr.Version
	now             time.Time
	skipUnsupported bool
}

func (f *targetFlags) register(cmd *cobra.Command, nowDefault string) {
	flags := cmd.Flags()
	flags.Func("kube-version", fmt.Sprintf("the Kubernetes `version` to compile for, %s or later (default %s)", expr.OldestVersion, expr.DefaultVersion),
		func(text string) (err error) {
			f.version, err = expr.ParseVersion(text)
			return err
		})
	flags.Func("now", "the `time` that decides which exceptions have expired, in RFC 3339 ("+nowDefault+")", func(text string) (err error) {
		if f.now, err = time.Parse(time.RFC3339, text); err != nil {
			return errors.New("write a time such as 2027-03-01T00:00:00Z")
		}
		return nil
	})
	flags.BoolVar(&f.skipUnsupported, "skip-unsupported", false, "go on without the rules that cannot be translated")
}

// nowOrClock returns --now, or else the time.
func (f *targetFlags) nowOrClock() time.Time { return cmp.Or(f.now, time.Now()) }

// stopped reports whether the diagnostics keep the work from being done.
func (f *targetFlags) stopped(diagnostics diag.List) bool {
	return diagnostics.Has(diag.Error) || diagnostics.Has(diag.Unsupported) && !f.skipUnsupported
}

// exceptionNamespaceFlag adds the flag that says whose PolicyExceptions are trusted.
func exceptionNamespaceFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "exception-namespace", "", "the `namespace` whose Kyverno PolicyExceptions may reach into others, or * for all")
}

// policyFlags name policies, and the objects that they depend on.
type policyFlags struct {
	targetFlags
	repositoryFlags
	policies, with     []string
	action             string
	exceptionNamespace string
	// namespace is that of the objects that name none. Each command has its own flag for it.
	namespace string
}

func (f *policyFlags) register(cmd *cobra.Command, nowDefault string) {
	f.targetFlags.register(cmd, nowDefault)
	f.addBuildFlags(cmd)
	cmd.Flags().StringArrayVarP(&f.policies, "policy", "p", nil, "a `path` of policies, in any supported format, or of CRDs; repeatable")
	cmd.Flags().StringArrayVar(&f.with, "with", nil, "a `path` of objects that policies depend on: Namespaces, CRDs, parameters; repeatable")
	exceptionNamespaceFlag(cmd, &f.exceptionNamespace)
	choiceFlag(cmd, &f.action, "action", "", "give every policy this `action`", string(v1alpha1.Enforce), string(v1alpha1.Warn), string(v1alpha1.Audit))
}

// load reads the policies. The further context yields to objects of the same name from the flags.
// What is wrong with the files is among the set's diagnostics.
func (f *policyFlags) load(cmd *cobra.Command, options frontend.Options, further ...*manifest.Object) *frontend.Set {
	policies, diagnostics := f.readPolicies(cmd, f.policies)
	with, faults := f.readContext(cmd, f.with)
	if len(f.policies) > 0 && !diagnostics.Has(diag.Error) && !slices.ContainsFunc(policies, frontend.Judges) {
		diagnostics = append(diagnostics, diag.Diagnostic{
			ID: "no-policy", Severity: diag.Error, Message: "there is no policy in " + strings.Join(f.policies, ", "),
			Remedy: "-p takes bylaws, ValidatingAdmissionPolicies, Kyverno and Gatekeeper policies, and CRDs",
		})
	}
	options.Version, options.Namespace, options.Action = f.version, f.namespace, v1alpha1.Action(f.action)
	if options.ExceptionNamespace, options.Now = f.exceptionNamespace, f.now; !options.ForCluster {
		options.Now = f.nowOrClock()
	}
	set := frontend.Load(slices.Concat(further, policies), with, options)
	set.Diagnostics = slices.Concat(diagnostics, faults, set.Diagnostics)
	return set
}

// readsStdinOnce refuses a second -, which would find nothing left to read.
func readsStdinOnce(paths ...[]string) error {
	all := slices.Concat(paths...)
	if first := slices.Index(all, "-"); first >= 0 && slices.Contains(all[first+1:], "-") {
		return errors.New("standard input can be read only once, but - is given twice")
	}
	return nil
}

// choiceFlag adds a flag that takes one of some words, in any letter case, and completes them.
func choiceFlag(cmd *cobra.Command, into *string, name, shorthand, usage string, words ...string) {
	list := strings.Join(words, ", ")
	cmd.Flags().FuncP(name, shorthand, usage+": "+list, func(text string) error {
		i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, text) })
		if i < 0 {
			return errors.New("choose one of " + list)
		}
		*into = words[i]
		return nil
	})
	// Registering fails only for a flag that is not there, or for the second time.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// printStopped prints diagnostics, and then how to get past those that are only unsupported.
func (f *targetFlags) printStopped(cmd *cobra.Command, diagnostics diag.List) {
	printDiagnostics(cmd, diagnostics)
	if f.stopped(diagnostics) && !diagnostics.Has(diag.Error) {
		cmd.PrintErrln("Pass --skip-unsupported to go on without what cannot be translated.")
	}
}
