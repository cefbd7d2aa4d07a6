package kyverno

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// merge adds variants to a list, each to the first that the function can join it with, or else at the end.
func merge(list, more []*variant, join func(a, b variant) (variant, bool)) []*variant {
	for _, v := range more {
		joined := slices.ContainsFunc(list, func(other *variant) bool {
			both, ok := join(*other, *v)
			if ok {
				*other = both
			}
			return ok
		})
		if !joined {
			list = append(list, new(*v))
		}
	}
	return list
}

// joinOperations joins variants that differ only in their operations, and so in what they say of updates.
func joinOperations(a, b variant) (variant, bool) {
	a.Match.Operations = slices.Concat(a.Match.Operations, b.Match.Operations)
	a.Existing = max(a.Existing, b.Existing) // At most one of them is for updates, and has a value.
	b.Match.Operations, b.Existing = a.Match.Operations, a.Existing
	return a, reflect.DeepEqual(a, b)
}

// joinKinds joins variants that differ only in their kinds, or only in their resources.
func joinKinds(a, b variant) (variant, bool) {
	a.Match.Kinds, a.Match.Resources = union(a.Match.Kinds, b.Match.Kinds), union(a.Match.Resources, b.Match.Resources)
	b.Match.Kinds, b.Match.Resources = a.Match.Kinds, a.Match.Resources
	return a, (a.Match.Kinds == nil || a.Match.Resources == nil) && reflect.DeepEqual(a, b)
}

// joinRules joins variants that differ only in their rules, and in the variables and exceptions for those.
func joinRules(a, b variant) (variant, bool) {
	if slices.ContainsFunc(a.Rules, func(r v1alpha1.Rule) bool { return r.Name == b.Rules[0].Name }) ||
		len(a.Variables) > 0 && len(b.Variables) > 0 && !slices.Equal(a.Variables, b.Variables) {
		return a, false
	}
	a.Rules, a.Variables, a.Exceptions = slices.Concat(a.Rules, b.Rules), union(a.Variables, b.Variables), slices.Clone(a.Exceptions)
	for _, e := range b.Exceptions {
		i := slices.IndexFunc(a.Exceptions, func(other v1alpha1.Exception) bool {
			return other.Name == e.Name && reflect.DeepEqual(other.Match, e.Match)
		})
		if i < 0 {
			a.Exceptions = append(a.Exceptions, e)
		} else {
			a.Exceptions[i].Rules = union(a.Exceptions[i].Rules, e.Rules)
		}
	}
	b.Rules, b.Variables, b.Exceptions = a.Rules, a.Variables, a.Exceptions
	return a, reflect.DeepEqual(a, b)
}

// union returns the items of one list, and then those of another that it lacks.
func union[T comparable](a, b []T) []T {
	return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(item T) bool { return slices.Contains(a, item) }))
}

// mentions reports whether a part of a policy or bylaw holds a word, when it is written as JSON.
func mentions[T any](part T, word string) bool {
	written, _ := json.Marshal(part) // Both are made of JSON.
	return strings.Contains(string(written), word)
}

// assemble makes as few bylaws as it can of a policy's rules, and returns the differences that hold for all.
func (p *policy) assemble(names convert.Names) (differences []string) {
	var variants []*variant
	for _, r := range p.rules {
		variants = merge(variants, r.variants, joinRules)
	}
	for i, v := range variants {
		name := p.at.Object.GetName()
		if i > 0 {
			name = names.Take(name + "-" + qualifier(v, variants[0]))
		}
		d := convert.NewDraft(p.at, name)
		d.Spec = polish(v.BylawSpec)
		d.Spec.Description = strings.TrimSpace(p.at.Object.GetAnnotations()["policies.kyverno.io/description"])
		for j, own := range d.Spec.Rules {
			source := p.rules[slices.IndexFunc(p.rules, func(r *rule) bool { return r.Name == own.Name && r.faults == nil })].at
			d.Origins.Add(fieldpath.Of("spec", "rules").Index(j), source)
			if j == 0 {
				d.Origins.Add(fieldpath.Of("spec"), source)
			}
		}
		if d.Spec.Params == nil {
			p.SetParams(d, v.params, p.Options)
		}
		if p.namespace != "" {
			differences = append(differences, d.Confine(p.namespace, p.Catalog, p.Options)...)
		}
		p.Keep(d)
	}
	return differences
}

// polish leaves out of a spec what is the default, and makes the names of its exceptions differ.
func polish(spec v1alpha1.BylawSpec) v1alpha1.BylawSpec {
	// Where old violations are spared, only a rule on finalizers can mind their removal.
	if spec.Existing == v1alpha1.ExistingDeny && spec.Action == v1alpha1.Enforce || spec.Existing != "" && mentions(spec, "finalizers") {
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

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// qualifier says in a name's letters what sets a variant apart from the first of its policy.
func qualifier(v, first *variant) string {
	var words []string
	if v.Rules[0].Name != first.Rules[0].Name {
		words = append(words, v.Rules[0].Name)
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
