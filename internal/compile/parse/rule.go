package parse

import (
	"cmp"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/keyword"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

func (p *parser) parseRule(at fieldpath.Path, source v1alpha1.Rule) *policy.Rule {
	r := &policy.Rule{Rule: source, At: at}
	r.CEL.When, r.CEL.Require, r.CEL.Unique = expr.True, expr.True, expr.True
	if source.Mutates() {
		p.parseMutation(r)
		return r
	}
	p.refuseEditFields(at, source.Edit)
	var err error
	if r.Path, err = fieldpath.Parse(source.Field); err != nil {
		p.Errorf("invalid-path", at.Key("field"), "%v", err)
	}
	if source.When != "" {
		r.CEL.When = p.parseTest(at.Key("when"), source.When, true)
	}
	if source.Require != "" {
		r.CEL.Require = p.parseTest(at.Key("require"), source.Require, true)
	}
	r.CEL.Message, r.Fallback = p.parseMessage(at.Key("message"), source.Message)
	_, r.Several = p.eachIn(source.Message)
	if r.Fallback == "" || r.Fallback == elision {
		r.Fallback = cmp.Or(strings.TrimSpace(source.Description), cmp.Or(source.Field, "the object")+" breaks the rule")
	}
	oneOf(p.Collector, at.Key("unique"), r.Unique, v1alpha1.ScopeNamespace, v1alpha1.ScopeCluster)
	if p.Tenant && r.Unique != "" {
		p.Errorf("tenant-limit", at.Key("unique"), "a Bylaw cannot look up other objects").Remedy = "use a ClusterBylaw"
	}
	keyword.Validate(r, p.Collector)
	return r
}
