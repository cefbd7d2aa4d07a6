package celpolicy

import (
	"cmp"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/generate"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	bylawpolicy "github.com/bylaw-dev/bylaw/internal/policy"
)

type generatingSpec struct {
	Shared     `json:",inline"`
	Generate   []generate.Step `json:"generate"`
	Evaluation struct {
		Admission              toggle `json:"admission"`
		GenerateExisting       toggle `json:"generateExisting"`
		Synchronize            toggle `json:"synchronize"`
		Orphan                 toggle `json:"orphanDownstreamOnPolicyDelete"`
		SkipBackgroundRequests bool   `json:"skipBackgroundRequests"`
	} `json:"evaluation"`

	// This decides no object.
	UseServerSideApply bool `json:"useServerSideApply"`
}

func (t toggle) on() bool { return t.Enabled != nil && *t.Enabled }

// translateGenerating turns a GeneratingPolicy into a bylaw, or two if it needs the requester's name.
func (t *translator) translateGenerating(object *manifest.Object) (result convert.Result) {
	spec, ok := convert.Decode[generatingSpec](&result, object)
	if !ok {
		return result
	}
	subject, at := convert.At(object), convert.At(object, "spec")
	d := convert.NewDraft(t.Input, subject, object.GetName())
	d.Describe(object.GetAnnotations())
	if faults := result.CheckMatch(at.Key("matchConstraints"), spec.MatchConstraints); faults != nil {
		result.Refused(subject, "", faults...)
		return result
	}
	if len(spec.MatchConstraints.ResourceRules) == 0 || !d.Match(at.Key("matchConstraints"), t.Catalog, spec.MatchConstraints) ||
		spec.Evaluation.Admission.off() && !spec.Evaluation.GenerateExisting.on() {
		result.Skipped(subject, "", "nothing triggers the policy")
		return result
	}
	var differences []string
	var recorder *v1alpha1.BylawSpec
	if fault := symbolic.Catch(func() {
		settings := t.generatingSettings(object, spec, d.Spec.Match)
		settings.Differs = func(format string, args ...any) { differences = append(differences, fmt.Sprintf(format, args...)) }
		t.fillGenerating(d, object, spec, settings)
		d.Spec, recorder = settings.RecordRequester(d.Spec)
	}); fault != nil {
		result.Refused(subject, "", convert.Source{Object: object, Path: fault.Path}.Diagnostic(cmp.Or(fault.Severity, diag.Error), fault.ID, fault.Message, ""))
		return result
	}
	drafts := []*convert.Draft{d}
	if recorder != nil {
		drafts = append(drafts, convert.NewDraft(t.Input, subject, d.Name+"-requester"))
		drafts[1].Spec = *recorder
	}
	for _, each := range drafts {
		if home := t.home(object); home != "" {
			differences = append(differences, each.Confine(home, t.Catalog, t.Options)...)
		}
		result.Keep(each)
	}
	result.Converted(subject, "", slices.Compact(differences)...)
	return result
}

func (t *translator) generatingSettings(object *manifest.Object, spec generatingSpec, match v1alpha1.Match) generate.Settings {
	operations := bylawpolicy.Operations(match.Operations, admissionv1.Create, admissionv1.Update)
	if !slices.Contains(operations, admissionv1.Create) && !slices.Contains(operations, admissionv1.Update) {
		symbolic.RefuseAt(fieldpath.Of("spec", "matchConstraints"), "unsupported-generation", "the policy generates on %s, which leaves no stored object to work from", operations)
	}
	return generate.Settings{
		Policy: object.GetName(), Namespace: t.home(object), Synchronize: spec.Evaluation.Synchronize.on(), Orphan: spec.Evaluation.Orphan.on(), AsWritten: t.AsWritten,
		Triggers: generate.Triggers(spec.Evaluation.GenerateExisting.on(), slices.Contains(operations, admissionv1.Update)),
	}
}

func (t *translator) fillGenerating(d *convert.Draft, object *manifest.Object, spec generatingSpec, settings generate.Settings) {
	targets, _ := bylawpolicy.Targets(d.Spec.Match.Selector, t.Catalog) // The compiler reports a kind that is wrong.
	program := generate.Program{
		Settings: settings, Trees: t.Trees, Catalog: t.Catalog, Library: library, Rewrite: unwrapRequest,
		OnNamespaces: len(targets) == 1 && targets[0].Kind == "Namespace",
	}
	d.Spec.Action, d.Spec.Existing, d.Spec.FinalizerRemoval, d.Spec.Match.Operations = v1alpha1.Enforce, "", "", nil
	d.Spec.Match.Conditions, d.Spec.Generate = program.Translate(spec.MatchConditions, spec.Variables, spec.Generate)
	addExceptions(d, t.exceptionsFor(object))
}
