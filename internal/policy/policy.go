// Package policy is the typed form of a bylaw: its kinds resolved, and its CEL as checked trees.
// The compiler's parse stage makes it, and all later stages read it.
package policy

import (
	"slices"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Input is all that the meaning of a bylaw depends on. It leaves out the namespace, so that the
// equal bylaws of several tenants are compiled once. Its JSON is its key in the compiler's cache.
type Input struct {
	// ReportAs is the name that violations show.
	Name, ReportAs string
	// Tenant is true for a Bylaw, and false for a ClusterBylaw.
	Tenant bool
	// Attached is true for a Bylaw that governs the objects with a label.
	Attached bool
	Spec     v1alpha1.BylawSpec
	Trees    *expr.Trees `json:"-"`
	// Values are the parameters to compile in, and Reference names those that the API server reads.
	Values    map[string]any
	Reference Reference
	// ParamsFailed is true if Values may be incomplete.
	ParamsFailed bool
	// Lenient is that of the Bylaw.
	Lenient bool
	// Expired has an entry for each exception.
	Expired []bool
	// Timeless is true if nobody has said what time it is, and so nobody will compile again when an exception ends.
	Timeless bool

	Catalog *schema.Catalog `json:"-"`
	Version expr.Version
	// Subnamespaces is true if a match that selects a namespace also selects its subnamespaces.
	Subnamespaces bool
	// Offline is true if the output is for the evaluator alone.
	Offline bool
	// Preview is that of compile.Options.
	Preview bool
}

// Policy is a bylaw with its texts parsed.
type Policy struct {
	Input
	Match      Match
	Operations []admissionv1.OperationType
	// Excludes, Overrides and Exceptions have an entry for each one in the Spec.
	Excludes, Overrides, Exceptions []Match
	Lookups                         []*Lookup
	// Variables read only those before them.
	Variables []*Variable
	Rules     []*Rule

	// The lookup stage sets these. Now is what `now` stands for. Indexed is true if Reference names
	// the policy's index, and so `params` still stands for the Values.
	Now     expr.Expr
	Indexed bool
}

// Variable is a named expression, which others read as variables.NAME.
type Variable struct {
	Name string
	At   fieldpath.Path
	Expr expr.Expr
	Type *cel.Type
}

// Variable returns the variable with a name, or nil.
func (p *Policy) Variable(name string) *Variable {
	if i := slices.IndexFunc(p.Variables, func(v *Variable) bool { return v.Name == name }); i >= 0 {
		return p.Variables[i]
	}
	return nil
}

// Reference names a parameter object that the API server reads itself. The zero value is none.
type Reference struct{ Kind, Namespace, Name string }

// The kinds that parameters can have.
const (
	KindConfigMap = "ConfigMap"
	KindSecret    = "Secret"
)

// Actions lists the actions, from the strictest to the mildest.
var Actions = []v1alpha1.Action{v1alpha1.Enforce, v1alpha1.Warn, v1alpha1.Audit}

// Exceeds reports that the policy is past a bound on work, and returns whether to stop compiling it.
// A lenient one goes on, with a warning.
func (in Input) Exceeds(f *diag.Collector, at fieldpath.Path, remedy, format string, args ...any) (stop bool) {
	report := f.Errorf
	if in.Lenient {
		report = f.Warnf
	}
	if in.Tenant {
		report("tenant-limit", at, format, args...).Remedy = remedy
	} else {
		report("too-complex", at, format, args...).Remedy = remedy
	}
	return !in.Lenient
}
