// Package index holds what a bylaw looks up, in a form that the API server's CEL can search.
//
// A Plan says which objects a bylaw reads, which of their fields, and by which key it finds them.
// An Index takes objects, and gives the data of one ConfigMap. A Reader gives the CEL that reads that
// ConfigMap back. The controller fills an Index from a cluster, and the offline commands from files.
//
// The API server converts each key of a parameter for each request, and CEL can neither hash nor
// parse JSON. So the entries of a table are sorted and packed into a bounded number of strings, the
// buckets. A request finds its bucket in a short directory, and cuts its entry out of that bucket.
package index

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Plan describes one index. It is plain data, and bylaws with equal plans share their index.
type Plan struct {
	Tables []Table `json:"tables,omitempty"`
	// Clock adds the time at which the index was written.
	Clock bool `json:"clock,omitempty"`
}

// Source is a set of objects of one kind.
type Source struct {
	Group string `json:"group,omitempty"`
	// Version is empty if any will do. Kind or Resource is empty for a kind that the compiler did not know.
	Version  string `json:"version,omitempty"`
	Kind     string `json:"kind,omitempty"`
	Resource string `json:"resource,omitempty"`
	// Namespace, Name and the label selector narrow the set, unless they are empty.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Selector  string `json:"selector,omitempty"`
	// Optional makes the set empty on a cluster without the kind. Otherwise its tables are unavailable there.
	Optional bool `json:"optional,omitempty"`
}

// Table is one way to find the objects of a source.
type Table struct {
	Source `json:",inline"`

	// ByNamespace and Key say what an object is found by. With neither, the table is one list.
	ByNamespace bool    `json:"byNamespace,omitempty"`
	Key         *Column `json:"key,omitempty"`
	// Where leaves out the objects that no expression can care for.
	Where *Filter `json:"where,omitempty"`
	// Unique is set if two objects with one key are a violation.
	Unique bool `json:"unique,omitempty"`
	// Row is what is kept of each object.
	Row *Shape `json:"row"`
}

// IsWholeKind reports whether a read of the table goes through every object of its kind.
func (t Table) IsWholeKind() bool {
	return t.Key == nil && t.Where == nil && !t.ByNamespace && t.Namespace == "" && t.Name == "" && t.Selector == ""
}

// Column is the values that an object has at a path.
type Column struct {
	Path fieldpath.Path `json:"path"`
	// MapKeys makes [*] on a map lead to its keys, as a loop in CEL does, and not to its values.
	MapKeys bool `json:"mapKeys,omitempty"`
	// Default, if set, is the value where a field on the path is absent.
	Default *string `json:"default,omitempty"`
}

// Filter passes an object that has one of the values in a column, or one that the RE2 pattern matches.
type Filter struct {
	Column `json:",inline"`

	OneOf   []string `json:"oneOf,omitempty"`
	Pattern string   `json:"pattern,omitempty"`
}

// IsZero reports whether there is nothing to index.
func (p Plan) IsZero() bool { return len(p.Tables) == 0 && !p.Clock }

// JSON returns the plan as it is stored beside its index.
func (p Plan) JSON() string {
	text, _ := json.Marshal(p) // It holds only strings, numbers and containers of them.
	return string(text)
}

// ParsePlan is the reverse of JSON.
func ParsePlan(text string) (plan Plan, err error) {
	err = json.Unmarshal([]byte(text), &plan)
	for _, planned := range plan.Tables {
		err = errors.Join(err, (&table{Table: planned}).parse())
	}
	return plan, err
}

// Name returns the name of the plan's ConfigMap. It changes with the plan, so that a policy never
// reads an index that was written for another version of it.
func (p Plan) Name() string {
	const hashLength = 12
	subject := "clock"
	if len(p.Tables) > 0 {
		subject = strings.ToLower(cmp.Or(p.Tables[0].Resource, p.Tables[0].Kind))
	}
	return "index-" + subject + "-" + digest.Of([]byte(p.JSON()))[:hashLength]
}

// Sources returns the sources of the tables, each once.
func (p Plan) Sources() []Source {
	var sources []Source
	for _, t := range p.Tables {
		if !slices.Contains(sources, t.Source) {
			sources = append(sources, t.Source)
		}
	}
	return sources
}

// String names the kind as kubectl does, such as ingresses.networking.k8s.io.
func (s Source) String() string {
	return runtimeschema.GroupResource{Group: s.Group, Resource: cmp.Or(s.Resource, s.Kind)}.String()
}

// IsSecret reports whether the objects are Secrets.
func (s Source) IsSecret() bool { return s.Group == "" && s.Resource == "secrets" }

// Holds reports whether objects of a kind belong to the source, whatever their version.
// A source that has only a plural must go by how such a kind is usually spelt.
func (s Source) Holds(kind runtimeschema.GroupKind) bool {
	if s.Kind != "" || s.Group != kind.Group {
		return s.Group == kind.Group && s.Kind == kind.Kind
	}
	singular := strings.ToLower(kind.Kind)
	return slices.Contains([]string{singular, singular + "s", singular + "es", strings.TrimSuffix(singular, "y") + "ies"}, s.Resource)
}
