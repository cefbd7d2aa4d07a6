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
	gitops "github.com/bylaw-dev/bylaw/internal/kube/repository"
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

// defaultNamespaceFlag adds -n to a command that works on files.
func defaultNamespaceFlag(cmd *cobra.Command, into *string, what string) {
	cmd.Flags().StringVarP(into, "namespace", "n", "", "the `namespace` of "+what+" that name none (default \"default\")")
}

// sourceFlags say how policies are read and translated.
type sourceFlags struct {
	targetFlags
	reading gitops.Options
	options frontend.Options
	with    []string
}

func (f *sourceFlags) register(cmd *cobra.Command, nowDefault string) {
	f.targetFlags.register(cmd, nowDefault)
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
	exceptionNamespaceFlag(cmd, &f.options.ExceptionNamespace)
}

// read returns the policies at the paths, and the objects that they depend on. No pattern of --ignore applies to either.
func (f *sourceFlags) read(cmd *cobra.Command, paths []string) (policies, with []*manifest.Object, policyFaults, withFaults diag.List) {
	options := gitops.Options{Variables: f.reading.Variables, Remote: f.reading.Remote, Policies: true}
	policies, policyFaults = gitops.Read(paths, cmd.InOrStdin(), options)
	options.Policies = false
	with, withFaults = gitops.Read(f.with, cmd.InOrStdin(), options)
	return policies, with, policyFaults, withFaults
}

// policyFlags name policies, and the objects that they depend on.
type policyFlags struct {
	sourceFlags
	policies []string
}

func (f *policyFlags) register(cmd *cobra.Command, nowDefault string) {
	f.sourceFlags.register(cmd, nowDefault)
	cmd.Flags().StringArrayVarP(&f.policies, "policy", "p", nil, "a `path` of policies, in any supported format, or of CRDs; repeatable")
	cmd.Flags().StringArrayVar(&f.with, "with", nil, "a `path` of objects that policies depend on: Namespaces, CRDs, parameters; repeatable")
	choiceFlag(cmd, &f.options.Action, "action", "", "give every policy this `action`", v1alpha1.Enforce, v1alpha1.Warn, v1alpha1.Audit)
}

// load reads the policies. The further context yields to objects of the same name from the flags.
// What is wrong with the files is among the set's diagnostics.
func (f *policyFlags) load(cmd *cobra.Command, further ...*manifest.Object) *frontend.Set {
	policies, with, diagnostics, faults := f.read(cmd, f.policies)
	if len(f.policies) > 0 && !diagnostics.Has(diag.Error) && !slices.ContainsFunc(policies, frontend.Judges) {
		diagnostics = append(diagnostics, diag.Diagnostic{
			ID: "no-policy", Severity: diag.Error, Message: "there is no policy in " + strings.Join(f.policies, ", "),
			Remedy: "-p takes bylaws, ValidatingAdmissionPolicies, Kyverno and Gatekeeper policies, and CRDs",
		})
	}
	f.options.Version, f.options.Now = f.version, f.now
	if !f.options.ForCluster {
		f.options.Now = f.nowOrClock()
	}
	set := frontend.Load(slices.Concat(further, policies), with, f.options)
	set.Diagnostics = slices.Concat(diagnostics, faults, set.Diagnostics)
	return set
}

// loadForCluster is load for policies that an API server is to enforce.
func (f *policyFlags) loadForCluster(cmd *cobra.Command, further ...*manifest.Object) *frontend.Set {
	f.options.ForCluster, f.options.TranslateNative = true, true
	return f.load(cmd, further...)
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
func choiceFlag[T ~string](cmd *cobra.Command, into *T, name, shorthand, usage string, choices ...T) {
	var words []string
	for _, choice := range choices {
		words = append(words, string(choice))
	}
	list := strings.Join(words, ", ")
	cmd.Flags().FuncP(name, shorthand, usage+": "+list, func(text string) error {
		i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, text) })
		if i < 0 {
			return errors.New("choose one of " + list)
		}
		*into = choices[i]
		return nil
	})
	// Registering fails only for a flag that is not there, or for the second time.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// outputFlag adds -o, and returns its value. The first format is the default.
func outputFlag(cmd *cobra.Command, formats ...string) *string {
	format := formats[0]
	choiceFlag(cmd, &format, "output", "o", "the `format`", formats...)
	return &format
}

// diagnose prints diagnostics, and returns errUndone if they keep the work from being done.
func (f *targetFlags) diagnose(cmd *cobra.Command, diagnostics diag.List) error {
	printDiagnostics(cmd, diagnostics)
	if !f.stopped(diagnostics) {
		return nil
	}
	if !diagnostics.Has(diag.Error) {
		cmd.PrintErrln("Pass --skip-unsupported to go on without what cannot be translated.")
	}
	return errUndone
}
