package lookup

import (
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// review gives a field of the spec of a SubjectAccessReview, or nil if it is absent.
type review func(path ...string) expr.Expr

func isReview(group, resource string) bool {
	return group == "authorization.k8s.io" && (resource == "subjectaccessreviews" || resource == "localsubjectaccessreviews")
}

// groupsDifference holds for a review that names no groups.
const groupsDifference = "the access review counts the rights that the user has through groups, which Kyverno's leaves out unless it is given them"

// allowed returns the review's answer. The authorizer can be asked only about the request's user, or a ServiceAccount.
func (r review) allowed() expr.Expr {
	check := r.principal()
	with := func(method string, value expr.Expr) {
		if text, constant := constantOf(value); !constant {
			check = expr.Method(check, method, value)
		} else if text != "" || method == "group" {
			check = expr.Method(check, method, expr.String(text))
		}
	}
	attributes := "resourceAttributes"
	if path := r("nonResourceAttributes", "path"); path != nil {
		attributes = "nonResourceAttributes"
		with("path", path)
	} else {
		if resource, constant := constantOf(r(attributes, "resource")); constant && resource == "" {
			symbolic.Refuse(refusal, "the access review names no resource")
		}
		for _, key := range []string{"group", "resource", "subresource", "namespace", "name"} {
			with(key, r(attributes, key))
		}
	}
	verb := r(attributes, "verb")
	if verb == nil {
		symbolic.Refuse(refusal, "the access review names no verb")
	}
	return expr.Method(expr.Method(check, "check", verb), "allowed")
}

func (r review) principal() expr.Expr {
	const accountPrefix = "system:serviceaccount:"
	authorizer, user := expr.Ident("authorizer"), r("user")
	if user != nil && reads(user, "request.userInfo.username") {
		return authorizer
	}
	if user != nil {
		if start, _ := expr.AsString(expr.Terms(operators.Add, bare(user))[0]); strings.HasPrefix(start, accountPrefix) {
			return expr.Template(`_0.serviceAccount(_1.split(":")[2], _1.split(":")[3])`, authorizer, user)
		}
	}
	symbolic.Refuse(refusal, "the access review is about someone who is neither the request's user nor a ServiceAccount, and the API server's authorizer can be asked about no other")
	return nil
}
