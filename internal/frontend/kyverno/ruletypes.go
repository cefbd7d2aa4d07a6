package kyverno

import (
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/generate"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/mutate"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/validate"
)

// ruleTypes lists what a rule can do. A rule is of the first type whose field it has.
var ruleTypes = []engine.RuleType{
	mutate.Type,

	generate.Type,

	{Key: "verifyImages", Is: func(r engine.RuleSpec) bool { return len(r.VerifyImages) > 0 }, Translate: refuseVerifyImages},
	validate.Type,
}

func refuseVerifyImages(r *engine.Rule) {
	r.Faults = diag.List{r.At.Key("verifyImages").Diagnostic(diag.Unsupported, "unsupported-signature",
		"verifyImages fetches image signatures from a registry, which the API server cannot do", "keep Kyverno for this rule")}
}
