package tree

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
)

// A namespace escapes a bylaw by a move into a subtree that the bylaw exempts, or out of one that it
// selects. Admission sees the name of the new parent, but not where that stands. So the controller
// records in RBAC which namespaces lie in such a subtree, and admission asks the authorizer.
const (
	// memberAccount holds those records. No such account exists, and no request has their verb.
	memberAccount = "bylaw-subtrees"
	memberGroup   = "tree.bylaw.dev"
	memberVerb    = "contain"
	// anySubtree stands in a record beside the roots. No namespace has such a name.
	anySubtree = "any.subtree"
	// maxAsked bounds the roots of one bylaw that admission asks about one by one. A policy can afford
	// some 28 calls of the authorizer. Past the bound, a destination in any such subtree counts as exempt.
	maxAsked = 16
)

// boundaries holds the roots of the subtrees that a bylaw treats differently from their surroundings.
type boundaries struct{ exempt, selected sets.Set[string] }

func boundariesOf(bylaw compile.Bylaw) boundaries {
	b := boundaries{sets.New[string](), sets.New[string]()}
	for selector, relaxes := range selectors(bylaw.Spec) {
		inside, outside := b.selected, b.exempt
		if relaxes {
			inside, outside = outside, inside
		}
		inside.Insert(selector.Subtrees...)
		_, roots := singledOut(selector.NamespaceSelector, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpExists)
		inside.Insert(roots...)
		_, roots = singledOut(selector.NamespaceSelector, metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpDoesNotExist)
		outside.Insert(roots...)
	}
	// The guard of moves sees to a Bylaw's own subtree, and the system's namespaces have no children.
	unguarded := append(slices.Clip(systemNamespaces), bylaw.Namespace)
	return boundaries{b.exempt.Delete(unguarded...), b.selected.Delete(unguarded...)}
}

// Boundaries returns the roots of the subtrees whose members the Reservations of some bylaws ask about.
func Boundaries(bylaws []compile.Bylaw) sets.Set[string] {
	roots := sets.New[string]()
	for _, bylaw := range bylaws {
		b := boundariesOf(bylaw)
		roots.Insert(slices.Concat(b.exempt.UnsortedList(), b.selected.UnsortedList())...)
	}
	return roots
}

// Membership returns the grant that records which of the Boundaries a namespace lies below, if any.
// While those are not known, they are nil, and every ancestor counts. The grant must be written before
// the copies that make anyone an admin of the namespace.
func Membership(namespace *corev1.Namespace, boundaries sets.Set[string]) []Grant {
	above := slices.DeleteFunc(Ancestors(namespace.Labels), func(name string) bool { return boundaries != nil && !boundaries.Has(name) })
	if len(above) == 0 {
		return nil
	}
	return []Grant{newGrant(namespace, "bylaw:subtree-member:"+namespace.Name,
		[]rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: v1alpha1.SystemNamespace, Name: memberAccount}},
		rbacv1.PolicyRule{APIGroups: []string{memberGroup}, Resources: append(above, anySubtree), ResourceNames: []string{namespace.Name}, Verbs: []string{memberVerb}})}
}

// reserveMoves returns the bylaw that keeps tenants from moving a namespace out of the reach of another, if it needs one.
func reserveMoves(of compile.Bylaw) []compile.Bylaw {
	b := boundariesOf(of)
	if len(b.exempt)+len(b.selected) == 0 {
		return nil
	}
	isIn := func(root expr.Expr) expr.Expr {
		return expr.Template("_0 + _1 in namespaceObject.metadata.?labels.orValue({})", root, expr.String(hnc.LabelTreeSuffix))
	}
	holdsParent := func(root expr.Expr) expr.Expr {
		return expr.Template("variables.to != '' && authorizer.serviceAccount(_1, _2).group(_3).resource(_0).name(variables.to).check(_4).allowed()",
			root, expr.String(v1alpha1.SystemNamespace), expr.String(memberAccount), expr.String(memberGroup), expr.String(memberVerb))
	}
	reservation := reserve(of, "moves", hnc.ResourceHierarchies, admissionv1.Create, admissionv1.Update, admissionv1.Delete)
	spec := &reservation.Spec
	spec.Existing = v1alpha1.ExistingDeny
	spec.Variables = append(spec.Variables,
		v1alpha1.Variable{Name: "from", Expression: "oldObject == null ? '' : string(oldObject.?spec.?parent.orValue(''))"},
		v1alpha1.Variable{Name: "to", Expression: "object == null ? '' : string(object.?spec.?parent.orValue(''))"})
	spec.Match.Conditions = []v1alpha1.Condition{
		{Expression: "variables.from != variables.to && !has(namespaceObject.metadata.deletionTimestamp)"},
		{Expression: expr.Print(expr.Not(expr.Has(expr.Ident("namespaceObject"), "metadata", "annotations", hnc.AnnotationSubnamespaceOf)))},
	}
	// One expression can afford two calls, and a variable is an expression of its own.
	ask := func(name string, root string) expr.Expr {
		spec.Variables = append(spec.Variables, v1alpha1.Variable{Name: name, Expression: expr.Print(holdsParent(expr.String(root)))})
		return expr.Variable(name)
	}
	add := func(name string, safe expr.Expr, fault string) {
		spec.Rules = append(spec.Rules, v1alpha1.Rule{
			Name: name, Require: expr.Print(expr.Or(expr.Variable(entitled), safe)),
			Message: "this move would take the namespace " + fault + "; " + askEntitled(of),
		})
	}
	root := expr.Ident("root")
	if roots := sets.List(b.exempt); len(roots) > 0 {
		belowAny, entered := ask("belowAny", anySubtree), expr.Loop(expr.Strings(roots...), "exists", "root", expr.Not(isIn(root)))
		if len(roots) <= maxAsked {
			entered = expr.False
			for i, name := range roots {
				entered = expr.Or(entered, expr.And(expr.Not(isIn(expr.String(name))), ask(fmt.Sprint("below", i), name)))
			}
		}
		to := expr.Variable("to")
		add("into-exemption", expr.Not(expr.Or(expr.And(expr.OneOf(to, roots...), expr.Not(isIn(to))), expr.And(belowAny, entered))),
			"into a subtree for which the bylaw "+of.Key()+" is relaxed")
	}
	if roots := sets.List(b.selected); len(roots) > 0 {
		// A subtree that the namespace is the root of moves along.
		stays := expr.Or(expr.Not(isIn(root)), expr.Template("root in [variables.to, request.namespace]"), holdsParent(root))
		add("out-of-match", expr.Loop(expr.Strings(roots...), "all", "root", stays), "out of a subtree that the bylaw "+of.Key()+" selects")
	}
	return []compile.Bylaw{reservation}
}
