package v1alpha1

import "cmp"

// Guidance helps people to sort violations and to fix them. It changes no verdict.
// Each field that a rule sets replaces that of its bylaw.
type Guidance struct {
	// Severity says how much a violation matters.
	Severity Severity `json:"severity,omitempty"`
	// Category groups policies in reports, such as "Pod Security".
	// +kubebuilder:validation:MaxLength=256
	Category string `json:"category,omitempty"`
	// HelpURL is a page that says how to fix a violation. Refusals show it.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^https?://[!-~]+$`
	HelpURL string `json:"helpURL,omitempty"`
}

// Or returns the guidance with its empty fields taken from a fallback.
func (g Guidance) Or(fallback Guidance) Guidance {
	return Guidance{
		Severity: cmp.Or(g.Severity, fallback.Severity),
		Category: cmp.Or(g.Category, fallback.Category),
		HelpURL:  cmp.Or(g.HelpURL, fallback.HelpURL),
	}
}

// Severity says how much a violation matters, in the words of policy reports.
//
// +kubebuilder:validation:Enum=critical;high;medium;low;info
type Severity string

// The severities.
const (
	SeverityCritical Severity = "critical"
	SeverityHigh     Severity = "high"
	SeverityMedium   Severity = "medium"
	SeverityLow      Severity = "low"
	SeverityInfo     Severity = "info"
)

// Severities lists the severities, from the gravest down.
func Severities() []Severity {
	return []Severity{SeverityCritical, SeverityHigh, SeverityMedium, SeverityLow, SeverityInfo}
}
