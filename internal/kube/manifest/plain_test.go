package manifest

import (
	"math/rand/v2"
	"reflect"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// plainTexts says of each document whether its value comes from its tree.
var plainTexts = map[string]bool{
	"a: b # c\nd:\n- e: [1, -2, 0644, 0x1F, 0o17, 1_000, 0.5, 1e-3]\n  f: {}\n":    true,
	"a: [true, False, ~, null, '', 'yes', \"on\", 1:30, 2026-01-02, 1.2.3]\nb:\n":  true,
	"# a\n'<<': &unused |\n  one\n  two\n\n# b\nc: >-\n  !self.d && e != f\n# g\n": true,
	"a: yes\n": false, "on: a\n": false, "1: a\n": false, "~: a\n": false, "? [a]\n: b\n": false,
	"a: 1.0\n": false, "a: 08\n": false, "a: .inf\n": false, "a: 18446744073709551615\n": false,
	"a: ! 1\n": false, "a: !\n": false, "a: !<!> 1\n": false, "a: !!str 1\n": false, "!!binary aGk=: a\n": false,
	"a: &a b\nc: *a\n": false, "a: &a b\n*a : c\n": false, "<<: {a: b}\n": false, "a: b\na: c\n": false,
	"a: b\n# c\n\t# d\n": false, "a: b\r---\rc: d\n": false, "a: b: c\n": false,
}

func TestOnlyPlainDocumentsAreParsedOnce(t *testing.T) {
	for text, want := range plainTexts {
		if _, got := (&document{text: []byte(text)}).plainValue(); got != want {
			t.Errorf("%q: plain is %t, want %t", text, got, want)
		}
	}
}

// agreesIfPlain reports whether a document is plain, and then compares its value with kubectl's.
func agreesIfPlain(t *testing.T, text string) bool {
	d := &document{text: cloneAsUTF8([]byte(text + "\n"))}
	got, ok := d.plainValue()
	if !ok {
		return false
	}
	var want any
	data, err := yaml.YAMLToJSONStrict(d.text)
	if err == nil {
		err = utiljson.Unmarshal(data, &want)
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%q is %#v, but to kubectl %#v, %v", d.text, got, want, err)
	}
	return true
}

// The two parsers differ most in how they pass over comments, which random bytes seldom hit.
func TestRandomPlainDocumentsAreKubectls(t *testing.T) {
	pieces := []string{
		"\n", "\n", "\n ", "\n  ", "\n    ", " ", "a: ", "\nb: ", "\n  c: ", "- ", "\n- ", "? ", ": ", ":", "[", "]", "{", "}", ", ",
		"#", " # c", "\n# c", "\n  # é", "|", ">-", "|2+", "'", `"`, `\`, "&a ", "!", "<<", "%", "x", "é", "y", "~", "null", "true",
		"0", "1", "_", ".", "e", "-", "+", "0x", "0o", "0b", "2026-01-02", "\r", "\u0085", "\u2028", "\uFEFF", "\t",
	}
	const count = 20_000
	random, plain := rand.New(rand.NewPCG(1, 2)), 0
	for range count {
		text := "k: "
		for range 1 + random.IntN(10) {
			text += pieces[random.IntN(len(pieces))]
		}
		if agreesIfPlain(t, text) {
			plain++
		}
	}
	if plain < count/10 {
		t.Errorf("only %d of %d documents were plain", plain, count)
	}
}

func FuzzPlainValueIsKubectls(f *testing.F) {
	for text := range plainTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { agreesIfPlain(t, text) })
}
