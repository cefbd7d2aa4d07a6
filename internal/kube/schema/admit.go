package schema

import (
	"maps"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Admit returns an object as validating admission sees it, mutating admission aside: pruned, defaulted
// and prepared for storage. The request is a create if old is nil, and else an update. Neither argument
// is changed. A namespaced object without a namespace is put in "default", and an object of an unknown
// kind is returned as it is.
//
// The faults are unknown fields and wrong types and, for a CRD or a custom resource, everything else that
// the API server would refuse it for. The result is usable in spite of them: it lacks the values at fault
// that the server could not have decoded.
func (c *Catalog) Admit(object, old *unstructured.Unstructured) (*unstructured.Unstructured, []Fault) {
	e := c.entries[object.GroupVersionKind()]
	if e == nil {
		return object, nil
	}
	if old != nil {
		old = c.Stored(old)
	}
	admitted, faults := e.prepare(object, old)
	if old != nil {
		e.carryOver(admitted, old)
	}
	if e.custom != nil {
		faults = append(faults, e.custom.validate(admitted, old)...)
	} else if e.GroupVersionKind == crdKind {
		faults = append(faults, validateCRDObject(admitted, old)...)
	}
	sortFaults(faults)
	return admitted, faults
}

// Decode returns an object as mutating admission sees it: pruned and defaulted, but with nothing that
// the API server adds when it stores one. The faults are unknown fields and wrong types. An object
// of an unknown kind is returned as it is, and so is one of a built-in kind that has faults.
func (c *Catalog) Decode(object *unstructured.Unstructured) (*unstructured.Unstructured, []Fault) {
	e := c.entries[object.GroupVersionKind()]
	if e == nil {
		return object, nil
	} else if e.custom != nil {
		return e.custom.decode(object)
	}
	decoded, faults := e.throughGoType(object, func(any) {})
	if len(faults) > 0 {
		return object, faults
	}
	return decoded, nil
}

// Stored returns an object as the API server would hold it, for use as the old object of a request.
// It is what Admit returns for a create, but keeps the status and the metadata that only a server sets.
func (c *Catalog) Stored(object *unstructured.Unstructured) *unstructured.Unstructured {
	e := c.entries[object.GroupVersionKind()]
	if e == nil {
		return object
	}
	stored, _ := e.prepare(object, nil)
	if e.custom != nil {
		// The defaults of a status apply when it is read back.
		object, _ = e.custom.decode(object)
	}
	copyFields(stored.Object, object.Object, "status")
	copyFields(metadataOf(stored), metadataOf(object), serverMetadata...)
	return stored
}

// prepare returns a copy of the object as the server would create it, but with the identity of an old one.
func (e *entry) prepare(object, old *unstructured.Unstructured) (prepared *unstructured.Unstructured, faults []Fault) {
	if e.custom == nil {
		return e.prepareBuiltIn(object, old)
	}
	prepared, faults = e.custom.decode(object)
	e.prepareMetadata(prepared, old)
	if e.hasStatus() {
		delete(prepared.Object, "status")
	}
	return prepared, faults
}

func (e *entry) prepareBuiltIn(object, old *unstructured.Unstructured) (*unstructured.Unstructured, []Fault) {
	prepared, faults := e.throughGoType(object, func(typed any) {
		e.prepareMetadata(typed.(metav1.Object), old)
		if status := reflect.ValueOf(typed).Elem().FieldByName("Status"); e.hasStatus() && e.Kind.Kind != "Node" && status.IsValid() {
			status.SetZero()
		}
		prepareForStorage(typed, old)
	})
	if e.Kind.Kind == "CSINode" {
		delete(prepared.Object, "status") // The Go type is newer than the server.
	}
	return prepared, faults
}

// throughGoType defaults and changes a copy of an object in its Go type, as the server does. That drops
// empty values and adds empty structs, which changes what has() says in CEL.
func (e *entry) throughGoType(object *unstructured.Unstructured, change func(typed any)) (*unstructured.Unstructured, []Fault) {
	typed, result := newBuiltIn(e.GroupVersionKind), &unstructured.Unstructured{}
	faults := TypeOf(typed).Check(object.Object)
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(without(object.Object, faults), typed)
	if err == nil {
		setDefaults(reflect.ValueOf(typed).Elem())
		change(typed)
		result.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	}
	if err != nil {
		return object.DeepCopy(), append(faults, Fault{Message: err.Error()})
	}
	return result, faults
}

func (e *entry) hasStatus() bool {
	return slices.ContainsFunc(e.subresources, func(s Subresource) bool { return s.Name == "status" })
}

// standInNameSuffix stands for what a server makes up at random.
const standInNameSuffix = "xxxxx"

// prepareMetadata keeps a creationTimestamp, and sets none: there is no clock here.
func (e *entry) prepareMetadata(object metav1.Object, old *unstructured.Unstructured) {
	if !e.Namespaced {
		object.SetNamespace("")
	} else if object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	if prefix := object.GetGenerateName(); object.GetName() == "" && prefix != "" {
		object.SetName(prefix[:min(len(prefix), 63-len(standInNameSuffix))] + standInNameSuffix)
	}
	if old != nil {
		object.SetUID(old.GetUID())
	} else if object.GetUID() == "" {
		// Each object has its own, since a policy may tell it from the others that it looks up by that.
		object.SetUID(types.UID("00000000-0000-0000-0000-" + digest.OfValues(e.Kind.Kind, object.GetNamespace(), object.GetName())[:12]))
	}
	object.SetSelfLink("")
	object.SetDeletionTimestamp(nil)
	object.SetDeletionGracePeriodSeconds(nil)
	if e.countsGenerations() {
		object.SetGeneration(1)
	}
}

// withGeneration lists the built-in resources whose metadata.generation the server counts.
var withGeneration = []string{
	"cronjobs", "customresourcedefinitions", "daemonsets", "deployments", "deviceclasses", "endpointslices", "flowschemas",
	"ingressclasses", "ingresses", "jobs", "mutatingwebhookconfigurations", "networkpolicies", "poddisruptionbudgets",
	"pods", "podtemplates", "priorityclasses", "prioritylevelconfigurations", "replicasets", "replicationcontrollers",
	"resourceslices", "statefulsets", "validatingadmissionpolicies", "validatingadmissionpolicybindings",
	"validatingwebhookconfigurations",
}

func (e *entry) countsGenerations() bool {
	return !e.BuiltIn || slices.Contains(withGeneration, e.Resource)
}

var serverMetadata = []string{"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation", "resourceVersion"}

// carryOver gives an updated object the parts of the old one that an update cannot change.
func (e *entry) carryOver(object, old *unstructured.Unstructured) {
	copyFields(metadataOf(object), metadataOf(old), serverMetadata...)
	if e.hasStatus() {
		copyFields(object.Object, old.Object, "status")
	}
	before, after := maps.Clone(old.Object), maps.Clone(object.Object)
	delete(before, "metadata")
	delete(after, "metadata")
	// A Deployment's annotations are copied to its ReplicaSets, so they count as a part of its spec.
	reannotated := e.BuiltIn && e.Resource == "deployments" && !maps.Equal(object.GetAnnotations(), old.GetAnnotations())
	if e.countsGenerations() && (reannotated || !reflect.DeepEqual(before, after)) {
		object.SetGeneration(old.GetGeneration() + 1)
	}
}

func metadataOf(object *unstructured.Unstructured) map[string]any {
	metadata, _ := object.Object["metadata"].(map[string]any)
	return metadata
}

func copyFields(to, from map[string]any, names ...string) {
	for _, name := range names {
		if value := from[name]; value != nil && to != nil {
			to[name] = runtime.DeepCopyJSONValue(value)
		}
	}
}

// without returns the object if there are no faults, and else a copy that lacks the values at fault.
func without(object map[string]any, faults []Fault) map[string]any {
	if len(faults) == 0 {
		return object
	}
	object = runtime.DeepCopyJSON(object)
	for _, fault := range faults {
		remove(object, fault.Path)
	}
	return object
}

// remove deletes the value at a path that exists. An item becomes null, so that the others keep their places.
func remove(value any, path fieldpath.Path) {
	switch value := value.(type) {
	case map[string]any:
		if len(path) == 1 {
			delete(value, path[0].Key)
		} else {
			remove(value[path[0].Key], path[1:])
		}
	case []any:
		if len(path) == 1 {
			value[path[0].Index] = nil
		} else {
			remove(value[path[0].Index], path[1:])
		}
	}
}

func validateCRDObject(object, old *unstructured.Unstructured) []Fault {
	var crd apiextensionsv1.CustomResourceDefinition
	var oldCRD *apiextensionsv1.CustomResourceDefinition
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd)
	if err == nil && old != nil {
		oldCRD = &apiextensionsv1.CustomResourceDefinition{}
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(old.Object, oldCRD)
	}
	if err != nil {
		return []Fault{{Message: err.Error()}}
	}
	return ValidateCRD(&crd, oldCRD)
}
