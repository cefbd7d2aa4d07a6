package kyverno

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// policySpec is the spec of a ClusterPolicy or Policy, in kyverno.io/v1 and v2beta1.
type policySpec struct {
	Rules                            []ruleSpec                     `json:"rules"`
	ApplyRules                       string                         `json:"applyRules"`
	FailurePolicy                    *admissionv1.FailurePolicyType `json:"failurePolicy"`
	ValidationFailureAction          string                         `json:"validationFailureAction"`
	ValidationFailureActionOverrides []override                     `json:"validationFailureActionOverrides"`
	Admission                        *bool                          `json:"admission"`
	WebhookConfiguration             struct {
		FailurePolicy   *admissionv1.FailurePolicyType `json:"failurePolicy"`
		MatchConditions []admissionv1.MatchCondition   `json:"matchConditions"`
		TimeoutSeconds  int32                          `json:"timeoutSeconds"`
	} `json:"webhookConfiguration"`

	// These decide no verdict.
	Background                     bool  `json:"background"`
	EmitWarning                    bool  `json:"emitWarning"`
	SchemaValidation               bool  `json:"schemaValidation"`
	WebhookTimeoutSeconds          int32 `json:"webhookTimeoutSeconds"`
	MutateExistingOnPolicyUpdate   bool  `json:"mutateExistingOnPolicyUpdate"`
	GenerateExistingOnPolicyUpdate bool  `json:"generateExistingOnPolicyUpdate"`
	GenerateExisting               bool  `json:"generateExisting"`
	UseServerSideApply             bool  `json:"useServerSideApply"`
}

type override struct {
	Action            string                `json:"action"`
	Namespaces        []string              `json:"namespaces"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
}

type ruleSpec struct {
	Name             string                       `json:"name"`
	Match            matchSpec                    `json:"match"`
	Exclude          matchSpec                    `json:"exclude"`
	Context          []contextEntry               `json:"context"`
	Preconditions    any                          `json:"preconditions"`
	CELPreconditions []admissionv1.MatchCondition `json:"celPreconditions"`
	Validate         *validation                  `json:"validate"`
	Mutate           map[string]any               `json:"mutate"`
	Generate         map[string]any               `json:"generate"`
	VerifyImages     []any                        `json:"verifyImages"`

	// These decide no verdict of a validate rule.
	ImageExtractors        map[string]any    `json:"imageExtractors"`
	ReportProperties       map[string]string `json:"reportProperties"`
	SkipBackgroundRequests bool              `json:"skipBackgroundRequests"`
}

type matchSpec struct {
	Filter `json:",inline"`

	Any []Filter `json:"any"`
	All []Filter `json:"all"`
}

// Filter is one entry of a match. It is exported only so that it can be decoded where it is embedded.
type Filter struct {
	Resources struct {
		Kinds             []string                    `json:"kinds"`
		Name              string                      `json:"name"`
		Names             []string                    `json:"names"`
		Namespaces        []string                    `json:"namespaces"`
		Annotations       map[string]string           `json:"annotations"`
		Selector          *metav1.LabelSelector       `json:"selector"`
		NamespaceSelector *metav1.LabelSelector       `json:"namespaceSelector"`
		Operations        []admissionv1.OperationType `json:"operations"`
	} `json:"resources"`
	Subjects     []rbacv1.Subject `json:"subjects"`
	Roles        []string         `json:"roles"`
	ClusterRoles []string         `json:"clusterRoles"`
}

type contextEntry struct {
	Name      string `json:"name"`
	ConfigMap *struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"configMap"`
	Variable *struct {
		Value    any    `json:"value"`
		JMESPath string `json:"jmesPath"`
		Default  any    `json:"default"`
	} `json:"variable"`
	APICall         map[string]any `json:"apiCall"`
	ImageRegistry   map[string]any `json:"imageRegistry"`
	GlobalReference map[string]any `json:"globalReference"`
}

// Check is what a validate rule or a foreach asks. It is exported for the same reason as Filter.
type Check struct {
	Pattern    any   `json:"pattern"`
	AnyPattern []any `json:"anyPattern"`
	Deny       *struct {
		Conditions any `json:"conditions"`
	} `json:"deny"`
	ForEach []forEach `json:"foreach"`
}

type validation struct {
	Check `json:",inline"`

	Message                 string         `json:"message"`
	FailureAction           string         `json:"failureAction"`
	FailureActionOverrides  []override     `json:"failureActionOverrides"`
	AllowExistingViolations *bool          `json:"allowExistingViolations"`
	PodSecurity             *podSecurity   `json:"podSecurity"`
	CEL                     *celSpec       `json:"cel"`
	Manifests               map[string]any `json:"manifests"`
	Assert                  map[string]any `json:"assert"`
}

type forEach struct {
	Check `json:",inline"`

	List          string         `json:"list"`
	ElementScope  *bool          `json:"elementScope"`
	Context       []contextEntry `json:"context"`
	Preconditions any            `json:"preconditions"`
}

type podSecurity struct {
	Level   string                 `json:"level"`
	Version string                 `json:"version"`
	Exclude []podSecurityExclusion `json:"exclude"`
}

type podSecurityExclusion struct {
	ControlName     string   `json:"controlName"`
	Images          []string `json:"images"`
	RestrictedField string   `json:"restrictedField"`
	Values          []string `json:"values"`
}

type celSpec struct {
	Expressions      []admissionv1.Validation      `json:"expressions"`
	Variables        []admissionv1.Variable        `json:"variables"`
	AuditAnnotations []admissionv1.AuditAnnotation `json:"auditAnnotations"`
	ParamKind        *admissionv1.ParamKind        `json:"paramKind"`
	ParamRef         *admissionv1.ParamRef         `json:"paramRef"`
	Generate         bool                          `json:"generate"`
}

// exceptionSpec is the spec of a PolicyException in kyverno.io.
type exceptionSpec struct {
	Exceptions []struct {
		PolicyName string   `json:"policyName"`
		RuleNames  []string `json:"ruleNames"`
	} `json:"exceptions"`
	Match struct {
		Any []Filter `json:"any"`
		All []Filter `json:"all"`
	} `json:"match"`
	Conditions  any                    `json:"conditions"`
	PodSecurity []podSecurityExclusion `json:"podSecurity"`
	Background  bool                   `json:"background"`
}
