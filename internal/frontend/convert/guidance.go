package convert

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// Describe gives a bylaw what the annotations of its Kyverno policy say of it. A value that a bylaw cannot have is left out.
func (d *Draft) Describe(annotations map[string]string) {
	const prefix, longestCategory = "policies.kyverno.io/", 256
	d.Spec.Description = strings.TrimSpace(annotations[prefix+"description"])
	if severity := v1alpha1.Severity(strings.ToLower(strings.TrimSpace(annotations[prefix+"severity"]))); slices.Contains(v1alpha1.Severities(), severity) {
		d.Spec.Severity = severity
	}
	if category := strings.Join(strings.Fields(annotations[prefix+"category"]), " "); len(category) <= longestCategory {
		d.Spec.Category = category
	}
	// Kyverno has no annotation for a link, so policies have it in their description.
	if link := furtherReading.FindStringSubmatch(d.Spec.Description); link != nil {
		d.Spec.HelpURL = link[1]
	}
}

// furtherReading finds a link that a text sends its reader to. Any other may be an example.
var furtherReading = regexp.MustCompile(`(?i)\b(?:see|refer|details|information|documentation|docs)\b[^.]{0,60}?(https://[\w./#?=&%~+:-]{1,400}[\w/])`)
