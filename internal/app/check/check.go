// Package check judges objects as they are written in files. It does to each what the API server
// does before admission, runs the policies, and says on which line each finding is.
package check

import (
	"cmp"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// SchemaPolicy is the policy of the findings for which the API server needs no policy.
const SchemaPolicy = "schema"

// Checker judges objects by a set of policies. It is safe for concurrent use.
type Checker struct {
	set        *frontend.Set
	policies   []compile.Policy
	evaluator  *eval.Evaluator
	namespaces map[string]*corev1.Namespace
	holders    map[claim][]holder
	described  Policies
	mutating   []admission.MutatingPolicy
	generation generation
	// now is the creationTimestamp of new objects.
	now string
}

// Request is a write as a user would send it: nothing is defaulted, and the namespace may be missing.
type Request struct {
	// Object is nil for a deletion, and Old for a creation.
	Object, Old *unstructured.Unstructured
	// Operation is needed only where the objects do not imply it, as for CONNECT.
	Operation admissionv1.Operation
	// Resource is needed only for a subresource, and is then like "deployments/scale".
	Resource string
	// User is an ordinary one if nil.
	User *authenticationv1.UserInfo
	// Stored marks objects that come from an API server, and need no defaults and no schema check.
	Stored bool
	// Locate finds the fields of Object, or of Old in a deletion.
	Locate diag.Locator
	// Rendering says what of that object is not as it was written.
	Rendering manifest.Rendering

	onlyMutate bool
}

// Create returns the request that creates an object.
func Create(object *manifest.Object) Request {
	return Request{Object: object.Unstructured, Locate: object.Locate, Rendering: object.Rendering}
}

// Object is the judgement of one object.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	File       string `json:"file"`
	Line       int    `json:"line"`
	// Kustomization is the folder whose build gave the object, if any.
	Kustomization string `json:"kustomization,omitempty"`

	Verdict eval.Verdict `json:"verdict"`
	// Findings is never nil.
	Findings    []Finding         `json:"findings"`
	Assumptions []eval.Assumption `json:"-"`
	Mutation
	Generated []Generated `json:"-"`
}

// Finding is a finding, with the line of its path or else of the nearest field that was written.
type Finding struct {
	eval.Finding
	v1alpha1.Guidance
	// File is empty if it is the object's. A patch or a kustomization may have written the value.
	File string `json:"file,omitempty"`
	Line int    `json:"line"`
}

