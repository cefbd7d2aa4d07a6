package schema

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
)

var apiServiceKind = runtimeschema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"}

// apiService is the one built-in kind whose Go type would need a module of its own.
type apiService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Service               *apiServiceReference `json:"service,omitempty"`
		Group                 string               `json:"group,omitempty"`
		Version               string               `json:"version,omitempty"`
		InsecureSkipTLSVerify bool                 `json:"insecureSkipTLSVerify,omitempty"`
		CABundle              []byte               `json:"caBundle,omitempty"`
		GroupPriorityMinimum  int32                `json:"groupPriorityMinimum"`
		VersionPriority       int32                `json:"versionPriority"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

type apiServiceReference struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Port      *int32 `json:"port,omitempty"`
}
