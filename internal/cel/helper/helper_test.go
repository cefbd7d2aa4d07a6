package helper_test

import (
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/helper"
)

func TestEachHelperGivesItsValue(t *testing.T) {
	const digest = "sha256:0123"
	for _, test := range []string{
		`"web-1".like("web-?")`, `!"web-10".like("web-?")`, `"a.b".like("*.b")`, `!"axb".like("a.*b")`, `"b".like(["a*", "b"])`, `!"c".like(["a*", "b"])`,
		`"web-1".like(dyn("w*-?"))`, `!"axb".like(dyn("a.?"))`, `"a\\Eb".like(dyn("a\\E*"))`, `"a".like(dyn("a"))`,
		`["get", "bind"].anyLike("*")`, `["get"].anyLike("get")`, `!["get"].anyLike("b*")`,
		`image("nginx").registry() == "docker.io"`, `image("team/web").registry() == "docker.io"`, `image("localhost/a").registry() == "localhost"`,
		`image("r.io:5000/a/b:1").registry() == "r.io:5000"`, `image("r.io:5000/a/b:1").repository() == "a/b"`, `image("team/web:1").repository() == "team/web"`,
		`image("r.io:5000/a").tag() == "latest"`, `image("a:1@` + digest + `").tag() == "1"`, `image("a@` + digest + `").tag() == ""`,
		`image("a:1@` + digest + `").digest() == "` + digest + `"`, `image("a:1").digest() == ""`,
		`allContainers({"containers": [1], "ephemeralContainers": [2]}) == [1, 2]`,
		`asList(dyn("a")) == ["a"]`, `asList(dyn(["a"])) == ["a"]`, `isScalar(dyn(1))`, `!isScalar(dyn([1]))`, `!isScalar(dyn(null))`,
		`isEmpty("")`, `isEmpty(null)`, `isEmpty({})`, `!isEmpty(0)`, `!isEmpty(["a"])`,
		`isNumeric("-1.5")`, `!isNumeric("1m")`, `isDuration("1h30m")`, `!isDuration("1d")`,
	} {
		_, plain, err := helper.Parse(nil, test)
		if err != nil {
			t.Fatal(test, err)
		}
		if got := evaluate(t, plain); got != true {
			t.Errorf("%s is %v, as %s", test, got, plain)
		}
	}
}

func evaluate(t *testing.T, text string) any {
	t.Helper()
	checker := expr.NewChecker(expr.OldestVersion)
	checked, err := checker.Check(text)
	if err != nil {
		return err
	}
	program, err := checker.Env().Program(checked)
	if err != nil {
		return err
	}
	value, _, err := program.Eval(map[string]any{})
	if err != nil {
		return err
	}
	return value.Value()
}

func TestFoldingUndoesExpanding(t *testing.T) {
	for _, text := range []string{
		`a.like(b)`, `!a.like(b) && c`, `c || a.anyLike(b) || d`, `a.all(b, !c.anyLike(b))`, `a.like("x?y.*")`,
		`image(a).registry() + image(a).repository() + image(a).tag() + image(a).digest()`,
		`allContainers(a).all(c, asList(c).exists(i, !isScalar(i) || isDuration(i) || isNumeric(i)))`,
	} {
		_, plain, err := helper.Parse(nil, text)
		if err != nil {
			t.Fatal(err)
		}
		if got := expr.Print(helper.Fold(expr.Template(plain))); got != text || plain == text {
			t.Errorf("%s becomes %s, and then %s", text, plain, got)
		}
	}
}

func TestWhatOnlyLooksLikeAHelperIsNotFolded(t *testing.T) {
	for _, text := range []string{
		`(type(a) == list) ? b : [a]`, `type(a) != list && type(b) != map && a != null`, `a.matches("(?s)^a+.*b$")`,
		`b in a || b.matches("[*?]") && a.exists(b, b.like(b))`,
	} {
		if got := expr.Print(helper.Fold(expr.Template(text))); got != text {
			t.Errorf("%s becomes %s", text, got)
		}
	}
}

func TestNestedHelpersAreBounded(t *testing.T) {
	if _, _, err := helper.Parse(nil, strings.Repeat("asList(", 30)+"a"+strings.Repeat(")", 30)); err == nil {
		t.Error("an expansion of 3^30 nodes is accepted")
	}
}
