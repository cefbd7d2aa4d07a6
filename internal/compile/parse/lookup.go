package parse

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

func (p *parser) parseLookups() {
	if p.Tenant && len(p.Spec.Lookups) > 0 {
		p.Errorf("tenant-limit", policy.SpecPath.Key("lookups"), "a Bylaw cannot look up other objects").Remedy = "use a ClusterBylaw"
	}
	seen := map[string]bool{}
	for i, source := range p.Spec.Lookups {
		l := &policy.Lookup{Lookup: source, At: policy.SpecPath.Key("lookups").Index(i)}
		p.uniqueName(l.At, l.Name, seen)
		if l.Name != "" && !expr.IsField(l.Name) {
			p.Errorf("invalid-value", l.At.Key("name"), "%q is not a CEL identifier", l.Name)
		}
		p.parseLookupKind(l)
		oneOf(p.Collector, l.At.Key("scope"), l.Scope, v1alpha1.ScopeNamespace, v1alpha1.ScopeCluster)
		if l.Scope == v1alpha1.ScopeCluster && l.Namespace != "" {
			p.Errorf("invalid-lookup", l.At.Key("namespace"), "a lookup has scope: Cluster or a namespace, not both")
		}
		if l.Selector != nil {
			l.Labels = labels.NewSelector().Add(p.parseLabels(l.At.Key("selector"), l.Selector)...).String()
		}
		l.CEL.Namespace, l.CEL.ObjectName = p.parseLookupText(l.At.Key("namespace"), l.Namespace), p.parseLookupText(l.At.Key("objectName"), l.ObjectName)
		p.Lookups = append(p.Lookups, l)
	}
}

func (p *parser) parseLookupKind(l *policy.Lookup) {
	at, resolve := l.At.Key("kind"), policy.KindTarget
	if l.Resource != "" {
		at, resolve = l.At.Key("resource"), policy.ResourceTarget
	}
	if (l.Kind == "") == (l.Resource == "") {
		p.Errorf("invalid-lookup", l.At, "a lookup needs either a kind or a resource")
		return
	}
	var err error
	switch l.Target, err = resolve(l.Kind+l.Resource, p.Catalog); {
	case err != nil:
		p.Errorf("unknown-kind", at, "%v", err)
	case l.Target.Group == policy.Wildcard || l.Target.Kind == "" && l.Target.Resource == policy.Wildcard || l.Target.Subresource != "":
		p.Errorf("invalid-lookup", at, "a lookup reads one kind, with no wildcard and no subresource").Remedy = "write a lookup for each kind"
	}
}

func (p *parser) parseLookupText(at fieldpath.Path, template string) expr.Expr {
	text, _ := p.parseMessage(at, template)
	if expr.Reads(text, policy.NameSelf, policy.NameOldSelf, policy.NameLookups) {
		p.Errorf("invalid-lookup", at, "a lookup cannot depend on self or on another lookup").Remedy =
			"compare the name in the rule, as in lookups.NAME.exists(o, o.metadata.name == self)"
	}
	return text
}

// checkLookupNames finds the reads of lookups that the bylaw does not have.
func (p *parser) checkLookupNames(at fieldpath.Path, tree expr.Expr) {
	known := map[string]bool{}
	for _, l := range p.Spec.Lookups {
		known[l.Name] = true
	}
	for _, c := range expr.Chains(tree, policy.NameLookups) {
		switch {
		case p.Tenant:
			p.Errorf("tenant-limit", at, "a Bylaw cannot look up other objects").Remedy = "use a ClusterBylaw"
		case len(c.Steps) == 0 || c.Steps[0].Optional:
			p.Errorf("invalid-cel", at, "lookups can only be read one by one, as lookups.NAME")
		case !known[c.Steps[0].Key]:
			p.Errorf("unknown-lookup", at, "the bylaw has no lookup %q", c.Steps[0].Key).Remedy = diag.Suggest(c.Steps[0].Key, slices.Sorted(maps.Keys(known)))
		case len(c.Steps) > 1 || c.Test:
			name := policy.NameLookups + "." + c.Steps[0].Key
			p.Errorf("invalid-cel", at, "%s is a list, even where it names one object", name).Remedy =
				strings.ReplaceAll("write LIST.exists(o, …), LIST[0] or size(LIST) > 0", "LIST", name)
		}
	}
	if p.Tenant && expr.Reads(tree, policy.NameNow) {
		p.Errorf("tenant-limit", at, "a Bylaw cannot read now").Remedy = "use a ClusterBylaw, or on a creation object.metadata.creationTimestamp"
	}
}
