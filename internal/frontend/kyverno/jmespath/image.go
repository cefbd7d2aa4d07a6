package jmespath

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/helper"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// Image returns the parts of an image reference, which is a string and a leaf, as Kyverno's
// `images` variable has them. The default registry is docker.io unless another is given.
func Image(image symbolic.Value, defaultRegistry string) symbolic.Value {
	text := image.Expr()
	part := func(template string) symbolic.Value {
		return symbolic.Text(helper.Plain(template, text), symbolic.Plain)
	}
	hasTag, hasDigest := simplify.Matches(text, `^[^@]*:[^/@]*(@|$)`), simplify.Matches(text, "@")

	registry, path, tag, digest := part(`image(_0).registry()`), part(`image(_0).repository()`), part(`image(_0).tag()`), part(`image(_0).digest()`)
	if defaultRegistry != "" {
		registry = symbolic.Choose(expr.Template(helper.HasRegistry, text), part(`_0.split("/")[0]`), symbolic.Const(defaultRegistry)).Leaf()
	}
	repository := symbolic.Concat(registry, symbolic.Const("/"), path)
	suffix := symbolic.Choose(hasDigest, symbolic.Concat(symbolic.Const("@"), digest), symbolic.Concat(symbolic.Const(":"), tag)).Leaf()

	return symbolic.NewObject(slices.Concat(
		symbolic.Member("digest", digest).If(hasDigest),
		symbolic.Member("name", part(`_0.split("@")[0].find("[^/]*$").split(":")[0]`)),
		symbolic.Member("path", path),
		symbolic.Member("reference", symbolic.Concat(repository, suffix)),
		symbolic.Member("referenceWithTag", symbolic.Concat(repository, symbolic.Const(":"), tag)),
		symbolic.Member("registry", registry),
		symbolic.Member("tag", tag).If(expr.Or(hasTag, simplify.Not(hasDigest))),
	))
}
