// Package v1alpha2 holds the kinds of the API group hnc.x-k8s.io, which bylaw serves in place of
// the Hierarchical Namespace Controller (HNC).
//
// +kubebuilder:object:generate=true
// +groupName=hnc.x-k8s.io
package v1alpha2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Group is the API group of the kinds in this package.
const Group = "hnc.x-k8s.io"

// The resources of the group.
const (
	ResourceAnchors        = "subnamespaceanchors"
	ResourceHierarchies    = "hierarchyconfigurations"
	ResourceConfigurations = "hncconfigurations"
)

// GroupVersion is the group and version of the kinds in this package.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1alpha2"}

// AddToScheme registers the kinds in this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&SubnamespaceAnchor{}, &SubnamespaceAnchorList{},
		&HierarchyConfiguration{}, &HierarchyConfigurationList{},
		&HNCConfiguration{}, &HNCConfigurationList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
