// Package api gathers the kinds that bylaw serves: their Go types and their CRDs.
package api

import (
	"embed"
	"io/fs"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

var groups = runtime.NewSchemeBuilder(
	v1alpha1.AddToScheme,
	hnc.AddToScheme,
)

// AddToScheme registers every kind that bylaw serves.
func AddToScheme(scheme *runtime.Scheme) error { return groups.AddToScheme(scheme) }

//go:embed crds/*.yaml
var crds embed.FS

// CRDs returns a fresh copy of the CRD of every kind that bylaw serves, by group and then by plural.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	// The files are generated and embedded, so a failure here is a fault of the build.
	names, err := fs.Glob(crds, "crds/*.yaml")
	utilruntime.Must(err)
	all := make([]*apiextensionsv1.CustomResourceDefinition, len(names))
	for i, name := range names {
		data, err := crds.ReadFile(name)
		utilruntime.Must(err)
		utilruntime.Must(yaml.UnmarshalStrict(data, &all[i]))
	}
	return all
}
