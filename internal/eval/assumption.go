package eval

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/controlplane"
)

// Assumption is something that a verdict rests on although nobody supplied it.
type Assumption struct {
	Topic Topic
	// Subject names the namespace, user, parameter object or kind.
	Subject string
}

// Topic is a kind of assumption. It is the ID of its diagnostic.
type Topic string

// The topics.
const (
	AssumedNamespace  Topic = "assumed-namespace"
	AssumedUser       Topic = "assumed-user"
	AssumedNoParams   Topic = "assumed-no-params"
	AssumedConversion Topic = "assumed-conversion"
	// AssumedKind is made by whoever guesses the resource and scope of a kind.
	AssumedKind Topic = "assumed-kind"
	// AssumedDefault is made by whoever gives a variable of Flux its default.
	AssumedDefault Topic = "assumed-default"
	// AssumedValue is made by whoever sends stand-ins for hidden values to an API server.
	AssumedValue Topic = "assumed-value"
)

var wordings = map[Topic]struct{ message, remedy string }{
	AssumedNamespace: {
		"a policy reads a Namespace that was not supplied, which is taken to have no labels but its name: %s",
		"supply it with --with",
	},
	AssumedUser: {
		"a policy reads the user, who is taken to be an ordinary one: %s",
		"name one with --as and --as-group",
	},
	AssumedNoParams: {
		"a binding refers to parameters that were not supplied, which are taken not to exist: %s",
		"supply them with --with",
	},
	AssumedConversion: {
		"a policy names another version of a custom resource, which is taken to have the same fields: %s",
		"if a webhook converts it, ask the cluster with --server",
	},
	AssumedDefault: {
		"a variable is taken to have its default: %s",
		"give it another value with --var",
	},
	AssumedValue: {
		"the API server judged stand-ins for encrypted values, and variables as they are written, in: %s",
		"decrypt the files first, and give variables their values with --var",
	},
	AssumedKind: {
		"no schema is known, so policies judge the object as written, and its plural and scope are guessed: %s",
		"supply the CRD with --with, or correct the apiVersion",
	},
}

// maxSubjects keeps a diagnostic readable when a repository has a thousand namespaces.
const maxSubjects = 10

// Describe returns one warning for each topic among the assumptions.
func Describe(assumptions []Assumption) diag.List {
	subjects := map[Topic][]string{}
	for _, a := range assumptions {
		subjects[a.Topic] = append(subjects[a.Topic], a.Subject)
	}
	var list diag.List
	for _, topic := range slices.Sorted(maps.Keys(subjects)) {
		names := slices.Compact(slices.Sorted(slices.Values(subjects[topic])))
		text := strings.Join(names[:min(len(names), maxSubjects)], ", ")
		if len(names) > maxSubjects {
			text += fmt.Sprintf(" and %d more", len(names)-maxSubjects)
		}
		list = append(list, diag.Diagnostic{
			ID: string(topic), Severity: diag.Warning,
			Message: fmt.Sprintf(wordings[topic].message, text), Remedy: wordings[topic].remedy,
		})
	}
	return list
}

// asksForUser reports whether CEL reads more of the user than whether it is a part of the control plane, which nobody
// who applies manifests is. The compiler's exemptions ask that much, and so does every policy that comes from Kyverno.
func asksForUser(e expr.Expr) bool {
	if operand, access, ok := expr.AsAccess(e); ok {
		return access.Key == userInfo || asksForUser(operand)
	}
	operands := expr.Children(e)
	isTest := slices.Contains([]string{operators.Equals, operators.NotEquals, operators.In, "matches"}, e.AsCall().FunctionName())
	return (!isTest || !slices.ContainsFunc(operands, namesControlPlane)) && slices.ContainsFunc(operands, asksForUser)
}

const userInfo = "userInfo"

// namesControlPlane reports whether a constant holds only users or groups of the control plane, or is a pattern that starts with one.
func namesControlPlane(e expr.Expr) bool {
	if expr.IsPlainList(e) {
		return !slices.ContainsFunc(expr.Children(e), func(item expr.Expr) bool { return !namesControlPlane(item) })
	}
	text, _ := expr.AsString(e)
	text = strings.TrimPrefix(text, "^(")
	return text == user.NodesGroup || text == v1alpha1.ControllerUser ||
		slices.ContainsFunc(controlplane.Identities, func(identity controlplane.Identity) bool { return strings.HasPrefix(text, identity.User) })
}
