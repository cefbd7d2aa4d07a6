// Package convert holds what the translators of other engines' policies share: their input and
// result, and the parts of the admission API that several of those engines have borrowed.
package convert

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Input is what a translator reads.
type Input struct {
	// Policies holds the objects of the translator's own format, in input order.
	Policies []*manifest.Object
	// Context holds the objects that policies may refer to, such as their parameters.
	Context []*manifest.Object
	// Catalog holds the known kinds. It is required.
	Catalog *schema.Catalog
	// Namespace is that of a namespaced object that names none. The default is "default".
	Namespace string
	// Trees keeps the CEL that the translator prints or parses, for the compiler.
	Trees *expr.Trees
	// Lookups collects what the policies read of the cluster.
	Lookups *Lookups
	Options
}

// NamespaceOf returns the namespace that an object of a namespaced kind is in.
func (in Input) NamespaceOf(object *manifest.Object) string {
	return cmp.Or(object.GetNamespace(), in.Namespace, metav1.NamespaceDefault)
}

// Options steers a translation.
type Options struct {
	// Version is the oldest API server that the bylaws must compile for. CEL that it lacks is rewritten.
	Version expr.Version
	// ParamsNamespace, if set, moves parameters out of the bylaws, into ConfigMaps in that namespace.
	ParamsNamespace string
	// AsWritten takes policies as their engine's command line does in a test, without the settings of any installation.
	AsWritten bool
	// Unchecked is set if that test judges objects that no API server has held to their schema.
	Unchecked bool
	// Values holds what such a test gives for Kyverno's variables, as one tree.
	Values map[string]any
	// ForCluster says that the bylaws are to be applied, so that an exception which may be a tenant's is refused.
	ForCluster bool
	// ExceptionNamespace is where PolicyExceptions may reach beyond their own namespace, or * for everywhere.
	ExceptionNamespace string
	// Now is the moment from which a time to live counts, where its object has not been created yet.
	Now time.Time
}

// Result is what a translator makes of its input.
type Result struct {
	// Bylaws locate their fields in the original files.
	Bylaws []compile.Bylaw
	// Objects are further objects that the bylaws need, such as ConfigMaps.
	Objects []*unstructured.Unstructured
	// Outcomes has an entry for every rule of the input.
	Outcomes    []Outcome
	Diagnostics diag.List
}

// Status says how well a rule came through.
type Status string

// The statuses.
const (
	// Exact means that the bylaw gives the verdicts of the original.
	Exact Status = "exact"
	// Differs means that there is a bylaw, which departs from the original as the notes say.
	Differs Status = "differs"
	// Inactive means that the original has no effect, so that no bylaw is needed.
	Inactive Status = "inactive"
	// Unsupported means that the rule asks for what the API server cannot do.
	Unsupported Status = "unsupported"
	// Invalid means that the rule is broken, or that something it refers to is missing.
	Invalid Status = "invalid"
)

// Outcome is what became of one rule.
type Outcome struct {
	// Kind and Policy name the original: NAME, or NAMESPACE/NAME.
	Kind   string `json:"kind"`
	Policy string `json:"policy"`
	// Rule is empty if the outcome is that of the whole object.
	Rule   string `json:"rule,omitempty"`
	Status Status `json:"status"`
	// Position is that of the first fault, or else of the rule.
	diag.Position
	// Notes say how the bylaw differs, or why there is none.
	Notes []string `json:"notes,omitempty"`
	// Object is the position of the original, which tells it from others of its name.
	Object diag.Position `json:"-"`
}

// PolicyName returns the name of the original without its namespace.
func (o Outcome) PolicyName() string { return o.Policy[strings.LastIndex(o.Policy, "/")+1:] }

// IsIn reports whether a bylaw holds what the rule became.
func (o Outcome) IsIn(b compile.Bylaw) bool {
	return (o.Status == Exact || o.Status == Differs) && o.PolicyName() == b.ReportedName() && o.Object == b.Locate.At(nil) &&
		(o.Rule == "" || slices.Contains(RuleNames(b.Spec), o.Rule))
}

