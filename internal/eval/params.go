package eval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// param is one value of `params`.
type param struct {
	// value is an object's content, nil, or needsParams.
	value any
	// missing names the object that was not supplied, when the value is needsParams.
	missing string
}

var noParams = []param{{}}

// collectParams returns the parameters to run a policy with. An error is a fault of the binding,
// which the API server would meet too.
func (e *Evaluator) collectParams(p *policy, b binding, in *input) ([]param, error) {
	kind, ref := p.VAP.Spec.ParamKind, b.paramRef
	if kind == nil || ref == nil {
		return noParams, nil
	}
	gvk := runtimeschema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind)
	namespace := ref.Namespace
	switch namespaced := e.isNamespaced(gvk, ref); {
	case namespaced:
		if namespace = cmp.Or(namespace, in.attributes.GetNamespace()); namespace == "" {
			return nil, errors.New("the paramRef needs a namespace, since the binding matches cluster-scoped resources")
		}
	case namespace != "":
		return nil, fmt.Errorf("the paramRef has a namespace, but %s is cluster-scoped", kind.Kind)
	}

	var found []param
	for _, object := range e.context.Params {
		if object.GroupVersionKind() == gvk && object.GetNamespace() == namespace && b.refersTo(object) {
			found = append(found, param{value: object.Object})
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	wanted := kind.Kind + " " + join("/", namespace, cmp.Or(ref.Name, "("+metav1.FormatLabelSelector(ref.Selector)+")"))
	if p.Sources != nil {
		// A bylaw's reference names an object that lives in the cluster, and may well be a Secret.
		return []param{{value: needsParams, missing: wanted}}, nil
	}
	in.assume(AssumedNoParams, wanted)
	if ref.ParameterNotFoundAction != nil && *ref.ParameterNotFoundAction == admissionv1.DenyAction {
		return nil, fmt.Errorf("%s was not found, and parameterNotFoundAction is Deny", wanted)
	}
	return nil, nil
}

// isNamespaced gives the scope of a parameter kind. Without its CRD, the way it is used must tell.
func (e *Evaluator) isNamespaced(gvk runtimeschema.GroupVersionKind, ref *admissionv1.ParamRef) bool {
	kinds := e.context.Catalog.Kinds()
	if i := slices.IndexFunc(kinds, func(k schema.Kind) bool { return k.GroupVersionKind == gvk }); i >= 0 {
		return kinds[i].Namespaced
	}
	return ref.Namespace != "" || slices.ContainsFunc(e.context.Params, func(object *unstructured.Unstructured) bool {
		return object.GroupVersionKind() == gvk && object.GetNamespace() != ""
	})
}

func (b binding) refersTo(object *unstructured.Unstructured) bool {
	if b.paramRef.Name != "" {
		return object.GetName() == b.paramRef.Name
	}
	return b.paramSelector.Matches(labels.Set(object.GetLabels()))
}
