package kyverno

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/mutate"
	"github.com/bylaw-dev/bylaw/internal/kube/controlplane"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// joinRules joins variants that differ only in their rules, and in the variables and exceptions for those.
func joinRules(a, b engine.Variant) (engine.Variant, bool) {
	if len(b.Rules) == 0 && len(b.Generate) > 0 && len(b.Exceptions) == 0 {
		a.Generate = slices.Concat(a.Generate, b.Generate)
		joins := a.Name != b.Name && !slices.ContainsFunc(a.Generate[:len(a.Generate)-len(b.Generate)], func(g v1alpha1.Generate) bool { return g.Name == b.Generate[0].Name })
		b.Name, b.Generate = a.Name, a.Generate
		return a, joins && reflect.DeepEqual(a, b)
	}
	if len(b.Rules) == 0 || slices.ContainsFunc(a.Rules, func(r v1alpha1.Rule) bool { return r.Name == b.Rules[0].Name }) ||
		len(a.Variables) > 0 && len(b.Variables) > 0 && !slices.Equal(a.Variables, b.Variables) {
		return a, false
	}
	a.Rules, a.Variables, a.Exceptions = slices.Concat(a.Rules, b.Rules), convert.Union(a.Variables, b.Variables...), slices.Clone(a.Exceptions)
	for _, e := range b.Exceptions {
		i := slices.IndexFunc(a.Exceptions, func(other v1alpha1.Exception) bool {
			return other.Name == e.Name && reflect.DeepEqual(other.Match, e.Match)
		})
		if i < 0 {
			a.Exceptions = append(a.Exceptions, e)
		} else {
			a.Exceptions[i].Rules = convert.Union(a.Exceptions[i].Rules, e.Rules...)
		}
	}
	b.Name, b.Rules, b.Variables, b.Exceptions = a.Name, a.Rules, a.Variables, a.Exceptions
	return a, reflect.DeepEqual(a, b)
}

// assemble makes as few bylaws as it can of a policy's rules, and returns the differences that hold for all.
func assemble(p *engine.Policy, names convert.Names) (differences []string) {
	var variants []*engine.Variant
	for _, r := range p.Parts {
		for _, v := range r.Variants {
			variants = joinInOrder(variants, v)
		}
	}
	var previous string
	for i, v := range variants {
		name := p.At.Object.GetName()
		if i > 0 && slices.ContainsFunc(variants, func(other *engine.Variant) bool { return mayMeet(v, other) }) {
			name += fmt.Sprintf("-%02d", i+1) // Bylaws change an object in the order of their names.
		}
		if v.Follows {
			name = names.Take(previous + "-" + v.Type)
		} else if i > 0 {
			name = names.Take(name + "-" + qualifier(v, variants[0]))
		}
		previous = name
		d := convert.NewDraft(p.Input, p.At, name)
		d.Spec = finishSpec(v.BylawSpec)
		if slices.Contains(d.Spec.Match.Operations, admissionv1.Delete) && !slices.ContainsFunc(p.Parts, wroteDelete) {
			exemptGarbageCollection(d)
		}
		d.Describe(p.At.Object.GetAnnotations())
		d.Origins.Add(fieldpath.Of("spec"), sourceOfRule(p, v.Name))
		for j, own := range d.Spec.Rules {
			d.Origins.Add(fieldpath.Of("spec", "rules").Index(j), sourceOfRule(p, own.Name))
		}
		if d.Spec.Params == nil {
			p.SetParams(d, v.ParamObject, p.Options)
		}
		if p.Namespace != "" {
			differences = append(differences, d.Confine(p.Namespace, p.Catalog, p.Options)...)
		}
		p.Keep(d)
	}
	return differences
}

