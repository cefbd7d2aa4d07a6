package jmespath

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/logic"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/sym"
)

// Image returns the parts of an image reference, which is a string and a leaf, as Kyverno's
// `images` variable has them when the default registry is docker.io.
func Image(image sym.Value) sym.Value {
	text := image.Expr()
	part := func(template string) sym.Value { return sym.Text(expr.Template(template, text), sym.Plain) }
	hasRegistry := logic.Matches(text, `^([^/]*[.:A-Z][^/]*|localhost)/`)
	hasTag, hasDigest := logic.Matches(text, `^[^@]*:[^/@]*(@|$)`), logic.Matches(text, "@")

	registry := sym.Choose(hasRegistry, part(`_0.split("/")[0]`), sym.Const("docker.io")).Leaf()
	path := sym.Choose(hasRegistry, part(`_0.split("/", 2)[1].find("^[^:@]*")`), part(`_0.find("^[^:@]*")`)).Leaf()
	tag := sym.Choose(hasTag, part(`_0.split("@")[0].find("[^:]*$")`), sym.Choose(hasDigest, sym.Const(""), sym.Const("latest"))).Leaf()
	digest := part(`_0.find("[^@]*$")`)
	repository := sym.Concat(registry, sym.Const("/"), path)
	suffix := sym.Choose(hasDigest, sym.Concat(sym.Const("@"), digest), sym.Concat(sym.Const(":"), tag)).Leaf()

	field := func(key string, value sym.Value) sym.Seq[sym.Entry] {
		return sym.One(sym.Entry{Key: sym.Const(key), Value: value})
	}
	return sym.NewObject(slices.Concat(
		field("digest", digest).If(hasDigest),
		field("name", part(`_0.split("@")[0].find("[^/]*$").split(":")[0]`)),
		field("path", path),
		field("reference", sym.Concat(repository, suffix)),
		field("referenceWithTag", sym.Concat(repository, sym.Const(":"), tag)),
		field("registry", registry),
		field("tag", tag).If(expr.Or(hasTag, logic.Not(hasDigest))),
	))
}
