// Package v1alpha1 holds the kinds of the API group bylaw.dev.
//
// +kubebuilder:object:generate=true
// +groupName=bylaw.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of the kinds in this package.
var GroupVersion = schema.GroupVersion{Group: "bylaw.dev", Version: "v1alpha1"}

// AddToScheme registers the kinds in this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&ClusterBylaw{}, &ClusterBylawList{},
		&Bylaw{}, &BylawList{},
		&BylawException{}, &BylawExceptionList{},
		&PolicyOffer{}, &PolicyOfferList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