// finishSpec leaves out of a spec what is the default, and makes the names of its exceptions differ.
func finishSpec(spec v1alpha1.BylawSpec) v1alpha1.BylawSpec {
	demands := slices.ContainsFunc(spec.Rules, func(r v1alpha1.Rule) bool { return !r.Mutates() })
	// Where old violations are allowed, only a rule on finalizers can mind their removal.
	if demands && (spec.Existing == v1alpha1.ExistingDeny && spec.Action == v1alpha1.Enforce || spec.Existing != "" && engine.Mentions(spec, "finalizers")) {
		spec.FinalizerRemoval = v1alpha1.FinalizerRemovalJudge
	}
	if slices.Equal(spec.Match.Operations, []admissionv1.OperationType{admissionv1.Create, admissionv1.Update}) {
		spec.Match.Operations = nil
	}
	names := convert.Names{}
	for i, e := range spec.Exceptions {
		spec.Exceptions[i].Name = names.Take(e.Name)
	}
	return spec
}

// wroteDelete reports whether a rule that judges deletions says so. Kyverno applies others to them unasked.
func wroteDelete(r *engine.Rule) bool {
	text, _ := json.Marshal(r.RuleSpec) // It was decoded from JSON.
	return bytes.Contains(text, []byte(admissionv1.Delete)) &&
		slices.ContainsFunc(r.Variants, func(v *engine.Variant) bool { return slices.Contains(v.Match.Operations, admissionv1.Delete) })
}

// exemptGarbageCollection lets the deletion of a namespace or an owner end, as a bylaw does unless it names DELETE.
func exemptGarbageCollection(d *convert.Draft) {
	users := controlplane.Users(func(identity controlplane.Identity) bool { return identity.Deletes == controlplane.Dependents })
	deletions := convert.Where(d.Trees.PrintLine(expr.OneOf(expr.Template(`request.userInfo.?username.orValue("")`), users...)))
	deletions.Operations = []admissionv1.OperationType{admissionv1.Delete}
	d.Spec.Exclude = append(slices.Clip(d.Spec.Exclude), deletions)
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// qualifier says in a name's letters what sets a variant apart from the first of its policy.
func qualifier(v, first *engine.Variant) string {
	var words []string
	if v.Name != first.Name {
		words = append(words, v.Name)
	}
	if operations := v.Match.Operations; len(operations) == 1 && !slices.Equal(operations, first.Match.Operations) {
		words = append(words, string(operations[0]))
	}
	if words == nil {
		kind := slices.Concat(v.Match.Kinds, v.Match.Resources)[0]
		words = []string{kind[strings.LastIndex(kind, "/")+1:]}
	}
	if name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(strings.Join(words, "-")), "-"), "-"); name != "" {
		return name
	}
	return "more"
}

// sourceOfRule returns where the rule of a name was written, or else the policy.
func sourceOfRule(p *engine.Policy, name string) convert.Source {
	if i := slices.IndexFunc(p.Parts, func(r *engine.Rule) bool { return r.Name == name && r.Faults == nil }); i >= 0 {
		return p.Parts[i].At
	}
	return p.At
}

// mayMeet reports whether two variants may both change one request, so that their order matters.
func mayMeet(a, b *engine.Variant) bool {
	kinds := slices.Concat(a.Match.Kinds, a.Match.Resources, b.Match.Kinds, b.Match.Resources)
	wide := slices.ContainsFunc(kinds, func(kind string) bool { return strings.Contains(kind, "*") || kind == engine.KindPod })
	return a != b && a.Type == mutate.Type.Key && b.Type == a.Type && (wide || len(slices.Compact(slices.Sorted(slices.Values(kinds)))) < len(kinds)) &&
		slices.ContainsFunc(a.Match.Operations, func(operation admissionv1.OperationType) bool { return slices.Contains(b.Match.Operations, operation) })
}

// joinInOrder adds a variant to a list, and never moves its changes ahead of those that were written before them.
func joinInOrder(list []*engine.Variant, v *engine.Variant) []*engine.Variant {
	from := 0
	for i, earlier := range list {
		if mayMeet(earlier, v) {
			from = i
		}
	}
	return append(list[:from:from], engine.Merge(list[from:], []*engine.Variant{v}, joinRules)...)
}
