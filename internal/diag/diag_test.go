package diag

import "testing"

func TestADiagnosticSaysWhatItKnows(t *testing.T) {
	for want, d := range map[string]Diagnostic{
		"a.yaml:3: p: spec.action: is wrong; mend it": {Position: Position{"a.yaml", 3}, Policy: "p", Path: "spec.action", Message: "is wrong", Remedy: "mend it"},
		"a.yaml: is wrong":                            {Position: Position{File: "a.yaml"}, Message: "is wrong"},
		"is wrong":                                    {Message: "is wrong"},
	} {
		if got := d.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSuggestOffersOnlyWhatIsNear(t *testing.T) {
	for word, want := range map[string]string{"imge": `did you mean "image"?`, "NAME": `did you mean "name"?`, "replicas": "", "ab": ""} {
		if got := Suggest(word, []string{"name", "image", "os"}); got != want {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
