package celpolicy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"pgregory.net/rapid"

	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// evaluator returns what an expression in Kyverno's CEL gives for a value of `object`, or "error".
func evaluator(t *testing.T, text string) func(object string) string {
	t.Helper()
	tree, err := expr.Parse(text)
	if err == nil {
		tree, err = dialect.Lower(tree, expr.OldestVersion, library)
	}
	if err != nil {
		t.Fatal(err)
	}
	checker := expr.NewChecker(expr.OldestVersion)
	checked, err := checker.Check(expr.Print(tree))
	if err != nil {
		t.Fatal(err)
	}
	program, err := checker.Env().Program(checked)
	if err != nil {
		t.Fatal(err)
	}
	return func(object string) string {
		value, _, err := program.Eval(map[string]any{"object": object})
		if err != nil {
			return "error"
		}
		return fmt.Sprint(value)
	}
}

const imageParts = `[image(object)].map(i, [i.registry(), i.repository(), i.tag(), i.digest(), i.identifier(), string(i.containsDigest())].join(" "))[0]`

// The oracle is the parser that Kyverno calls.
func TestImagesAreParsedAsKyvernoDoes(t *testing.T) {
	parts := evaluator(t, imageParts)
	pieces := [][]string{
		{"", "", "docker.io/", "index.docker.io/", "ghcr.io/", "a-b.Example.com:5000/", "host:80/", "[::1]:80/", "a b.io/", "host:port/"},
		{"", "library/", "a/b.c/", "Team/"},
		{"nginx", "a", "my_app.v2", "", "UPPER"},
		{"", "", ":1.2-rc_X", ":latest", ":a+b", ":5000"},
		{"", "", "@sha256:" + strings.Repeat("a1", 32), "@sha256:abc", "@"},
	}
	references := rapid.Custom(func(t *rapid.T) (text string) {
		for _, choices := range pieces {
			text += rapid.SampledFrom(choices).Draw(t, "piece")
		}
		return text
	})
	for seed := range 3000 {
		text, want := references.Example(seed), "error"
		if parsed, err := name.ParseReference(text); err == nil {
			tag, _ := parsed.(name.Tag)
			digest, isDigest := parsed.(name.Digest)
			want = fmt.Sprintf("%s %s %s %s %s %t",
				parsed.Context().RegistryStr(), parsed.Context().RepositoryStr(), tag.TagStr(), digest.DigestStr(), parsed.Identifier(), isDigest)
		}
		if got := parts(text); got != want {
			t.Fatalf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestPureFunctions(t *testing.T) {
	const account = `[user.parseServiceAccount(object)].map(a, a.Namespace + "|" + a.Name)[0]`
	for _, c := range []struct{ expression, object, want string }{
		// Kyverno's version of the parser takes localhost for a registry.
		{imageParts, "localhost/app", "localhost app latest  latest false"},
		{`isImage(object)`, "no image", "false"},
		{account, "system:serviceaccount:ci:a:b", "ci|a:b"},
		{account, "system:serviceaccount:ci", "|"},
		{account, "alice", "|"},
		{`time.toCron(timestamp(object))`, "2027-03-01T14:05:00Z", "5 14 1 3 1"},
		{`object.reverse() + "!"`, "añb", "bña!"},
		{`[object].map(string, string.reverse())[0]`, "ab", "ba"},
		{`object.split(".").reverse().join(".")`, "io.example", "example.io"},
		{`math.round(double(object), 2)`, "1.23678", "1.24"},
	} {
		if got := evaluator(t, c.expression)(c.object); got != c.want {
			t.Errorf("%s of %q is %q, want %q", c.expression, c.object, got, c.want)
		}
	}
}
