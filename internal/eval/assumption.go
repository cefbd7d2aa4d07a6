package eval

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/diag"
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

// asksForUser reports whether CEL reads more of the user than whether it is a node, which nobody who
// applies manifests is. Every policy that comes from Kyverno asks that much.
func asksForUser(text string) bool {
	return strings.Count(text, "userInfo") > strings.Count(text, `"system:nodes" in request.userInfo`)
}
