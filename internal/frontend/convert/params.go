package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

const paramsName = "params"

// Params is one value that `params` takes. A policy needs a bylaw for each.
type Params struct {
	// Object is the parameter object. It is nil if there is none, or if it is read by reference.
	Object *manifest.Object
	// Namespace is set if the value holds only for requests in that namespace.
	Namespace string
	// Values is what the program reads of the object.
	Values map[string]any
	// Reference is set for an object that the API server is to read itself.
	Reference *v1alpha1.Params
	// Differences says what becomes of the parameter object.
	Differences []string
}

var (
	configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	secretKind    = corev1.SchemeGroupVersion.WithKind("Secret")
)

// Params resolves the paramRef at a source against the context. Objects of any kind are compiled
// in, so that no CRD is a paramKind. A Secret, and a ConfigMap that was not supplied, stay references.
func (in Input) Params(at Source, kind *admissionv1.ParamKind, ref *admissionv1.ParamRef, p Program) ([]Params, diag.List) {
	if kind == nil || ref == nil {
		return []Params{{}}, nil
	}
	if (ref.Name == "") == (ref.Selector == nil) {
		return nil, diag.List{at.Diagnostic(diag.Error, "invalid-params", "a paramRef needs either a name or a selector", "")}
	}
	if faults := CheckSelector(at.Key("selector"), ref.Selector); faults != nil {
		return nil, faults
	}
	gvk, reads := runtimeschema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind), p.paramReads()
	found, faults := in.findParams(gvk, ref, reads)
	switch {
	case gvk != secretKind && len(found)+len(faults) > 0:
		return found, faults
	case (gvk == secretKind || gvk == configMapKind) && ref.Name != "" && ref.Namespace != "" && !slices.ContainsFunc(reads, beyondData):
		return []Params{reference(gvk, ref)}, nil
	case gvk == secretKind:
		return nil, diag.List{at.Diagnostic(diag.Unsupported, "unsupported-params",
			"a bylaw reads only the data of one Secret, given by namespace and name, and never copies it", "")}
	}
	wanted := cmp.Or(ref.Name, "with the labels "+metav1.FormatLabelSelector(ref.Selector))
	return nil, diag.List{at.Diagnostic(diag.Error, "missing-params",
		fmt.Sprintf("the parameters are compiled in, and no %s %s was found", kind.Kind, wanted), "supply it with --with")}
}

func (in Input) findParams(gvk runtimeschema.GroupVersionKind, ref *admissionv1.ParamRef, reads []expr.Chain) (found []Params, faults diag.List) {
	selector, _ := metav1.LabelSelectorAsSelector(ref.Selector)
	kind, known := in.Catalog.Lookup(gvk)
	for _, object := range in.Context {
		namespace := object.GetNamespace()
		switch {
		case known && !kind.Namespaced:
			namespace = ""
		case known || ref.Namespace != "":
			namespace = in.NamespaceOf(object)
		}
		if object.GroupVersionKind() != gvk || ref.Namespace != "" && namespace != ref.Namespace ||
			object.GetName() != ref.Name && !selector.Matches(labels.Set(object.GetLabels())) {
			continue
		}
		stored, invalid := in.Catalog.Admit(object.Unstructured, nil)
		for _, fault := range invalid {
			faults = append(faults, Source{object, fault.Path}.Diagnostic(diag.Error, "invalid-params", fault.Message, ""))
		}
		stored = stored.DeepCopy()
		stored.SetNamespace(namespace)
		stored.SetManagedFields(nil)
		params := Params{Object: object, Values: pickFields(stored.Object, reads), Differences: []string{
			fmt.Sprintf("the %s %s is compiled in, so that editing it no longer has an effect", gvk.Kind, At(object).Policy()),
		}}
		if ref.Namespace == "" {
			params.Namespace = namespace
		}
		found = append(found, params)
	}
	return found, faults
}

