package parse

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

func (p *parser) parseMatch(at fieldpath.Path, source v1alpha1.Match, relaxes bool) policy.Match {
	parsed := policy.Match{Selector: p.parseSelector(at, source.Selector, relaxes)}
	if source.AnyOf != nil {
		parsed.AnyOf = []policy.Selector{}
	}
	for i, alternative := range source.AnyOf {
		parsed.AnyOf = append(parsed.AnyOf, p.parseSelector(at.Key("anyOf").Index(i), alternative, relaxes))
	}
	return parsed
}

func (p *parser) parseSelector(at fieldpath.Path, source v1alpha1.Selector, relaxes bool) policy.Selector {
	s := policy.Selector{Selector: source, At: at, Relaxes: relaxes}
	if len(source.Kinds) > 0 && len(source.Resources) > 0 {
		p.Errorf("invalid-match", at.Key("resources"), "resources stands instead of kinds, not beside it")
	}
	add := func(at fieldpath.Path, target policy.Target, err error) {
		if err != nil {
			p.Errorf("unknown-kind", at, "%v", err)
			return
		}
		s.Targets = append(s.Targets, target)
	}
	for i, text := range source.Kinds {
		target, err := policy.KindTarget(text, p.Catalog)
		add(at.Key("kinds").Index(i), target, err)
	}
	for i, text := range source.Resources {
		target, err := policy.ResourceTarget(text, p.Catalog)
		add(at.Key("resources").Index(i), target, err)
	}
	for i, operation := range source.Operations {
		oneOf(p.Collector, at.Key("operations").Index(i), operation, append(slices.Clip(policy.AllOperations), admissionv1.OperationAll)...)
	}
	for i, root := range source.Subtrees {
		if expr.IsGlob(root) {
			p.Errorf("invalid-match", at.Key("subtrees").Index(i), "%q is a glob, and a subtree needs the name of its root", root)
		}
	}
	s.NamespaceLabels = p.parseLabels(at.Key("namespaceSelector"), source.NamespaceSelector)
	s.ObjectLabels = p.parseLabels(at.Key("objectSelector"), source.ObjectSelector)
	for i, condition := range source.Conditions {
		s.Tests = append(s.Tests, p.parseTest(at.Key("conditions").Index(i), condition.Expression, false))
	}
	return s
}

func (p *parser) parseLabels(at fieldpath.Path, source *metav1.LabelSelector) labels.Requirements {
	parsed, err := metav1.LabelSelectorAsSelector(source)
	if err != nil {
		p.Errorf("invalid-match", at, "%v", err)
		return nil
	}
	requirements, _ := parsed.Requirements()
	return requirements
}
