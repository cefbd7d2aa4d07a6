package jmespath

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// Image returns the parts of an image reference, which is a string and a leaf, as Kyverno's
// `images` variable has them when the default registry is docker.io.
func Image(image symbolic.Value) symbolic.Value {
	text := image.Expr()
	part := func(template string) symbolic.Value {
		return symbolic.Text(expr.Template(template, text), symbolic.Plain)
	}
	hasRegistry := simplify.Matches(text, `^([^/]*[.:A-Z][^/]*|localhost)/`)
	hasTag, hasDigest := simplify.Matches(text, `^[^@]*:[^/@]*(@|$)`), simplify.Matches(text, "@")

	registry := symbolic.Choose(hasRegistry, part(`_0.split("/")[0]`), symbolic.Const("docker.io")).Leaf()
	path := symbolic.Choose(hasRegistry, part(`_0.split("/", 2)[1].find("^[^:@]*")`), part(`_0.find("^[^:@]*")`)).Leaf()
	tag := symbolic.Choose(hasTag, part(`_0.split("@")[0].find("[^:]*$")`), symbolic.Choose(hasDigest, symbolic.Const(""), symbolic.Const("latest"))).Leaf()
	digest := part(`_0.find("[^@]*$")`)
	repository := symbolic.Concat(registry, symbolic.Const("/"), path)
	suffix := symbolic.Choose(hasDigest, symbolic.Concat(symbolic.Const("@"), digest), symbolic.Concat(symbolic.Const(":"), tag)).Leaf()

	field := func(key string, value symbolic.Value) symbolic.Seq[symbolic.Entry] {
		return symbolic.One(symbolic.Entry{Key: symbolic.Const(key), Value: value})
	}
	return symbolic.NewObject(slices.Concat(
		field("digest", digest).If(hasDigest),
		field("name", part(`_0.split("@")[0].find("[^/]*$").split(":")[0]`)),
		field("path", path),
		field("reference", symbolic.Concat(repository, suffix)),
		field("referenceWithTag", symbolic.Concat(repository, symbolic.Const(":"), tag)),
		field("registry", registry),
		field("tag", tag).If(expr.Or(hasTag, simplify.Not(hasDigest))),
	))
}