// RuleNames returns the names of a bylaw's rules and generate entries.
func RuleNames(spec v1alpha1.BylawSpec) []string {
	var names []string
	for _, rule := range spec.Rules {
		names = append(names, rule.Name)
	}
	for _, entry := range spec.Generate {
		names = append(names, entry.Name)
	}
	return names
}

// Source is a place in an original object.
type Source struct {
	Object *manifest.Object
	Path   fieldpath.Path
}

// At returns the source at a path of keys in an object.
func At(object *manifest.Object, keys ...string) Source {
	return Source{Object: object, Path: fieldpath.Of(keys...)}
}

// Key returns the source further down, through the keys.
func (s Source) Key(keys ...string) Source { return Source{s.Object, s.Path.Key(keys...)} }

// Index returns the source of an item of a list.
func (s Source) Index(i int) Source { return Source{s.Object, s.Path.Index(i)} }

// Position returns the file and line.
func (s Source) Position() diag.Position { return s.Object.Locate(s.Path) }

// Policy returns the name of the object: NAME, or NAMESPACE/NAME.
func (s Source) Policy() string {
	return compile.Bylaw{Namespace: s.Object.GetNamespace(), Name: s.Object.GetName()}.Key()
}

// Diagnostic describes a fault at the source.
func (s Source) Diagnostic(severity diag.Severity, id, message, remedy string) diag.Diagnostic {
	return diag.Diagnostic{
		ID: id, Severity: severity, Position: s.Position(), Policy: s.Policy(), Path: s.Path.String(),
		Message: message, Remedy: remedy,
	}
}

// Append adds another result to this one.
func (r *Result) Append(other Result) {
	r.Bylaws = append(r.Bylaws, other.Bylaws...)
	r.Objects = append(r.Objects, other.Objects...)
	r.Outcomes = append(r.Outcomes, other.Outcomes...)
	r.Report(other.Diagnostics...)
}

// Converted records that a rule became part of a bylaw: exactly, or with the given differences.
func (r *Result) Converted(at Source, rule string, differences ...string) {
	status := Exact
	if len(differences) > 0 {
		status = Differs
	}
	r.record(at, rule, status, at.Position(), differences)
}

// Skipped records that a rule has no effect in its own engine, and warns of it.
func (r *Result) Skipped(at Source, rule, why string) {
	warning := at.Diagnostic(diag.Warning, "inactive-policy", why, "")
	r.record(at, rule, Inactive, warning.Position, []string{Note(warning)})
	r.Report(warning)
}

// Refused records that a rule did not become part of a bylaw, and reports the faults, of which
// there must be at least one.
func (r *Result) Refused(at Source, rule string, faults ...diag.Diagnostic) {
	status := Unsupported
	if diag.List(faults).Has(diag.Error) {
		status = Invalid
	}
	notes := make([]string, len(faults))
	for i, fault := range faults {
		notes[i] = Note(fault)
	}
	r.record(at, rule, status, faults[0].Position, notes)
	r.Report(faults...)
}

// Note returns a fault as an outcome tells it.
func Note(fault diag.Diagnostic) string {
	return diag.Diagnostic{Path: fault.Path, Message: fault.Message, Remedy: fault.Remedy}.String()
}

// Report adds the diagnostics that are not there yet. A fault in what rules share is thus told once.
func (r *Result) Report(diagnostics ...diag.Diagnostic) {
	r.Diagnostics = Union(r.Diagnostics, diagnostics...)
}

func (r *Result) record(at Source, rule string, status Status, position diag.Position, notes []string) {
	r.Outcomes = append(r.Outcomes, Outcome{
		Kind: at.Object.GetKind(), Policy: at.Policy(), Rule: rule, Status: status, Position: position,
		Notes: Union(nil, notes...), Object: At(at.Object).Position(),
	})
}

// Union returns a list with those of the items that it lacks added. It does not change the list.
func Union[T comparable](list []T, items ...T) []T {
	list = slices.Clip(list)
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
