package eval

import (
	"cmp"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Request is a write, as validating admission sees it.
type Request struct {
	// Operation defaults to what the objects imply: CREATE without an old one, DELETE without a new one.
	Operation admissionv1.Operation
	// Kind is the kind and resource written to. Some subresources carry objects of another kind, such as Scale.
	Kind        schema.Kind
	SubResource string
	// Object and OldObject are defaulted, and carry their namespace if their kind has one.
	Object, OldObject *unstructured.Unstructured
	// Namespace is the one that holds the object. Without it, one with no labels but its name is assumed.
	Namespace *corev1.Namespace
	// User sends the request. Without one, OrdinaryUser is assumed.
	User *authenticationv1.UserInfo
	// Hidden lists the values of Object, or of OldObject in a deletion, for which it holds stand-ins.
	Hidden []Hidden
}

// OrdinaryUser is who sends a request that names nobody.
var OrdinaryUser = authenticationv1.UserInfo{Username: "user", Groups: []string{user.AllAuthenticated}}

var namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")

// Attributes returns the request in the form that the API server's own code takes.
func (r Request) Attributes() admission.Attributes {
	var object, old runtime.Object
	subject := &unstructured.Unstructured{}
	if r.OldObject != nil {
		old, subject = r.OldObject, r.OldObject
	}
	if r.Object != nil {
		object, subject = r.Object, r.Object
	}
	namespace := subject.GetNamespace()
	if r.Kind.GroupVersionKind == namespaceKind {
		namespace = subject.GetName()
	}
	who := cmp.Or(r.User, &OrdinaryUser)
	info := &user.DefaultInfo{Name: who.Username, UID: who.UID, Groups: who.Groups, Extra: map[string][]string{}}
	for key, values := range who.Extra {
		info.Extra[key] = values
	}
	kind := r.Kind.GroupVersionKind
	if r.SubResource != "" && subject.GetKind() != "" {
		kind = subject.GroupVersionKind()
	}
	operation := r.operation()
	return admission.NewAttributesRecord(object, old, kind, namespace, subject.GetName(),
		resourceOf(r.Kind), r.SubResource, admission.Operation(operation), options[operation], false, info)
}

func (r Request) operation() admissionv1.Operation {
	switch {
	case r.Operation != "":
		return r.Operation
	case r.OldObject == nil:
		return admissionv1.Create
	case r.Object == nil:
		return admissionv1.Delete
	}
	return admissionv1.Update
}

var options = map[admissionv1.Operation]runtime.Object{
	admissionv1.Create: &metav1.CreateOptions{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "CreateOptions"}},
	admissionv1.Update: &metav1.UpdateOptions{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "UpdateOptions"}},
	admissionv1.Delete: &metav1.DeleteOptions{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "DeleteOptions"}},
}

func resourceOf(kind schema.Kind) runtimeschema.GroupVersionResource {
	return kind.GroupVersion().WithResource(kind.Resource)
}

// BareNamespace returns a Namespace as the API server stores one that was given only a name.
func BareNamespace(name string) *corev1.Namespace {
	return &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}},
		Spec:       corev1.NamespaceSpec{Finalizers: []corev1.FinalizerName{corev1.FinalizerKubernetes}},
		Status:     corev1.NamespaceStatus{Phase: corev1.NamespaceActive},
	}
}

// input is a request while it is judged. What policies may never ask for is made on first use.
type input struct {
	Request
	attributes  admission.Attributes
	assumptions []Assumption
	// metering has costs bounded and not tracked. If a bound passes the limit, overLimit is set and the result is void.
	metering, overLimit bool

	own             view
	namespaceObject map[string]any
}

func newInput(request Request) *input {
	in := &input{Request: request, attributes: request.Attributes()}
	in.own = in.viewOf(request.Kind, content(request.Object), content(request.OldObject))
	return in
}

func (in *input) viewOf(kind schema.Kind, object, old any) view {
	if object == nil {
		return view{input: in, kind: kind, oldObject: in.hide(old)}
	}
	return view{input: in, kind: kind, object: in.hide(object), oldObject: old}
}

// content returns an untyped nil for no object, which CEL reads as null.
func content(object *unstructured.Unstructured) any {
	if object == nil {
		return nil
	}
	return object.Object
}

func (in *input) assume(topic Topic, subject string) {
	if a := (Assumption{topic, subject}); !slices.Contains(in.assumptions, a) {
		in.assumptions = append(in.assumptions, a)
	}
}

// namespaceLabels returns the labels that a namespaceSelector sees, and whether they are known.
func (in *input) namespaceLabels() (set labels.Set, known bool) {
	switch isNamespace := in.Kind.GroupVersionKind == namespaceKind; {
	case isNamespace && in.Object != nil && in.SubResource == "":
		return in.Object.GetLabels(), true
	case isNamespace && in.OldObject != nil:
		return in.OldObject.GetLabels(), true
	case in.Namespace != nil:
		return in.Namespace.Labels, true
	}
	return labels.Set{corev1.LabelMetadataName: in.attributes.GetNamespace()}, false
}

// namespaceValue returns what expressions see as namespaceObject.
func (in *input) namespaceValue() any {
	name := in.attributes.GetNamespace()
	if name == "" || in.Kind.GroupVersionKind == namespaceKind {
		return nil
	}
	if in.namespaceObject == nil {
		namespace := in.Namespace
		if namespace == nil {
			in.assume(AssumedNamespace, name)
			namespace = BareNamespace(name)
		}
		in.namespaceObject = toValue(plugincel.CreateNamespaceObject(namespace))
	}
	return in.namespaceObject
}

// toValue converts a value of an API type, which cannot fail.
func toValue(typed any) map[string]any {
	value, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		panic(err)
	}
	return value
}

// view is a request in the version of its resource that a policy asked for.
type view struct {
	*input
	kind              schema.Kind
	object, oldObject any
	request           map[string]any
}

// as returns the request in one version of its resource.
func (in *input) as(kind schema.Kind) *view {
	switch {
	case kind == in.Kind:
		return &in.own
	case kind.BuiltIn:
		return &view{input: in, kind: kind, object: needsConversion, oldObject: needsConversion}
	}
	in.assume(AssumedConversion, in.Kind.GroupKind().String())
	return new(in.viewOf(kind, relabel(in.Object, kind), relabel(in.OldObject, kind)))
}

// relabel converts a custom resource as the strategy None does.
func relabel(object *unstructured.Unstructured, kind schema.Kind) any {
	if object == nil {
		return nil
	}
	converted := maps.Clone(object.Object)
	converted["apiVersion"] = kind.GroupVersion().String()
	return converted
}

// requestValue returns what expressions see as request.
func (v *view) requestValue() map[string]any {
	if v.request == nil {
		kind := v.attributes.GetKind()
		if kind == v.Kind.GroupVersionKind {
			kind = v.kind.GroupVersionKind
		}
		request := plugincel.CreateAdmissionRequest(v.attributes, metav1.GroupVersionResource(resourceOf(v.kind)), metav1.GroupVersionKind(kind))
		// The converter would take the options through JSON, at more than the cost of all the rest.
		request.Options = runtime.RawExtension{}
		v.request = toValue(request)
		if options := v.attributes.GetOperationOptions(); options != nil {
			v.request["options"] = toValue(options)
		}
	}
	return v.request
}
