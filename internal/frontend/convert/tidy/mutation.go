package tidy

import (
	"encoding/json"
	"regexp"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// respellRule tidies the CEL of a mutating rule where it stands. It makes no variable, since that
// would not see what the rules before it have changed.
func respellRule(rule *v1alpha1.Rule) {
	respellEdit(&rule.When, &rule.Edit)
	for i := range rule.Changes {
		respellEdit(&rule.Changes[i].When, &rule.Changes[i].Edit)
	}
}

func respellEdit(when *string, edit *v1alpha1.Edit) {
	writeBack(inExpression(when))
	for i := range edit.ForEach {
		writeBack(inExpression(&edit.ForEach[i].In))
	}
	for _, value := range []*apiextensionsv1.JSON{edit.Default, edit.Set, edit.Add, edit.Merge} {
		if value != nil {
			value.Raw = jsonString.ReplaceAllFunc(value.Raw, respellTemplate)
		}
	}
}

var jsonString = regexp.MustCompile(`"([^"\\]|\\.)*"`)

// respellTemplate tidies each ${CEL} in a string of JSON.
func respellTemplate(quoted []byte) []byte {
	var template string
	if json.Unmarshal(quoted, &template) != nil || !policy.IsComputed(template) {
		return quoted
	}
	writeBack(inTemplate(&template))
	tidy, _ := json.Marshal(template) // A string always marshals.
	return tidy
}
