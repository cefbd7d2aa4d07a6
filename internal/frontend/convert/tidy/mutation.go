package tidy

import (
	"encoding/json"
	"regexp"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// respellRule tidies the CEL of a mutating rule where it stands. It makes no variable, since that
// would not see what the rules before it have changed.
func respellRule(rule *v1alpha1.Rule) {
	respell(&rule.When)
	respellEdit(&rule.Edit)
	for i := range rule.Changes {
		respell(&rule.Changes[i].When)
		respellEdit(&rule.Changes[i].Edit)
	}
}

func respell(text *string) {
	if tree, ok := generated(*text); ok {
		*text = Layout(tree)
	}
}

func respellEdit(edit *v1alpha1.Edit) {
	for i := range edit.ForEach {
		respell(&edit.ForEach[i].In)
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
	parts, _ := policy.SplitMessage(template)
	for i, part := range parts {
		if tree, ok := generated(part.Text); ok && part.CEL {
			parts[i].Text = expr.Print(tree)
		}
	}
	tidy, _ := json.Marshal(joinMessage(parts)) // A string always marshals.
	return tidy
}
