package offer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// maxSelectorBytes, with the bounds in the CRD, keeps the CEL of one consent within the API server's limits.
const maxSelectorBytes = 1024

// consent is the owner's half of an attachment. The controller asks it in Go and admission asks its
// terms in CEL; a property test keeps the two alike.
type consent struct {
	kinds []schema.GroupKind
	// names and globs together are spec.to.namespaces.
	names, globs []string
	glob         *regexp.Regexp
	subtrees     []string
	selector     labels.Requirements
	// unclaimed holds the names, in any of those, that count only for an ordinary namespace.
	unclaimed []string
}

func (w *World) readConsent(o *Offer) (*consent, error) {
	to := o.Spec.To
	c := &consent{subtrees: to.Subtrees, unclaimed: o.Unclaimed}
	if len(to.Namespaces)+len(to.Subtrees) == 0 && to.NamespaceSelector == nil {
		c.subtrees = []string{o.Namespace}
	}
	var patterns []string
	for _, name := range to.Namespaces {
		if expr.IsGlob(name) {
			c.globs, patterns = append(c.globs, name), append(patterns, "(?:"+expr.GlobRegexp(name)+")")
		} else {
			c.names = append(c.names, name)
		}
	}
	selector, err := metav1.LabelSelectorAsSelector(to.NamespaceSelector)
	if err != nil {
		return nil, fmt.Errorf("spec.to.namespaceSelector: %w", err)
	}
	c.selector, _ = selector.Requirements()
	if len(selector.String()) > maxSelectorBytes {
		return nil, fmt.Errorf("spec.to.namespaceSelector is longer than %d characters", maxSelectorBytes)
	}
	if c.glob, err = regexp.Compile(strings.Join(patterns, "|")); err != nil {
		return nil, fmt.Errorf("spec.to.namespaces: %w", err)
	}
	for i, text := range to.Kinds {
		kind, err := w.targetKind(text)
		if err != nil {
			return nil, fmt.Errorf("spec.to.kinds[%d]: %w", i, err)
		}
		c.kinds = appendNew(c.kinds, kind)
	}
	if len(to.Kinds) == 0 {
		w.addDefaultKinds(c, o)
	}
	return c, nil
}

// addDefaultKinds adds the standard kinds, and those that an offered Bylaw matches.
func (w *World) addDefaultKinds(c *consent, o *Offer) {
	for _, standard := range standardKinds {
		c.kinds = appendNew(c.kinds, standard.GroupKind)
	}
	for _, judged := range o.judged {
		if kind, err := w.targetKind(cmp.Or(judged.Group, "core") + "/" + judged.Kind); err == nil && len(c.kinds) < 2*len(standardKinds) {
			c.kinds = appendNew(c.kinds, kind)
		}
	}
}

func (w *World) targetKind(text string) (schema.GroupKind, error) {
	for _, standard := range standardKinds {
		if text == standard.Kind {
			return standard.GroupKind, nil
		}
	}
	targets, err := policy.Targets(v1alpha1.Selector{Kinds: []string{text}}, w.catalog)
	if err != nil {
		return schema.GroupKind{}, err
	}
	kind := schema.GroupKind{Group: targets[0].Group, Kind: targets[0].Kind}
	known, installed := w.Kinds[kind]
	switch {
	case kind.Kind == "" || kind.Group == "*":
		return kind, errors.New("consent names its kinds without wildcards")
	case kind == schema.GroupKind{Kind: "Secret"}:
		return kind, errors.New("the controller never reads Secrets, so none can be a target")
	case installed && !known.Namespaced && kind != NamespaceKind:
		return kind, fmt.Errorf("%s is not namespaced", kind.Kind)
	}
	return kind, nil
}

// refusal says why an object of a kind in a namespace may not attach the offer, or is empty if it may.
func (c *consent) refusal(kind schema.GroupKind, namespace metav1.Object) string {
	name := namespace.GetName()
	_, isSubnamespace := namespace.GetAnnotations()[hnc.AnnotationSubnamespaceOf]
	globbed := len(c.globs) > 0 && c.glob.MatchString(name)
	listed := len(c.names)+len(c.globs) == 0 || slices.Contains(c.names, name)
	inSubtree := func(root string) bool {
		return root == name || labels.Set(namespace.GetLabels()).Has(hnc.TreeLabel(root))
	}
	switch {
	case !slices.Contains(c.kinds, kind):
		return fmt.Sprintf("to.kinds does not hold %s/%s", cmp.Or(kind.Group, "core"), kind.Kind)
	case !listed && !globbed:
		return fmt.Sprintf("to.namespaces does not hold %s", name)
	case !listed && isSubnamespace:
		return fmt.Sprintf("%s is a subnamespace, which a wildcard in to.namespaces never matches", name)
	case len(c.subtrees) > 0 && !slices.ContainsFunc(c.subtrees, inSubtree):
		return fmt.Sprintf("%s is not in the subtree of %s", name, strings.Join(c.subtrees, " or "))
	case !labels.NewSelector().Add(c.selector...).Matches(labels.Set(namespace.GetLabels())):
		return fmt.Sprintf("to.namespaceSelector does not select %s", name)
	case len(c.unclaimed) > 0 && !c.isMetBy(namespace, globbed):
		return fmt.Sprintf("%s fits only by a name that was free when the offer listed it, and a subnamespace gains nothing by taking one; "+
			"list its parent too, or remove the name and add it again", name)
	}
	return ""
}

// isConfined reports whether the offer, by its very words, reaches nothing outside its own subtree.
// The guard on offers sees no tree, and so goes by the same words.
func (o *Offer) isConfined() bool {
	to, own := o.Spec.To, []string{o.Namespace}
	return slices.Equal(to.Subtrees, own) || slices.Equal(to.Namespaces, own) ||
		len(to.Namespaces)+len(to.Subtrees) == 0 && to.NamespaceSelector == nil
}
