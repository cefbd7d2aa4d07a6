package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/compile/crd"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

func newCRDCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "crd",
		Short: "Choose where the validation of a CRD lives",
		Long: `Write each rule of an API once, as a bylaw, and let a strategy decide where it lives.

  admission  the CRD holds types, required and enum; admission policies hold the rest
  fields     the CRD also holds every rule on a single field
  schema     the CRD also holds rules over several fields, unions and immutability (the default)`,
		Example: `  bylaw crd place -p rules.yaml config/crd/bases > dist/crds.yaml
  bylaw crd lint -p rules.yaml dist/crds.yaml`,
	}
	onlyHolds(cmd)
	cmd.AddCommand(newPlaceCommand(), newLintCommand())
	return cmd
}

// crdFlags are those of both commands.
type crdFlags struct {
	policyFlags
	strategy crd.Strategy
}

func (f *crdFlags) register(cmd *cobra.Command, nowDefault string) {
	f.policyFlags.register(cmd, nowDefault)
	f.strategy = crd.Schema
	choiceFlag(cmd, &f.strategy, "strategy", "", "the `name` of the strategy (default schema)", crd.Strategies...)
}

// readCRDs returns the CRDs at the paths. It passes over the admission policies of an earlier `crd place`.
func readCRDs(cmd *cobra.Command, paths []string) ([]*manifest.Object, diag.List) {
	objects, diagnostics := manifest.Read(paths, cmd.InOrStdin())
	var crds []*manifest.Object
	for _, object := range objects {
		found := diag.Diagnostic{ID: "skipped", Severity: diag.Warning, Position: object.Position()}
		twin := slices.IndexFunc(crds, func(crd *manifest.Object) bool { return crd.GetName() == object.GetName() })
		switch kind := object.GroupVersionKind(); {
		case kind == frontend.CRDKind && twin < 0:
			crds = append(crds, object)
			continue
		case kind.Group == admissionv1.GroupName:
			continue
		case kind == frontend.CRDKind:
			found.ID, found.Severity = "duplicate-crd", diag.Error
			found.Message = fmt.Sprintf("the CRD %s is also at %s", object.GetName(), crds[twin].Position())
		default:
			found.Message = fmt.Sprintf("skipped: %s %s is not an %s CRD", object.GetAPIVersion(), kind.Kind, frontend.CRDKind.GroupVersion())
		}
		diagnostics = append(diagnostics, found)
	}
	if len(paths) > 0 && len(crds) == 0 && !diagnostics.Has(diag.Error) {
		diagnostics = append(diagnostics, diag.Diagnostic{ID: "no-crd", Severity: diag.Error, Message: "there is no CRD in " + strings.Join(paths, ", ")})
	}
	return crds, diagnostics
}

// readInput returns the CRDs at the paths, and the policies with the options that compile them.
func (f *crdFlags) readInput(cmd *cobra.Command, paths []string, options compile.Options) ([]*manifest.Object, *frontend.Set, compile.Options) {
	crds, diagnostics := readCRDs(cmd, paths)
	set := f.loadForCluster(cmd, crds...)
	options, faults := set.Complete(options)
	set.Diagnostics = slices.Concat(diagnostics, set.Diagnostics, faults)
	return crds, set, options
}

type placeFlags struct {
	crdFlags
	prefix string
}

