package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

func (in *inventory) newBylaw(bylaw compile.Bylaw) *admission {
	a := &admission{inventory: in, owner: bylaw.Namespace, whole: in.compiled(bylaw), probes: in.bylawProbes(bylaw), verdict: notLive}
	ref := offer.Ref{GroupKind: offer.BylawKind, Namespace: bylaw.Namespace, Name: bylaw.Name}
	if bylaw.Namespace == "" {
		ref.Kind = "ClusterBylaw"
	}
	a.title = nameOf(ref, bylaw.Locate.At(nil))
	for _, rule := range bylaw.Spec.Rules {
		if rule.Mutates() {
			a.mutating = append(a.mutating, rule.Name)
		}
	}
	if written := in.subjects[ref]; written != nil {
		var status v1alpha1.BylawStatus
		content, _ := written.Unstructured.Object["status"].(map[string]any)
		// A status that cannot be read is as good as none.
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status)
		a.verdict = in.recorded(status.Conditions, v1alpha1.ConditionEnforced, written.GetGeneration())
	} else if origin := in.writtenAround(a.title.Position); origin != nil {
		a.title = nameOf(origin.ref, origin.Position())
	}
	return a
}

// writtenAround returns the object that holds a line of a file: the policy that a bylaw was translated from.
func (in *inventory) writtenAround(at diag.Position) (around *subject) {
	for _, s := range in.subjects {
		if at.File != "" && s.File == at.File && s.Line <= at.Line && (around == nil || s.Line > around.Line) {
			around = s
		}
	}
	return around
}

func (in *inventory) compiled(bylaw compile.Bylaw) program {
	return in.program(func() (compile.Output, diag.List) {
		alone := *in.set
		alone.Bylaws = []compile.Bylaw{bylaw}
		return alone.Compile(compile.Options{Now: in.options.Now, Offline: true, Preview: true, Cache: &in.cache, Subnamespaces: in.hasSubnamespaces})
	})
}

func (in *inventory) bylawProbes(bylaw compile.Bylaw) []probe {
	spec, match := bylaw.Spec, bylaw.Spec.Match
	// The first probe is a ClusterBylaw, so its parameters must name their namespace. It reads none anyway.
	stage := compile.Bylaw{Name: bylaw.Name, Locate: bylaw.Locate, Spec: v1alpha1.BylawSpec{
		Action: spec.Action, PodControllers: spec.PodControllers, PodTemplates: spec.PodTemplates, Existing: v1alpha1.ExistingDeny,
		ControlPlane: v1alpha1.ControlPlaneJudge,
		Match:        v1alpha1.Match{Selector: v1alpha1.Selector{Kinds: match.Kinds, Resources: match.Resources, Operations: match.Operations}},
	}}
	kinds := slices.Concat(match.Kinds, match.Resources)
	for _, alternative := range match.AnyOf {
		kinds = slices.Concat(kinds, alternative.Kinds, alternative.Resources)
		stage.Spec.Match.AnyOf = append(stage.Spec.Match.AnyOf, v1alpha1.Selector{Kinds: alternative.Kinds, Resources: alternative.Resources})
	}
	for _, name := range convert.RuleNames(spec) {
		stage.Spec.Rules = append(stage.Spec.Rules, v1alpha1.Rule{Name: name, Require: "false"})
	}

	var probes []probe
	add := func(written bool, format string, args ...any) {
		if written {
			probes = append(probes, probe{in.compiled(stage), fmt.Sprintf(format, args...)})
		}
	}
	list := func(items []string) string { return strings.Join(items, ", ") }
	add(true, "it matches only %s", list(kinds))
	stage.Namespace, stage.AttachedBy = bylaw.Namespace, bylaw.AttachedBy
	if bylaw.Namespace != "" {
		stage.Spec.ControlPlane = spec.ControlPlane
	}
	stage.Spec.Lookups = spec.Lookups
	stage.Spec.Params, stage.Spec.Variables, stage.Spec.ActionOverrides = spec.Params, spec.Variables, spec.ActionOverrides
	add(true, "it governs only the subtree of %s", bylaw.Namespace)
	own := &stage.Spec.Match
	own.Names = match.Names
	add(len(match.Names) > 0, "match.names holds only %s", list(match.Names))
	own.Namespaces, own.GlobsMatchSubnamespaces = match.Namespaces, match.GlobsMatchSubnamespaces
	add(len(match.Namespaces) > 0, "match.namespaces holds only %s", list(match.Namespaces))
	own.Subtrees = match.Subtrees
	add(len(match.Subtrees) > 0, "match.subtrees holds only %s", list(match.Subtrees))
	own.NamespaceSelector = match.NamespaceSelector
	add(match.NamespaceSelector != nil, "match.namespaceSelector wants %s", metav1.FormatLabelSelector(match.NamespaceSelector))
	own.ObjectSelector = match.ObjectSelector
	add(match.ObjectSelector != nil, "match.objectSelector wants %s", metav1.FormatLabelSelector(match.ObjectSelector))
	for i, condition := range match.Conditions {
		own.Conditions = match.Conditions[:i+1]
		add(true, "match.conditions[%d] is false: %s", i, condition.Expression)
	}
	own.AnyOf = match.AnyOf
	add(len(match.AnyOf) > 0, "no entry of match.anyOf matches")
	stage.Spec.ControlPlane = spec.ControlPlane
	add(spec.ControlPlane != v1alpha1.ControlPlaneJudge, "it belongs to the control plane, which is exempt")
	for i := range spec.Exclude {
		stage.Spec.Exclude = spec.Exclude[:i+1]
		add(true, "exclude[%d] exempts it", i)
	}
	for i, exception := range spec.Exceptions {
		stage.Spec.Exceptions = spec.Exceptions[:i+1]
		add(true, byException+"%s lifts its rules%s", exception.Name, describe(exception))
	}
	return probes
}

// byException starts the reason that an exception gives, which is shown without being asked for.
const byException = "the exception "

func describe(exception v1alpha1.Exception) (text string) {
	if exception.Expires != nil {
		text = " until " + exception.Expires.UTC().Format(time.RFC3339)
	}
	if exception.Reason != "" {
		text += ": " + exception.Reason
	}
	return text
}
