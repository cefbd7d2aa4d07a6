package frontend

import (
	"cmp"
	"fmt"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

const (
	kindBylaw        = "Bylaw"
	kindClusterBylaw = "ClusterBylaw"
	kindOffer        = "PolicyOffer"
)

// isBylaw also claims an object with only its group or its kind right. Taken for context,
// a policy with a slip in either would let everything pass.
func isBylaw(kind runtimeschema.GroupVersionKind) bool {
	return kind.Group == v1alpha1.GroupVersion.Group || kind.Kind == kindBylaw || kind.Kind == kindClusterBylaw
}

func (s *Set) loadBylaws(objects []*manifest.Object) {
	for _, o := range objects {
		switch kind := o.GetKind(); {
		case o.GetAPIVersion() != v1alpha1.GroupVersion.String():
			s.Report(convert.At(o, "apiVersion").Diagnostic(diag.Error, "unknown-kind",
				fmt.Sprintf("%s has no kind %s", o.GetAPIVersion(), kind), "write "+v1alpha1.GroupVersion.String()))
		case kind == kindOffer:
			s.Report(convert.At(o).Diagnostic(diag.Warning, "inactive-policy",
				"a PolicyOffer takes effect only through the controller, and is left out", "ask the cluster with check --server"))
		case kind != kindBylaw && kind != kindClusterBylaw:
			s.Report(convert.At(o, "kind").Diagnostic(diag.Error, "unknown-kind",
				fmt.Sprintf("%s has no kind %s", o.GetAPIVersion(), kind), "write ClusterBylaw or Bylaw"))
		default:
			s.loadBylaw(o)
		}
	}
}

func (s *Set) loadBylaw(o *manifest.Object) {
	// The two kinds have the same fields.
	var written v1alpha1.Bylaw
	if !s.decode(o, &written) || !s.isNamed(o) {
		return
	}
	bylaw := compile.Bylaw{Name: written.Name, Annotations: written.Annotations, Spec: written.Spec, Locate: o.Locate}
	if o.GetKind() == kindBylaw {
		bylaw.Namespace = cmp.Or(written.Namespace, s.Options.Namespace)
	}
	s.Bylaws = append(s.Bylaws, bylaw)
}

func (s *Set) isNamed(o *manifest.Object) bool {
	if o.GetName() == "" {
		s.Report(convert.At(o, "metadata", "name").Diagnostic(diag.Error, "missing-name", "the "+o.GetKind()+" has no name", ""))
	}
	return o.GetName() != ""
}
