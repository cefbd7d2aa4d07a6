package kyverno

import (
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/generate"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/lookup"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/mutate"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/validate"
)

// ruleTypes lists what a rule can do. A rule is of the first type whose field it has.
var ruleTypes = []engine.RuleType{
	mutate.Type,

	generate.Type,

	refused("verifyImages", func(r engine.RuleSpec) bool { return len(r.VerifyImages) > 0 },
		"unsupported-signature", "verifyImages fetches image signatures from a registry, which the API server cannot do"),

	validate.Type,
}

// contextSources lists where a context entry can come from. An entry is for the first that takes it.
var contextSources = lookup.Sources

// refused returns a type of rule that is not translated.
func refused(key string, is func(engine.RuleSpec) bool, id, why string) engine.RuleType {
	return engine.RuleType{Key: key, Is: is, Translate: func(r *engine.Rule) {
		r.Faults = diag.List{r.At.Key(key).Diagnostic(diag.Unsupported, id, why, "keep Kyverno for this rule")}
	}}
}
