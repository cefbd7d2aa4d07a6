// Package frontend turns the objects that a user names as policies into bylaws and native
// admission policies, whatever engine they were written for.
package frontend

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Options steers loading.
type Options struct {
	convert.Options
	// Namespace is that of a namespaced object that names none. The default is "default".
	Namespace string
	// Action, if set, replaces every policy's action, overrides included.
	Action v1alpha1.Action
	// TranslateNative turns ValidatingAdmissionPolicies into bylaws. Otherwise they stand as they are.
	TranslateNative bool
	// Preview is that of compile.Options.
	Preview bool
}

// Set is a set of policies, with what they depend on.
type Set struct {
	// Result holds the bylaws, those that were written as such too, and all diagnostics.
	convert.Result
	// Native holds the ValidatingAdmissionPolicies that were not translated.
	Native []compile.Policy
	// Catalog holds the built-in kinds and those of the CRDs among the objects.
	Catalog *schema.Catalog
	// Context holds the objects that are no policies, those given as such first.
	Context []*manifest.Object
	Options Options

	// hasKyverno is set if any of the policies is one of Kyverno's.
	hasKyverno bool
	// origins leads from each native policy and binding to where it was written.
	origins map[metav1.Object]*manifest.Object
}

// Load reads policies. An object among them that is no policy, such as a CRD or a parameter,
// counts as if it were in with. Where two such objects have one name, the later one holds.
func Load(policies, with []*manifest.Object, options Options) *Set {
	options.Namespace = cmp.Or(options.Namespace, metav1.NamespaceDefault)
	s := &Set{Options: options, origins: map[metav1.Object]*manifest.Object{}}
	requests := slices.DeleteFunc(slices.Concat(policies, with), func(o *manifest.Object) bool { return !isRequest(o) })
	byFormat := s.sort(slices.DeleteFunc(withoutTestCases(policies), isRequest), slices.DeleteFunc(slices.Clone(with), isRequest))
	s.loadCRDs()
	for i, f := range formats {
		if len(byFormat[i]) > 0 {
			f.load(s, byFormat[i])
		}
	}
	s.dropNamesakes()
	s.grantRequests(requests)
	s.overrideAction()
	return s
}