func reference(gvk runtimeschema.GroupVersionKind, ref *admissionv1.ParamRef) Params {
	params := Params{Reference: &v1alpha1.Params{}, Differences: []string{
		fmt.Sprintf("the %s %s/%s is read by reference; it must exist, with the label %s=%s",
			gvk.Kind, ref.Namespace, ref.Name, v1alpha1.LabelParams, v1alpha1.ParamsCluster),
	}}
	if gvk == secretKind {
		params.Reference.Secret = &v1alpha1.SecretParams{Namespace: ref.Namespace, Name: ref.Name}
	} else {
		params.Reference.ConfigMap = &v1alpha1.ConfigMapParams{Namespace: ref.Namespace, Name: ref.Name, Delivery: v1alpha1.DeliveryReference}
	}
	return params
}

func beyondData(c expr.Chain) bool { return len(c.Steps) == 0 || c.Steps[0].Key != "data" }

// paramReads returns what the program reads of `params`. A comparison with null reads nothing.
func (p Program) paramReads() []expr.Chain {
	var reads []expr.Chain
	var walk func(expr.Expr)
	walk = func(e expr.Expr) {
		if chain := expr.AsChain(e); expr.IsIdent(chain.Root, paramsName) {
			reads = append(reads, chain)
			return
		}
		if tested, ok := NullTest(e); ok && expr.IsIdent(tested, paramsName) {
			return
		}
		for _, operand := range expr.Children(e) {
			walk(operand)
		}
	}
	for _, tree := range p.Expressions() {
		walk(expr.Reserve(tree, paramsName))
	}
	return reads
}

// NullTest returns what a node compares with null, by == or !=.
func NullTest(e expr.Expr) (tested expr.Expr, ok bool) {
	operands := expr.Children(e)
	null := slices.IndexFunc(operands, expr.IsNull)
	if null < 0 || !expr.IsCall(e, operators.Equals) && !expr.IsCall(e, operators.NotEquals) {
		return nil, false
	}
	return operands[1-null], true
}

// pickFields returns the parts of an object that the chains read.
func pickFields(fields map[string]any, reads []expr.Chain) map[string]any {
	below := map[string][]expr.Chain{}
	for _, read := range reads {
		switch {
		case len(read.Steps) > 0:
			below[read.Steps[0].Key] = append(below[read.Steps[0].Key], expr.Chain{Steps: read.Steps[1:], Test: read.Test})
		case !read.Test:
			return fields
		}
	}
	picked := map[string]any{}
	for key, reads := range below {
		if inner, ok := fields[key].(map[string]any); ok {
			picked[key] = pickFields(inner, reads)
		} else if value, ok := fields[key]; ok {
			picked[key] = value
		}
	}
	return picked
}

// Qualifier tells apart the bylaws for several parameter objects.
func (p Params) Qualifier() string {
	return strings.TrimPrefix(p.Namespace+"-"+p.Object.GetName(), "-")
}

// Rewrite makes an expression read the bylaw's parameters as it did the parameter object.
func (p Params) Rewrite(e expr.Expr) expr.Expr {
	if p.Object != nil || !expr.Reads(e, paramsName) {
		return e
	}
	if p.Reference == nil {
		return expr.Substitute(e, map[string]expr.Expr{paramsName: expr.Dyn(expr.Null)})
	}
	// By reference, a bylaw's `params` is the object's data.
	return expr.RewriteChains(expr.Reserve(e, paramsName), paramsName, func(c expr.Chain) expr.Expr {
		switch {
		case len(c.Steps) == 0:
			return c.Root
		case len(c.Steps) == 1 && c.Test:
			return expr.Template(`size(params) > 0`)
		case len(c.Steps) == 1 && c.IsOptional(1):
			return expr.Template(`optional.ofNonZeroValue(params)`)
		case c.IsOptional(1):
			c.Steps[1].Optional = true
		}
		c.Steps = c.Steps[1:]
		return c.Expr()
	})
}

// SetParams gives a bylaw its parameters, and confines it to their namespace if they have one.
// Set the match first.
func (r *Result) SetParams(d *Draft, p Params, options Options) {
	if p.Namespace != "" {
		d.Spec.Match.Namespaces = []string{p.Namespace}
	}
	d.Spec.Params = p.Reference
	r.SetValues(d, p.Values, options)
}
