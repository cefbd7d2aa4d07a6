package suite

import (
	"cmp"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

var caseKind = runtimeschema.GroupVersionKind{Group: "test.bylaw.dev", Version: "v1alpha1", Kind: "Case"}

// writtenCase stands in allow.yaml or deny.yaml for what a bare object cannot say.
type writtenCase struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Name string `json:"name"`
	} `json:"metadata"`

	// With both objects the case is an update, and with the old one alone a deletion.
	Object    map[string]any `json:"object"`
	OldObject map[string]any `json:"oldObject"`
	// Operation is needed only for CONNECT.
	Operation admissionv1.Operation `json:"operation"`
	// Resource names a subresource, such as pods/ephemeralcontainers.
	Resource string                     `json:"resource"`
	User     *authenticationv1.UserInfo `json:"user"`
	Expect   expectation                `json:"expect"`
}

func (s *Suite) addCase(o *manifest.Object, violates bool) {
	var written writtenCase
	if !s.decode(o, &written) {
		return
	}
	written.Expect.violates = violates
	request := check.Request{
		Object: objectOf(written.Object), Old: objectOf(written.OldObject),
		Operation: written.Operation, Resource: written.Resource, User: written.User,
	}
	if user := written.User; user != nil {
		completed := check.User(user.Username, user.Groups...)
		user.Username, user.Groups = completed.Username, completed.Groups
	}
	within := fieldpath.Of("object")
	if request.Object == nil {
		within = fieldpath.Of("oldObject")
	}
	request.Locate = func(path fieldpath.Path) diag.Position { return o.Locate(slices.Concat(within, path)) }

	if path, message := written.fault(request); message != "" {
		s.Diagnostics = append(s.Diagnostics, diag.Diagnostic{ID: "invalid-case", Severity: diag.Error, Position: o.Locate(path), Path: path.String(), Message: message})
		return
	}
	s.Cases = append(s.Cases, Case{Name: written.Metadata.Name, Position: o.Position(), Request: request, Expect: written.Expect.compare})
}

func objectOf(content map[string]any) *unstructured.Unstructured {
	if content == nil {
		return nil
	}
	return &unstructured.Unstructured{Object: content}
}

// fault returns the first thing that makes no sense in a case, if any.
func (w writtenCase) fault(r check.Request) (fieldpath.Path, string) {
	typeless := func(o *unstructured.Unstructured) bool {
		return o != nil && (o.GetAPIVersion() == "" || o.GetKind() == "")
	}
	possible := []admissionv1.Operation{admissionv1.Update}
	if r.Old == nil {
		possible = []admissionv1.Operation{admissionv1.Create, admissionv1.Connect}
	} else if r.Object == nil {
		possible = []admissionv1.Operation{admissionv1.Delete}
	}
	verdicts := []eval.Verdict{eval.Allow}
	if w.Expect.violates {
		verdicts = []eval.Verdict{eval.Deny, eval.Warn}
	}
	switch {
	case w.GroupVersionKind() != caseKind:
		return fieldpath.Of("kind"), fmt.Sprintf("a case has the apiVersion %s and the kind %s", caseKind.GroupVersion(), caseKind.Kind)
	case r.Object == nil && r.Old == nil:
		return nil, "a case needs an object, an oldObject or both"
	case typeless(r.Object):
		return fieldpath.Of("object"), "an object needs an apiVersion and a kind"
	case w.Expect.Object != nil && (r.Object == nil || typeless(objectOf(w.Expect.Object))):
		return fieldpath.Of("expect", "object"), "the expected object is a whole one, with an apiVersion and a kind, and a deletion has none"
	case typeless(r.Old):
		return fieldpath.Of("oldObject"), "an object needs an apiVersion and a kind"
	case r.Object != nil && r.Old != nil && r.Object.GroupVersionKind() != r.Old.GroupVersionKind():
		return fieldpath.Of("oldObject"), "an update cannot change the apiVersion or the kind"
	case !slices.Contains(possible, cmp.Or(w.Operation, possible[0])):
		return fieldpath.Of("operation"), fmt.Sprintf("with these objects the operation is %s; UPDATE has object and oldObject, DELETE only oldObject", possible[0])
	case !slices.Contains(verdicts, cmp.Or(w.Expect.Verdict, verdicts[0])):
		return fieldpath.Of("expect", "verdict"), fmt.Sprintf("the verdict of a case in this file is one of %q", verdicts)
	}
	return nil, ""
}
