// Package guard holds the admission policies that protect bylaw's own objects and labels. They are
// written as ClusterBylaws, in the folder bylaws, wherever the language allows.
package guard

import (
	"embed"
	"encoding/json"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Prefix starts the name of every guard.
const Prefix = "bylaw-guard"

// Set is some guards.
type Set struct {
	Bylaws []compile.Bylaw
	// Native holds those that a bylaw cannot express. Their names start with Prefix.
	Native []compile.Policy
}

// Join returns the guards of all the sets.
func Join(sets ...Set) Set {
	var all Set
	for _, set := range sets {
		all.Bylaws = append(all.Bylaws, set.Bylaws...)
		all.Native = append(all.Native, set.Native...)
	}
	return all
}

// Compile returns the guards as every supported API server takes them. Each has policies of its own,
// since calls of the authorizer would soon exhaust a shared budget. The cache may be nil.
func (s Set) Compile(catalog *schema.Catalog, cache *compile.Cache) ([]compile.Policy, error) {
	options := compile.Options{Catalog: catalog, Version: expr.OldestVersion, Prefix: Prefix, Separate: true, Cache: cache}
	// A guard must load whichever version of a CRD the cluster has.
	bylaws := slices.Clone(s.Bylaws)
	for i := range bylaws {
		bylaws[i].Lenient = true
	}
	output, diagnostics := compile.Compile(bylaws, options)
	if diagnostics.Has(diag.Error) {
		return nil, fmt.Errorf("the guards do not compile: %v", diagnostics)
	}
	policies := Label(slices.Concat(output.Policies, s.Native), v1alpha1.PartGuards)
	for _, policy := range policies[:len(output.Policies)] {
		s.preselect(policy)
	}
	return policies, nil
}

// preselect has the API server apply a guard's object selector itself. The compiler tests it in CEL,
// which for a guard on every kind would run on every write in the cluster.
func (s Set) preselect(policy compile.Policy) {
	for _, b := range s.Bylaws {
		// On a pod template, a bylaw's selector reads other labels than the API server's does.
		if len(policy.Sources) > 0 && policy.Sources[0].Bylaw == b.Name && b.Spec.PodControllers == v1alpha1.PodControllersNone {
			policy.VAP.Spec.MatchConstraints.ObjectSelector = b.Spec.Match.ObjectSelector.DeepCopy()
		}
	}
}

// Label returns copies of the policies, marked as a part of what the controller keeps.
func Label(policies []compile.Policy, part string) []compile.Policy {
	marked := make([]compile.Policy, len(policies))
	for i, policy := range policies {
		marked[i] = compile.Policy{VAP: policy.VAP.DeepCopy(), Sources: policy.Sources}
		metav1.SetMetaDataLabel(&marked[i].VAP.ObjectMeta, v1alpha1.LabelPart, part)
		for _, binding := range policy.Bindings {
			binding = binding.DeepCopy()
			metav1.SetMetaDataLabel(&binding.ObjectMeta, v1alpha1.LabelPart, part)
			marked[i].Bindings = append(marked[i].Bindings, binding)
		}
	}
	return marked
}

//go:embed bylaws/*.yaml
var files embed.FS

// load reads a file of the folder bylaws: ClusterBylaws, and native policies that are each followed by
// their bindings. The values, unless nil, become the parameters of every ClusterBylaw.
// The files are part of the program, so a fault in one is a panic.
func load(name string, values map[string]any) Set {
	data, err := files.ReadFile("bylaws/" + name)
	utilruntime.Must(err)
	objects, diagnostics := manifest.Parse(name, data)
	var set Set
	for _, object := range objects {
		switch object.GetKind() {
		case "ValidatingAdmissionPolicy":
			policy := compile.Policy{VAP: &admissionv1.ValidatingAdmissionPolicy{}}
			diagnostics = append(diagnostics, object.Decode(policy.VAP)...)
			set.Native = append(set.Native, policy)
		case "ValidatingAdmissionPolicyBinding":
			binding, policy := &admissionv1.ValidatingAdmissionPolicyBinding{}, &set.Native[len(set.Native)-1]
			diagnostics = append(diagnostics, object.Decode(binding)...)
			policy.Bindings = append(policy.Bindings, binding)
		default:
			var bylaw v1alpha1.ClusterBylaw
			diagnostics = append(diagnostics, object.Decode(&bylaw)...)
			// Each guard says itself whom it lets pass, and which subresources it judges.
			bylaw.Spec.ControlPlane, bylaw.Spec.IndirectChanges = v1alpha1.ControlPlaneJudge, v1alpha1.IndirectChangesAllow
			if values != nil {
				raw, err := json.Marshal(values)
				utilruntime.Must(err)
				bylaw.Spec.Params = &v1alpha1.Params{Values: &runtime.RawExtension{Raw: raw}}
			}
			set.Bylaws = append(set.Bylaws, compile.Bylaw{Name: bylaw.Name, Annotations: bylaw.Annotations, Spec: bylaw.Spec, Locate: object.Locate})
		}
	}
	if len(diagnostics) > 0 {
		panic(fmt.Sprint(diagnostics))
	}
	return set
}
