package admission

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Generator is the generate entries of one bylaw. It is work for the controller, and no API server sees it.
// A kind in it that the catalog lacks has no Resource.
type Generator struct {
	// Bylaw is the name of the bylaw, and Policy the name to report.
	Bylaw, Policy string
	// Selection is a bylaw with one rule for each entry, which every trigger breaks. So matches, exceptions
	// and actions mean here what they mean for validation.
	Selection v1alpha1.BylawSpec
	Triggers  []schema.Kind
	// Exempt lists the namespaces that are no triggers and hold none.
	Exempt []string
	Params map[string]any
	// Lookups holds those that an entry reads.
	Lookups []Listing
	Entries []*GenerateEntry
}

// Listings returns the lookups, and the sources of the copies.
func (g *Generator) Listings() []Listing {
	listings := slices.Clone(g.Lookups)
	for _, entry := range g.Entries {
		if entry.Source != nil {
			listings = append(listings, *entry.Source)
		}
	}
	return listings
}

// GenerateEntry is one compiled entry.
type GenerateEntry struct {
	v1alpha1.Generate
	// Kind is that of the objects which it makes.
	Kind schema.Kind
	// Values holds the variables that it reads, those of the bylaw among them.
	Values map[string]cel.Program
	// Items and Condition are ForEach and When, or nil.
	Items, Condition cel.Program
	// Template gives the object. For a copy it gives only the metadata that replaces the source's.
	Template Template
	// Source finds what to copy. It is nil if the entry has an object of its own.
	Source *Listing
	// Steerable is true if values of the trigger or of other objects choose the namespace.
	Steerable bool
	// Binds holds the kind and name of the role that a generated binding grants, or nothing if they are not constants.
	Binds struct{ Kind, Name string }
}

// Listing finds stored objects.
type Listing struct {
	Name     string
	Kind     schema.Kind
	Optional bool
	// Everywhere searches all namespaces. Otherwise Namespace names one, or without it the trigger does.
	Everywhere            bool
	Namespace, ObjectName *Template
	Selector              labels.Selector
}

// Template is a JSON value with CEL in it. At most one of Parts, Items and Fields is set, and otherwise it is Constant.
type Template struct {
	At       fieldpath.Path
	Constant any
	// Parts are joined to a text. A single one gives its value, of whatever type.
	Parts  []TemplatePart
	Items  []Template
	Fields []TemplateField
}

// TemplatePart is plain text, or else the program of one ${…}.
type TemplatePart struct {
	Text    string
	Program cel.Program
}

// TemplateField is an entry of a map.
type TemplateField struct{ Key, Value Template }

// String prints what the generator watches and makes.
func (g *Generator) String() string {
	var text strings.Builder
	for _, entry := range g.Entries {
		verb := "makes"
		if entry.Source != nil {
			verb = "copies"
		}
		for _, trigger := range g.Triggers {
			fmt.Fprintf(&text, "%s/%s: for each %s, %s a %s\n", g.Bylaw, entry.Name, trigger.Kind, verb, entry.Kind.Kind)
		}
	}
	return text.String()
}