// withoutTestCases leaves out the cases of suites, so that a folder of suites is a folder of policies.
func withoutTestCases(objects []*manifest.Object) []*manifest.Object {
	suites := map[string]bool{}
	for _, o := range objects {
		if filepath.Base(o.File) == SuitePolicy {
			suites[filepath.Dir(o.File)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool {
		name := filepath.Base(o.File)
		return (name == SuiteAllow || name == SuiteDeny) && suites[filepath.Dir(o.File)]
	})
}

// The files of a suite folder.
const (
	SuitePolicy  = "policy.yaml"
	SuiteContext = "context.yaml"
	SuiteAllow   = "allow.yaml"
	SuiteDeny    = "deny.yaml"
)

// sort fills the context, and returns the policies of each format.
func (s *Set) sort(policies, with []*manifest.Object) [][]*manifest.Object {
	type place struct {
		diag.Position
		kind, namespace, name string
	}
	byFormat, seen := make([][]*manifest.Object, len(formats)), map[place]bool{}
	for i, o := range slices.Concat(policies, with) {
		// A file may be named twice, once by its folder.
		at := place{diag.Position{File: filepath.Clean(o.File), Line: o.Line}, o.GetKind(), o.GetNamespace(), o.GetName()}
		if seen[at] {
			continue
		}
		seen[at] = true
		switch f := formatOf(o.GroupVersionKind()); {
		case f < 0:
			s.Context = append(s.Context, o)
		case i < len(policies) || o.GetKind() == "PolicyException":
			byFormat[f] = append(byFormat[f], o)
			s.hasKyverno = s.hasKyverno || strings.HasSuffix(o.GroupVersionKind().Group, "kyverno.io")
		default:
			s.Context = append(s.Context, o)
			s.Report(convert.At(o).Diagnostic(diag.Warning, "policy-as-context",
				fmt.Sprintf("this %s was supplied as context, and judges nothing", o.GetKind()), "name it as a policy, with -p"))
		}
	}
	return byFormat
}

// CRDKind is the kind of a CustomResourceDefinition.
var CRDKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

func (s *Set) loadCRDs() {
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, o := range s.Context {
		if crd := new(apiextensionsv1.CustomResourceDefinition); o.GroupVersionKind() == CRDKind && s.decode(o, crd) {
			crds = append(crds, crd)
		}
	}
	s.Catalog = schema.BuiltIn().WithCRDs(crds...)
}

// decode reports whether the value is complete, which it is in spite of unknown fields.
// Going on with it finds the object's other faults in the same run.
func (s *Set) decode(o *manifest.Object, into any) bool {
	faults := convert.At(o).Decode(o.Object, into)
	s.Report(faults...)
	return !slices.ContainsFunc(faults, func(d diag.Diagnostic) bool { return d.ID != "unknown-field" })
}

// dropNamesakes keeps the first of the bylaws that share a name, and of the native policies, as a cluster has room for one.
func (s *Set) dropNamesakes() {
	first := map[string]diag.Position{}
	taken := func(key string, at diag.Position) bool {
		earlier, found := first[key]
		if !found {
			first[key] = at
			return false
		}
		s.Diagnostics = append(s.Diagnostics, duplicate("policy", key, at, earlier))
		return true
	}
	s.Bylaws = slices.DeleteFunc(s.Bylaws, func(b compile.Bylaw) bool { return taken(b.Key(), b.Locate.At(nil)) })
	clear(first)
	s.Native = slices.DeleteFunc(s.Native, func(p compile.Policy) bool { return taken(p.VAP.Name, s.origins[p.VAP].Position()) })
}

func duplicate(what, name string, at, earlier diag.Position) diag.Diagnostic {
	return diag.Diagnostic{
		ID: "duplicate-name", Severity: diag.Error, Position: at, Policy: name,
		Message: fmt.Sprintf("another %s has this name, at %s", what, earlier), Remedy: "rename one of them",
	}
}

func (s *Set) overrideAction() {
	if s.Options.Action == "" {
		return
	}
	for i := range s.Bylaws {
		s.Bylaws[i].Spec.Action, s.Bylaws[i].Spec.ActionOverrides = s.Options.Action, nil
	}
	for _, p := range s.Native {
		for _, binding := range p.Bindings {
			binding.Spec.ValidationActions = []admissionv1.ValidationAction{nativeActions[s.Options.Action]}
		}
	}
}

// Origin returns where a native policy or binding was written.
func (s *Set) Origin(object metav1.Object) *manifest.Object { return s.origins[object] }

// Compile compiles the bylaws. It fills in the catalog, version and ConfigMaps of the options.
func (s *Set) Compile(options compile.Options) (compile.Output, diag.List) {
	options, diagnostics := s.Complete(options)
	output, faults := compile.Compile(s.Bylaws, options)
	return output, append(diagnostics, faults...)
}

// Complete returns the options with which Compile calls the compiler.
func (s *Set) Complete(options compile.Options) (compile.Options, diag.List) {
	options.Catalog, options.Version, options.Preview = s.Catalog, s.Options.Version, options.Preview || s.Options.Preview
	var diagnostics diag.List
	objects := slices.Clone(s.Context)
	for _, generated := range s.Objects {
		objects = append(objects, &manifest.Object{Unstructured: generated})
	}
	for _, o := range slices.Backward(objects) {
		namespace := cmp.Or(o.GetNamespace(), s.Options.Namespace)
		if o.GroupVersionKind() != corev1.SchemeGroupVersion.WithKind("ConfigMap") || !s.refersTo(o.GetName()) ||
			slices.ContainsFunc(options.ConfigMaps, func(c corev1.ConfigMap) bool { return c.Namespace == namespace && c.Name == o.GetName() }) {
			continue
		}
		var configMap corev1.ConfigMap
		diagnostics = append(diagnostics, o.Decode(&configMap)...)
		configMap.Namespace = namespace
		options.ConfigMaps = append(options.ConfigMaps, configMap)
	}
	return options, diagnostics
}

func (s *Set) refersTo(configMap string) bool {
	return slices.ContainsFunc(s.Bylaws, func(b compile.Bylaw) bool {
		return b.Spec.Params != nil && b.Spec.Params.ConfigMap != nil && b.Spec.Params.ConfigMap.Name == configMap
	})
}
