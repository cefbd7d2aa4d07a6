package offer

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// terms is a consent as CEL constants, which one fixed expression reads. CEL's type checker takes
// time that grows with the square of the comparisons in an expression, and only linearly with its strings.
//
// They speak of the facts of a request: "kind:GROUP/KIND", "name:NAMESPACE", "ordinary:NAMESPACE" unless
// that is a subnamespace, and "KEY" and "KEY=VALUE" for each label of the namespace.
type terms struct {
	// needs holds lists of facts. One of each list must be true.
	needs expr.Expr
	// forbids holds facts that must not be true.
	forbids expr.Expr
	// glob is a regular expression. If it matches the name of a namespace that is no subnamespace, globbed is a fact.
	glob expr.Expr
}

const (
	globbed  = "name:*"
	ordinary = "ordinary:"
)

// requestKind is the fact of a request's kind.
func requestKind() expr.Expr {
	return expr.Template("'kind:' + request.kind.group + '/' + request.kind.kind")
}

func kindFacts(kinds ...schema.GroupKind) []string {
	facts := make([]string, len(kinds))
	for i, kind := range kinds {
		facts[i] = "kind:" + kind.Group + "/" + kind.Kind
	}
	return facts
}

func (c *consent) terms() terms {
	wanted, forbids := c.namespaceFacts()
	var needs []expr.Expr
	for _, facts := range append([][]string{kindFacts(c.kinds...)}, wanted...) {
		needs = append(needs, expr.Strings(facts...))
	}
	return terms{needs: expr.List(needs...), forbids: expr.Strings(forbids...), glob: expr.String(c.glob.String())}
}

// namespaceFacts returns the terms that are about the namespace.
func (c *consent) namespaceFacts() (needs [][]string, forbids []string) {
	var names, subtrees []string
	for _, name := range c.names {
		names = append(names, "name:"+name)
	}
	if len(c.globs) > 0 {
		names = append(names, globbed)
	}
	for _, root := range c.subtrees {
		subtrees = append(subtrees, "name:"+root, hnc.TreeLabel(root))
	}
	need := func(facts []string) {
		for i, fact := range facts {
			facts[i] = c.narrowed(fact)
		}
		if len(facts) > 0 {
			needs = append(needs, slices.Compact(facts))
		}
	}
	need(names)
	need(subtrees)
	for _, requirement := range c.selector {
		var facts []string
		for _, value := range requirement.Values().List() {
			facts = append(facts, requirement.Key()+"="+value)
		}
		if len(facts) == 0 {
			facts = []string{requirement.Key()}
		}
		if operator := requirement.Operator(); operator == selection.NotIn || operator == selection.DoesNotExist {
			forbids = append(forbids, facts...)
		} else {
			need(facts)
		}
	}
	return needs, forbids
}

// narrowed turns a fact about an unclaimed name into one that no subnamespace has, nor any namespace below one.
func (c *consent) narrowed(fact string) string {
	name, depth, _ := strings.Cut(fact, hnc.LabelTreeSuffix)
	if name == fact {
		name = strings.TrimPrefix(strings.TrimPrefix(fact, "name:"), corev1.LabelMetadataName+"=")
	}
	switch {
	case name == fact || !slices.Contains(c.unclaimed, name):
		return fact
	case depth == "" || depth == "=0":
		return ordinary + name
	}
	return "never:"
}

// isMetBy tests a namespace's facts against the needs.
func (c *consent) isMetBy(namespace metav1.Object, fitsGlob bool) bool {
	facts := sets.New("name:" + namespace.GetName())
	if _, isSubnamespace := namespace.GetAnnotations()[hnc.AnnotationSubnamespaceOf]; !isSubnamespace {
		if facts.Insert(ordinary + namespace.GetName()); fitsGlob {
			facts.Insert(globbed)
		}
	}
	for key, value := range namespace.GetLabels() {
		facts.Insert(key, key+"="+value)
	}
	needs, _ := c.namespaceFacts()
	return !slices.ContainsFunc(needs, func(need []string) bool { return !facts.HasAny(need...) })
}

// hold tests the terms against the request.
func (t terms) hold() expr.Expr {
	// The API server gives a Namespace no namespaceObject.
	requestHome := expr.Template("(request.kind.group == '' && request.kind.kind == 'Namespace' ? dyn(object) : dyn(namespaceObject)).metadata")
	home := expr.Ident("home")
	facts := expr.Sum(
		expr.List(requestKind(), expr.Template("'name:' + string(_0.name)", home)),
		expr.Template("_0.?labels.orValue({}).map(key, string(key))", home),
		expr.Template("_0.?labels.orValue({}).map(key, string(key) + '=' + string(_0.labels[key]))", home),
		expr.Template("_2 ? [] : [_4 + string(_0.name)] + (_0.name.matches(_1) ? [_3] : [])",
			home, t.glob, expr.Has(home, "annotations", hnc.AnnotationSubnamespaceOf), expr.String(globbed), expr.String(ordinary)))
	test := expr.Template("_0.all(need, need.exists(fact, fact in _2)) && !_1.exists(fact, fact in _2)", t.needs, t.forbids, expr.Ident("facts"))
	return expr.Let("home", requestHome, expr.Let("facts", facts, test))
}

// size returns how many bytes the terms add to admission.
func (t terms) size() int { return len(expr.Print(expr.List(t.needs, t.forbids, t.glob))) }
