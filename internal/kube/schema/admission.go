package schema

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
)

var exempt = map[string][]string{
	"admissionregistration.k8s.io": {
		"validatingadmissionpolicies", "validatingadmissionpolicybindings",
		"mutatingadmissionpolicies", "mutatingadmissionpolicybindings",
	},
	"authentication.k8s.io": {"selfsubjectreviews", "tokenreviews"},
	"authorization.k8s.io": {
		"localsubjectaccessreviews", "selfsubjectaccessreviews", "selfsubjectrulesreviews", "subjectaccessreviews",
	},
}

// Exempt reports whether the API server shows the kind to no policy.
func (k Kind) Exempt() bool { return slices.Contains(exempt[k.Group], k.Resource) }

// Operations returns those that admission can see on a subresource, or with none on an object itself.
func Operations(subresource string) []admissionv1.OperationType {
	switch subresource {
	case "":
		return []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete}
	case "exec", "attach", "portforward", "proxy":
		return []admissionv1.OperationType{admissionv1.Connect}
	case "status", "scale", "ephemeralcontainers", "resize", "finalize", "approval":
		return []admissionv1.OperationType{admissionv1.Update}
	case "eviction", "binding", "token":
		return []admissionv1.OperationType{admissionv1.Create}
	}
	return []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete, admissionv1.Connect}
}