func newPlaceCommand() *cobra.Command {
	f := &placeFlags{}
	cmd := &cobra.Command{
		Use:   "place [--strategy NAME] -p POLICY... CRD...",
		Short: "Print CRDs and admission policies that hold the rules between them",
		Long: `Print the CRDs with the rules that the strategy puts in them, and then ValidatingAdmissionPolicies for the rest.

Nothing else in a CRD changes, and no size bound is invented. Every strategy gives the same verdict on every
create. Standard error gets a table of where each rule went and why, and the updates on which verdicts differ.`,
		Example: `  controller-gen crd paths=./api/... output:stdout | bylaw crd place -p rules.yaml - > dist/crds.yaml
  bylaw crd place --strategy fields -p rules.yaml config/crd/bases | kubectl apply --server-side -f -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(f.policies) == 0 {
				return errors.New("name the policies with -p, and then the CRDs")
			}
			return readsStdinOnce(f.policies, f.with, args)
		},
		RunE: f.run,
	}
	f.register(cmd, "default: the API server decides for each request")
	cmd.Flags().StringVar(&f.prefix, "prefix", "", "the `text` that starts the name of each admission policy (default \"bylaw\")")
	return cmd
}

func (f *placeFlags) run(cmd *cobra.Command, paths []string) error {
	crds, set, options := f.readInput(cmd, paths, compile.Options{Now: f.now, Prefix: f.prefix, NameBySources: true})
	if f.stopped(set.Diagnostics) {
		return f.diagnose(cmd, set.Diagnostics)
	}
	result, faults := crd.Place(crds, set.Bylaws, f.strategy, options)
	objects, diagnostics := f.standalone(set, result.Admission, slices.Concat(set.Diagnostics, faults))
	if err := f.diagnose(cmd, diagnostics); err != nil {
		return err
	}
	report.Placements(cmd.ErrOrStderr(), result.Placements)
	return manifest.Write(cmd.OutOrStdout(), append(asObjects(result.CRDs), objects...)...)
}

type lintFlags struct {
	crdFlags
	old, ignore []string
	format      string
}

func newLintCommand() *cobra.Command {
	f := &lintFlags{}
	cmd := &cobra.Command{
		Use:   "lint [--strategy NAME] [-p POLICY...] [--old CRD...] CRD...",
		Short: "Check CRDs against a strategy",
		Long: `Check CRDs against a strategy. The exit status is 1 if there is any finding.

  invalid-crd      the API server would refuse the CRD
  missing-bound    a CEL rule is over the cost budget for lack of maxItems, maxProperties or maxLength
  wrong-side       the CRD holds a rule that the strategy leaves to admission
  not-placed       the CRD lacks a rule from -p that the strategy puts there
  prefer-keyword   an OpenAPI keyword would say what a CEL rule does
  unguarded-union  no rule ties the members of a union to its discriminator
  tightened        the CRD refuses or drops what the one from --old accepted`,
		Example: `  bylaw crd lint --strategy fields -p rules.yaml dist/crds.yaml
  git show v1.4.0:dist/crds.yaml | bylaw crd lint --old - dist/crds.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the CRDs to check")
			}
			for _, id := range f.ignore {
				if !slices.Contains(crd.LintIDs, id) {
					return fmt.Errorf("--ignore takes %s, and not %q", strings.Join(crd.LintIDs, ", "), id)
				}
			}
			return readsStdinOnce(f.policies, f.with, f.old, args)
		},
		RunE: f.run,
	}
	f.register(cmd, "default: the clock")
	cmd.Flags().StringArrayVar(&f.old, "old", nil, "a `path` of the CRDs as they were released; repeatable")
	cmd.Flags().StringSliceVar(&f.ignore, "ignore", nil, "the `ids` of findings to leave out")
	choiceFlag(cmd, &f.format, "output", "o", "the `format` of the findings", "text", "json")
	return cmd
}

func (f *lintFlags) run(cmd *cobra.Command, paths []string) error {
	crds, set, options := f.readInput(cmd, paths, compile.Options{Now: f.nowOrClock()})
	old, diagnostics := readCRDs(cmd, f.old)
	if diagnostics = slices.Concat(set.Diagnostics, diagnostics); f.stopped(diagnostics) {
		return f.diagnose(cmd, diagnostics)
	}
	findings, faults := crd.Lint(crd.LintInput{CRDs: crds, Strategy: f.strategy, Old: old, Bylaws: set.Bylaws, Options: options})
	diagnostics = append(diagnostics, faults...)
	if err := f.diagnose(cmd, diagnostics); err != nil {
		return err
	}
	findings = slices.DeleteFunc(findings, func(finding diag.Diagnostic) bool { return slices.Contains(f.ignore, finding.ID) })
	if err := report.Lint(cmd.OutOrStdout(), f.format, findings, diagnostics); err != nil {
		return err
	}
	cmd.PrintErrf("CRDs: %d, findings: %d, strategy: %s\n", len(crds), len(findings), f.strategy)
	if len(findings) > 0 {
		return errRefused
	}
	return nil
}
