package tree

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
)

// Object is as much of an object as propagation needs. Copies far outnumber sources, and of a copy
// it keeps little more than a digest.
type Object struct {
	// Summary has the same digest for a source and a true copy of it.
	replica.Summary
	// From is the namespace of the source, if IsCopy.
	From   string
	IsCopy bool
	// IsGenerated marks an object that a bylaw made. It stands in place of a copy of the same name.
	IsGenerated bool
	// Fault says why the annotations of a source cannot be read, if they cannot.
	Fault string

	// content is JSON. It is kept for a source that may be copied, and for all RBAC objects.
	content []byte
	// destinations is nil for an object that is never copied.
	destinations *destinations
}

// Summarize reduces an object to what propagation needs.
func (s *Scope) Summarize(whole *unstructured.Unstructured) (*Object, error) {
	object := &Object{IsGenerated: replica.OriginOf(whole) != nil}
	labels, annotations := whole.GetLabels(), whole.GetAnnotations()
	object.From, object.IsCopy = labels[hnc.LabelInheritedFrom]
	if !object.IsCopy {
		if !s.isLocal(whole) {
			var err error
			if object.destinations, err = parseDestinations(annotations); err != nil {
				object.Fault = err.Error()
			}
		}
		dropTracking(labels, s.settings.UnpropagatedLabels)
		dropTracking(annotations, s.settings.UnpropagatedAnnotations)
	}
	// These say how an object came to be, and so differ between a source and its copy.
	maps.DeleteFunc(labels, func(key, _ string) bool { return isHNCKey(key) || key == v1alpha1.LabelManagedBy })
	maps.DeleteFunc(annotations, func(key, _ string) bool { return isHNCKey(key) || key == corev1.LastAppliedConfigAnnotation })

	summary, content, err := replica.Summarize(whole, metav1.ObjectMeta{Name: whole.GetName(), Labels: labels, Annotations: annotations})
	if err != nil {
		return nil, err
	}
	object.Summary = summary
	if object.destinations != nil || whole.GroupVersionKind().Group == rbacv1.GroupName {
		object.content = content
	}
	return object, nil
}

// Copy returns the copy of a source that a namespace should hold.
func (s *Scope) Copy(source *Object, namespace string) (*unstructured.Unstructured, error) {
	copied := &unstructured.Unstructured{}
	if err := copied.UnmarshalJSON(source.content); err != nil {
		return nil, err
	}
	labels := map[string]string{hnc.LabelInheritedFrom: source.Namespace}
	if !slices.Contains(s.settings.UnpropagatedLabels, v1alpha1.LabelManagedBy) {
		labels[v1alpha1.LabelManagedBy] = hnc.Group
	}
	maps.Copy(labels, copied.GetLabels())
	copied.SetLabels(labels)
	copied.SetNamespace(namespace)
	return copied, nil
}

// isLocal reports whether an object belongs to its own namespace, whatever its annotations say.
func (s *Scope) isLocal(object *unstructured.Unstructured) bool {
	labels := object.GetLabels()
	for _, label := range s.settings.NoPropagationLabels {
		key, value, _ := strings.Cut(label, "=")
		if actual, ok := labels[key]; ok && actual == value {
			return true
		}
	}
	_, offered := labels[v1alpha1.LabelOfferNamespace]
	_, openShifts := object.GetAnnotations()["openshift.io/description"]
	if offered || openShifts || len(object.GetFinalizers()) > 0 {
		return true
	}
	switch object.GroupVersionKind().GroupKind().String() {
	case "ConfigMap":
		return object.GetName() == "kube-root-ca.crt" || object.GetName() == "istio-ca-root-cert"
	case "Secret":
		return object.Object["type"] == "helm.sh/release.v1" || object.Object["type"] == string(corev1.SecretTypeServiceAccountToken)
	}
	return false
}

func dropTracking(keys map[string]string, configured []string) {
	maps.DeleteFunc(keys, func(key, _ string) bool {
		return slices.Contains(configured, key) || replica.IsTracking(key)
	})
}

func isHNCKey(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	return prefixed && strings.HasSuffix(domain, hnc.Group)
}
