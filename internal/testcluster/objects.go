package testcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Objects parses YAML documents, and leaves out the empty ones.
func Objects(t testing.TB, text string) []client.Object {
	t.Helper()
	var objects []client.Object
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects
		}
		Must(t, err)
		if document.Raw != nil {
			object := &unstructured.Unstructured{}
			Must(t, object.UnmarshalJSON(document.Raw))
			objects = append(objects, object)
		}
	}
}

// Apply is TryApply for documents that must be admitted.
func (u *User) Apply(t testing.TB, text string) {
	t.Helper()
	Must(t, u.TryApply(t, text))
}

// TryApply applies YAML documents server-side, in order, and returns the first refusal.
// A namespaced object without a namespace goes to default. After a CRD it waits until the kind is served.
func (u *User) TryApply(t testing.TB, text string) error {
	t.Helper()
	return u.apply(t.Context(), Objects(t, text))
}

// ApplyObjects is Apply for objects, typed or not. It does not change them.
func (u *User) ApplyObjects(t testing.TB, objects ...client.Object) {
	t.Helper()
	Must(t, u.apply(t.Context(), objects))
}

// Delete deletes the objects that YAML documents name, where they exist. It does not wait for
// finalizers, and may be called from a test's clean-up.
func (u *User) Delete(t testing.TB, text string) {
	t.Helper()
	for _, object := range Objects(t, text) {
		placed, err := u.place(object)
		Must(t, err)
		Must(t, client.IgnoreNotFound(u.Client.Delete(context.Background(), placed)))
	}
}

// DryRun asks the API server to create the object without storing it. It returns the server's
// warnings and its refusal, if any, and does not change the object.
func (u *User) DryRun(t testing.TB, object client.Object) (warnings []string, refusal error) {
	t.Helper()
	placed, err := u.place(object)
	Must(t, err)
	return Warnings(t.Context(), func(ctx context.Context) error { return u.Client.Create(ctx, placed, client.DryRunAll) })
}

// Warnings returns the warnings on the requests that a User's Client makes with the context
// that it passes to send, and the error of send.
func Warnings(ctx context.Context, send func(context.Context) error) (warnings []string, err error) {
	err = send(context.WithValue(ctx, warningRecorder{}, &warnings))
	return warnings, err
}

type warningRecorder struct{}

func (key warningRecorder) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if warnings, ok := ctx.Value(key).(*[]string); ok {
		*warnings = append(*warnings, text)
	}
}

// place returns an unstructured copy of an object, with its kind and namespace filled in.
func (u *User) place(object client.Object) (*unstructured.Unstructured, error) {
	kind, err := u.Client.GroupVersionKindFor(object)
	if err != nil {
		return nil, err
	}
	// One Go type may stand for several versions of a kind.
	if own := object.GetObjectKind().GroupVersionKind(); own.GroupKind() == kind.GroupKind() {
		kind = own
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
	if err != nil {
		return nil, err
	}
	placed := &unstructured.Unstructured{Object: content}
	placed.SetGroupVersionKind(kind)
	namespaced, err := u.Client.IsObjectNamespaced(placed)
	if namespaced && placed.GetNamespace() == "" {
		placed.SetNamespace(metav1.NamespaceDefault)
	}
	return placed, err
}

func (u *User) apply(ctx context.Context, objects []client.Object) error {
	for _, object := range objects {
		placed, err := u.place(object)
		if err == nil {
			err = u.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(placed), client.FieldOwner("test"), client.ForceOwnership)
		}
		if err == nil && placed.GetKind() == "CustomResourceDefinition" {
			err = poll(func() error { return u.serves(ctx, placed.GetName()) })
		}
		if err != nil {
			return fmt.Errorf("apply %s: %w", object.GetName(), err)
		}
	}
	return nil
}

func (u *User) serves(ctx context.Context, name string) error {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := u.Client.Get(ctx, client.ObjectKey{Name: name}, &crd); err != nil {
		return err
	}
	// The mapper remembers a kind that was deleted and has come back.
	if !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) {
		return fmt.Errorf("%s is not established", name)
	}
	for _, version := range crd.Spec.Versions {
		if version.Served {
			if _, err := u.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, version.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// Namespace creates a namespace, if need be, and waits until Pods can be created in it.
func (c *Cluster) Namespace(t testing.TB, name string, labels map[string]string) {
	t.Helper()
	c.ApplyObjects(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
	if !c.options.NoControllerManager {
		Eventually(t, func() error { return c.hasDefaultAccount(name) })
	}
}

func (c *Cluster) hasDefaultAccount(namespace string) error {
	return c.Client.Get(context.Background(), client.ObjectKey{Namespace: namespace, Name: "default"}, &corev1.ServiceAccount{})
}

func (c *Cluster) hasAggregatedRoles() error {
	var admin rbacv1.ClusterRole
	if err := c.Client.Get(context.Background(), client.ObjectKey{Name: "admin"}, &admin); err != nil {
		return err
	}
	if len(admin.Rules) == 0 {
		return errors.New("the role admin is not aggregated yet")
	}
	return nil
}
