package kyverno

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
)

// memo holds translations of one rule that never asked for the operation or the old object.
// Most rules do not, and so a creation, an update and its replay can share one.
type memo[T any] []remembered[T]

type remembered[T any] struct {
	sight
	given  expr.Expr
	result T
}

// sight is all else that a translation can learn of its view.
type sight struct {
	target               *target
	subject              string
	deleting, spelledOut bool
}

// of returns what a function makes of the scope of a whole rule and of some given trees.
func (m *memo[T]) of(s scope, given expr.Expr, translate func() T) T {
	own := sight{s.target, s.subject(), s.operation == admissionv1.Delete, s.spelledOut}
	for _, earlier := range *m {
		if earlier.sight == own && simplify.Same(earlier.given, given) {
			return earlier.result
		}
	}
	before := s.operationReads
	result := translate()
	if s.operationReads == before && !s.byOperation {
		*m = append(*m, remembered[T]{own, given, result})
	}
	return result
}
