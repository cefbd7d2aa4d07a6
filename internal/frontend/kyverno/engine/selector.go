package engine

import (
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/settings"
)

// splitSelector takes the matchLabels that have wildcards out of a selector.
func splitSelector(selector *metav1.LabelSelector) (exact *metav1.LabelSelector, globs map[string]string) {
	if selector == nil {
		return nil, nil
	}
	exact, globs = selector.DeepCopy(), maps.Clone(selector.MatchLabels)
	maps.DeleteFunc(exact.MatchLabels, func(key, value string) bool { return expr.IsGlob(key + value) })
	maps.DeleteFunc(globs, func(key, value string) bool { return !expr.IsGlob(key + value) })
	return exact, globs
}

// hasEntries tests whether a map has, for each pair of globs, an entry that matches both.
func hasEntries(set symbolic.Value, wanted map[string]string) expr.Expr {
	test := expr.True
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		matches := func(value symbolic.Value) expr.Expr { return symbolic.Glob(symbolic.Const(wanted[key]), value) }
		if !expr.IsGlob(key) {
			test = expr.And(test, set.Field(key).When(symbolic.String, matches))
			continue
		}
		test = expr.And(test, set.Entries().Exists(func(e symbolic.Entry) expr.Expr {
			return expr.And(symbolic.Glob(symbolic.Const(key), e.Key), matches(e.Value))
		}))
	}
	return test
}

func selects(selector *metav1.LabelSelector, labels symbolic.Value) expr.Expr {
	if !convert.Selects(selector) {
		return expr.True
	}
	test := hasEntries(labels, selector.MatchLabels)
	for _, requirement := range selector.MatchExpressions {
		found := labels.Field(requirement.Key).When(symbolic.String, func(value symbolic.Value) expr.Expr {
			return expr.Or(expr.Bool(len(requirement.Values) == 0), expr.OneOf(value.Expr(), requirement.Values...))
		})
		if requirement.Operator == metav1.LabelSelectorOpNotIn || requirement.Operator == metav1.LabelSelectorOpDoesNotExist {
			found = simplify.Not(found)
		}
		test = expr.And(test, found)
	}
	return test
}

func isSubject(subjects []rbacv1.Subject) expr.Expr {
	var users, groups []string
	for _, subject := range subjects {
		switch subject.Kind {
		case rbacv1.GroupKind:
			groups = append(groups, subject.Name)
		case rbacv1.ServiceAccountKind:
			users = append(users, serviceAccountPrefix+subject.Namespace+":"+subject.Name)
		default:
			users = append(users, subject.Name)
		}
	}
	return expr.Or(expr.Bool(len(subjects) == 0), settings.Users{Names: users, Groups: groups}.Test())
}