// Title names the object as "Kind namespace/name".
func (o Object) Title() string {
	if o.Namespace == "" {
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// Position returns where the object starts.
func (o Object) Position() diag.Position { return diag.Position{File: o.File, Line: o.Line} }

// PositionOf returns where one of the object's findings is.
func (o Object) PositionOf(f Finding) diag.Position {
	return diag.Position{File: cmp.Or(f.File, o.File), Line: f.Line}
}

// New compiles a set for the given moment, and returns all diagnostics, those of the set too.
// The checker leaves out the bylaws that have errors.
func New(set *frontend.Set, now time.Time) (*Checker, diag.List) { return NewAmong(set, now, Others{}) }

// NewAmong is New for a cluster that holds more objects than the set's context.
func NewAmong(set *frontend.Set, now time.Time, others Others) (*Checker, diag.List) {
	output, faults := set.Compile(compile.Options{Now: now, Offline: true, Subnamespaces: tree.HasSubnamespaces(set.Context)})
	c := &Checker{set: set, policies: slices.Concat(output.Policies, set.Native), mutating: output.Mutating, now: now.UTC().Format(time.RFC3339)}
	c.described = Describe(set.Bylaws)
	c.described.Count += len(set.Native)
	params, contextFaults := c.loadContext()
	indexes, indexFaults := c.buildIndexes(output.Indexes, now, others)
	for _, x := range indexes {
		// A copy of the index among the context, such as the cluster's own, is not wanted.
		param := x.Param()
		params = append(slices.DeleteFunc(params, func(o *unstructured.Unstructured) bool { return c.Key(o) == c.Key(param) }), param)
	}
	c.evaluator = eval.New(c.policies, eval.Context{Catalog: set.Catalog, Version: set.Options.Version, Params: params, Mutating: c.mutating})

	diagnostics := slices.Concat(set.Diagnostics, faults, c.loadGenerators(output.Generators, others), contextFaults, indexFaults)
	for _, fault := range c.evaluator.Validate() {
		id := "invalid-policy"
		if fault.InCEL {
			id = "bad-cel"
		}
		at := convert.Source{Object: set.Origin(fault.Object), Path: fault.Path}
		diagnostics = append(diagnostics, at.Diagnostic(diag.Error, id, fault.Message, ""))
	}
	return c, diagnostics
}

// Set returns the policies that the checker judges by.
func (c *Checker) Set() *frontend.Set { return c.set }

// Matches reports whether any policy looks at the creation of objects of a kind.
func (c *Checker) Matches(kind schema.Kind) bool { return c.evaluator.MatchesKind(kind) }

// Judge returns what the API server would make of a request.
func (c *Checker) Judge(r Request) Object {
	written := cmp.Or(r.Object, r.Old)
	request, known := c.route(written, r.Resource)
	request.Operation, request.User = r.Operation, r.User
	mutation, mutated := c.mutate(r, request)
	if r.Object = mutation.Mutated; mutated.Defaulted != nil && request.Kind.BuiltIn {
		r.Object = mutated.Defaulted
	}
	var faults []schema.Fault
	request.Object, request.OldObject, faults = c.admit(r, request)

	namespace := c.namespaceOf(written, request.Kind)
	request.Namespace = c.namespaces[namespace]
	request.Hidden, faults = hiddenValues(r.Rendering.Hidden, request.Kind), withoutEncrypted(faults, r.Rendering.Hidden)
	var result eval.Result
	switch {
	case r.onlyMutate && !c.evaluator.Matches(request):
		faults = nil // No rule would change the object, whatever is wrong with it.
	case !r.onlyMutate && (len(faults) == 0 || c.decodable(written, r.Rendering.Hidden)):
		result = c.evaluator.Judge(request)
		c.nameHolders(result.Findings, request.Object)
	}
	result.Findings, result.Assumptions = slices.Concat(mutated.Findings, result.Findings), append(result.Assumptions, mutated.Assumptions...)
	for _, name := range r.Rendering.Defaulted {
		result.Assumptions = append(result.Assumptions, eval.Assumption{Topic: eval.AssumedDefault, Subject: name})
	}
	if !known && !r.Stored {
		faults = append(faults, c.set.Catalog.Unserved(written.GroupVersionKind(), c.set.Options.Version.Minor())...)
	}
	if !known && len(faults) == 0 {
		result.Assumptions = append(result.Assumptions, c.guessed(written))
	}

	findings := append(schemaFindings(faults, r.Rendering.Hidden), result.Findings...)
	if len(faults) > 0 {
		// Rules trip over the gaps that the faults leave, in an object that no server would show them.
		findings = slices.DeleteFunc(findings, func(f eval.Finding) bool { return f.Result == eval.Error })
	}
	start := r.Locate.At(nil)
	return Object{
		APIVersion: written.GetAPIVersion(), Kind: written.GetKind(),
		Namespace: namespace, Name: cmp.Or(written.GetName(), written.GetGenerateName()),
		File: start.File, Line: start.Line, Kustomization: r.Rendering.Kustomization,
		Verdict: eval.Decide(findings), Findings: c.described.Guide(Locate(findings, r.Locate)), Assumptions: result.Assumptions,
		Mutation:  mutation,
		Generated: c.generate(request.Kind, written, request.Object),
	}
}

// admit returns a request's objects as validating admission sees them.
func (c *Checker) admit(r Request, route eval.Request) (object, old *unstructured.Unstructured, faults []schema.Fault) {
	kind := route.Kind
	object, old = c.place(r.Object, kind), c.place(r.Old, kind)
	if r.Stored || r.Operation == admissionv1.Connect {
		return object, old, nil
	}
	route.Object, route.OldObject = object, old
	if old == nil && kind.BuiltIn && kind.GroupVersionKind != frontend.CRDKind && r.Resource == "" && !c.evaluator.Matches(route) {
		// Defaults cost as much as parsing, and here nothing would read them.
		return object, nil, c.set.Catalog.Type(kind).Check(object.Object)
	}
	written := object
	if object != nil {
		object, faults = c.set.Catalog.Admit(object, old)
	}
	if old != nil {
		old = c.set.Catalog.Stored(old)
	}
	// The subresource status writes what an update of the object cannot.
	if object != nil && strings.HasSuffix(r.Resource, "/status") {
		object.Object["status"] = c.set.Catalog.Stored(written).Object["status"]
	}
	// An object that is not the caller's own has a known kind, and its metadata is a map.
	if object != written && old == nil {
		_ = unstructured.SetNestedField(object.Object, c.now, "metadata", "creationTimestamp")
	}
	return object, old, faults
}

func schemaFindings(faults []schema.Fault, hidden []manifest.Hidden) []eval.Finding {
	findings := make([]eval.Finding, len(faults))
	for i, fault := range faults {
		rule := "invalid-value"
		if fault.Unknown {
			rule = "unknown-field"
		}
		findings[i] = eval.Finding{
			Policy: SchemaPolicy, Rule: rule, Action: v1alpha1.Enforce, Result: eval.Fail,
			Path: fault.Path.String(), Message: fault.Message,
		}
		if h, ok := hiddenAt(hidden, fault.Path); ok && !fault.Unknown {
			findings[i].Result, findings[i].Message = eval.Undecided, "it "+why(h)
		}
	}
	return findings
}

// Locate gives each finding its line.
func Locate(findings []eval.Finding, locator diag.Locator) []Finding {
	located := make([]Finding, len(findings))
	for i, f := range findings {
		// A path that does not parse is empty, and stands for the whole object.
		path, _ := fieldpath.Parse(f.Path)
		at := locator.At(path)
		if located[i] = (Finding{Finding: f, Line: at.Line}); at.File != locator.At(nil).File {
			located[i].File = at.File
		}
	}
	return located
}
