package generate

import (
	"encoding/json"
	"regexp"
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
)

// username finds the reads of the requester's name in the JSON of a spec.
var username = regexp.MustCompile(`request\.userInfo\.(\?username\.orValue\(\\"\\"\)|username\b)`)

// RecordRequester splits a bylaw that depends on who created its trigger, which a stored object does not say.
// The recorder is a mutation that writes the user's name on the triggers that the policy matches. It must get a
// name that sorts after the generator's, which removes the annotation first and so keeps users from choosing it.
// For any other bylaw, the recorder is nil.
func (s Settings) RecordRequester(spec v1alpha1.BylawSpec) (generator v1alpha1.BylawSpec, recorder *v1alpha1.BylawSpec) {
	if !engine.Mentions(spec, "request.userInfo") {
		return spec, nil
	}
	if s.Triggers == "" {
		symbolic.Refuse("unsupported-generation", "the policy depends on who created a trigger, and an existing one does not say; turn generateExisting off")
	}
	key := "bylaw.dev/requester-" + digest.Of([]byte(s.Policy + "/" + s.Rule))[:8]
	field := "metadata.annotations[" + strconv.Quote(key) + "]"
	generator = v1alpha1.BylawSpec{
		Action: spec.Action, PodControllers: v1alpha1.PodControllersNone, Lookups: spec.Lookups,
		Match: v1alpha1.Match{Selector: v1alpha1.Selector{Kinds: spec.Match.Kinds, Resources: spec.Match.Resources}},
		Rules: []v1alpha1.Rule{
			{Name: "requester-is-not-chosen", Field: field, When: `request.operation == "CREATE"`, Edit: v1alpha1.Edit{Remove: true}},
			{Name: "requester-stays", Field: field, Immutable: true},
		},
	}
	entries, _ := json.Marshal(spec.Generate) // They are made of JSON.
	_ = json.Unmarshal(username.ReplaceAllLiteral(entries, []byte("object.metadata.annotations['"+key+"']")), &generator.Generate)
	if engine.Mentions(generator.Generate, "request.userInfo") {
		symbolic.Refuse("unsupported-generation", "of the requester, only the name can be recorded for a generated object")
	}
	for i := range generator.Generate {
		entry := &generator.Generate[i]
		entry.When, entry.Triggers = both("'"+key+"' in object.metadata.?annotations.orValue({})", entry.When), v1alpha1.TriggersCreated
	}
	spec.Generate, spec.Match.Operations = nil, []admissionv1.OperationType{admissionv1.Create}
	spec.Rules = []v1alpha1.Rule{{Name: "record-requester", Field: field, Edit: v1alpha1.Edit{Set: &apiextensionsv1.JSON{Raw: []byte(`"${request.userInfo.username}"`)}}}}
	for i := range spec.Exceptions {
		spec.Exceptions[i].Rules = nil
	}
	s.Differs("a mutation records the requester's name in the annotation %s, so the cluster needs MutatingAdmissionPolicy; "+
		"objects that Kyverno made for earlier triggers are not adopted", key)
	return generator, &spec
}

func both(first, second string) string {
	if second == "" {
		return first
	}
	return first + " && (" + second + ")"
}
