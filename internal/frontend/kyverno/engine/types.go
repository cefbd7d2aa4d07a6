package engine

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PolicySpec is the spec of a ClusterPolicy or Policy, in kyverno.io/v1 and v2beta1.
type PolicySpec struct {
	Rules                            []RuleSpec                     `json:"rules"`
	ApplyRules                       string                         `json:"applyRules"`
	FailurePolicy                    *admissionv1.FailurePolicyType `json:"failurePolicy"`
	ValidationFailureAction          string                         `json:"validationFailureAction"`
	ValidationFailureActionOverrides []Override                     `json:"validationFailureActionOverrides"`
	Admission                        *bool                          `json:"admission"`
	EmitWarning                      bool                           `json:"emitWarning"`
	WebhookConfiguration             struct {
		FailurePolicy   *admissionv1.FailurePolicyType `json:"failurePolicy"`
		MatchConditions []admissionv1.MatchCondition   `json:"matchConditions"`
		TimeoutSeconds  int32                          `json:"timeoutSeconds"`
	} `json:"webhookConfiguration"`

	// These decide no verdict.
	Background                     bool  `json:"background"`
	SchemaValidation               bool  `json:"schemaValidation"`
	WebhookTimeoutSeconds          int32 `json:"webhookTimeoutSeconds"`
	MutateExistingOnPolicyUpdate   bool  `json:"mutateExistingOnPolicyUpdate"`
	GenerateExistingOnPolicyUpdate bool  `json:"generateExistingOnPolicyUpdate"`
	GenerateExisting               bool  `json:"generateExisting"`
	UseServerSideApply             bool  `json:"useServerSideApply"`
}

// Override gives some namespaces another action.
type Override struct {
	Action            string                `json:"action"`
	Namespaces        []string              `json:"namespaces"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
}

// RuleSpec is a rule as it is written.
type RuleSpec struct {
	Name             string                       `json:"name"`
	Match            MatchSpec                    `json:"match"`
	Exclude          MatchSpec                    `json:"exclude"`
	Context          []ContextEntry               `json:"context"`
	Preconditions    any                          `json:"preconditions"`
	CELPreconditions []admissionv1.MatchCondition `json:"celPreconditions"`
	Validate         *Validation                  `json:"validate"`
	Mutate           map[string]any               `json:"mutate"`
	Generate         map[string]any               `json:"generate"`
	VerifyImages     []any                        `json:"verifyImages"`

	// These decide no verdict of a validate rule.
	ImageExtractors        map[string]any    `json:"imageExtractors"`
	ReportProperties       map[string]string `json:"reportProperties"`
	SkipBackgroundRequests bool              `json:"skipBackgroundRequests"`
}

// MatchSpec is a match or an exclude.
type MatchSpec struct {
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

// ContextEntry gives a name to a value that variables can read.
type ContextEntry struct {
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

func (e ContextEntry) readsCluster() bool {
	return e.ConfigMap != nil || e.APICall != nil || e.GlobalReference != nil
}

// Check is what a validate rule or a foreach asks. It is exported for the same reason as Filter.
type Check struct {
	Pattern    any   `json:"pattern"`
	AnyPattern []any `json:"anyPattern"`
	Deny       *struct {
		Conditions any `json:"conditions"`
	} `json:"deny"`
	ForEach []ForEach `json:"foreach"`
}

// Validation is the validate of a rule.
type Validation struct {
	Check `json:",inline"`

	Message                 string         `json:"message"`
	FailureAction           string         `json:"failureAction"`
	FailureActionOverrides  []Override     `json:"failureActionOverrides"`
	AllowExistingViolations *bool          `json:"allowExistingViolations"`
	PodSecurity             *PodSecurity   `json:"podSecurity"`
	CEL                     *CELSpec       `json:"cel"`
	Manifests               map[string]any `json:"manifests"`
	Assert                  map[string]any `json:"assert"`
}

// ForEach is a loop of a validate rule.
type ForEach struct {
	Check `json:",inline"`
	Loop  `json:",inline"`
}

// Loop is what a foreach has in every type of rule.
type Loop struct {
	List          string         `json:"list"`
	ElementScope  *bool          `json:"elementScope"`
	Context       []ContextEntry `json:"context"`
	Preconditions any            `json:"preconditions"`
}

// PodSecurity asks for a Pod Security Standard.
type PodSecurity struct {
	Level   string                 `json:"level"`
	Version string                 `json:"version"`
	Exclude []PodSecurityExclusion `json:"exclude"`
}

// PodSecurityExclusion disables a control of a standard.
type PodSecurityExclusion struct {
	ControlName     string   `json:"controlName"`
	Images          []string `json:"images"`
	RestrictedField string   `json:"restrictedField"`
	Values          []string `json:"values"`
}

// CELSpec is the cel of a validate rule.
type CELSpec struct {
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
	PodSecurity []PodSecurityExclusion `json:"podSecurity"`
	Background  bool                   `json:"background"`
}
