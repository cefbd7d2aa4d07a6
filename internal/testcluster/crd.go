package testcluster

import (
	"cmp"
	"fmt"
)

// CRD is the definition of an invented kind, with one version. Only Kind and Plural must be set.
type CRD struct {
	// The defaults are example.com, v1 and Namespaced.
	Group, Version, Scope string
	Kind, Plural          string
	// Labels and Properties are YAML in flow style, without the braces. Without Properties, an object may hold anything.
	Labels, Properties string
	// Status gives the kind that subresource.
	Status bool
}

// YAML returns the definition as one document.
func (d CRD) YAML() string {
	fields, subresources := "x-kubernetes-preserve-unknown-fields: true", ""
	if d.Properties != "" {
		fields = "properties: {" + d.Properties + "}"
	}
	if d.Status {
		subresources = "status: {}"
	}
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s, labels: {%[3]s}}
spec:
  group: %[2]s
  scope: %[4]s
  names: {kind: %[5]s, plural: %[1]s}
  versions:
  - {name: %[6]s, served: true, storage: true, subresources: {%[7]s}, schema: {openAPIV3Schema: {type: object, %[8]s}}}
`, d.Plural, cmp.Or(d.Group, "example.com"), d.Labels, cmp.Or(d.Scope, "Namespaced"), d.Kind, cmp.Or(d.Version, "v1"), subresources, fields)
}
