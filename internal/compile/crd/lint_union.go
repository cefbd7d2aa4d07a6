package crd

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// checkUnion finds an enum whose values name optional siblings, and that no rule ties to them.
// A status is written by the API's own controller, and needs no such guard.
func (l *linter) checkUnion(n *node) {
	if n.path.HasPrefix(fieldpath.Of("status")) {
		return
	}
	for _, discriminator := range slices.Sorted(maps.Keys(n.properties())) {
		members := unionMembers(n, discriminator)
		// One match is chance, unless the field has the name that Kubernetes' conventions give a discriminator.
		if len(members) == 0 || len(members) == 1 && discriminator != "type" {
			continue
		}
		var entries, unguarded []string
		for _, choice := range slices.Sorted(maps.Keys(members)) {
			if entries = append(entries, choice+": "+members[choice]); !l.guards(n, discriminator, members[choice]) {
				unguarded = append(unguarded, members[choice])
			}
		}
		if len(unguarded) == 0 {
			continue
		}
		demand := fmt.Sprintf("union: {discriminator: %s, members: {%s}}", discriminator, strings.Join(entries, ", "))
		if choice, _, _ := strings.Cut(entries[0], ": "); len(entries) == 1 {
			// A lone member holds settings, as a Deployment's rollingUpdate does, and a union would make it required.
			demand = fmt.Sprintf(`require: "!has(self.%s) || self.?%s.orValue('') == '%s'"`, unguarded[0], discriminator, choice)
		}
		l.report(UnguardedUnion, n, fieldpath.Of("properties", discriminator),
			fmt.Sprintf("no rule ties %s to the value of %s", strings.Join(unguarded, ", "), discriminator),
			fmt.Sprintf("add the rule {field: %q, %s} to a bylaw, and give that with -p", n.path.String(), demand))
	}
}

var notInNames = strings.NewReplacer("-", "", "_", "")

// unionMembers maps the values of an enum to the optional fields beside it that have their names.
func unionMembers(n *node, discriminator string) map[string]string {
	members := map[string]string{}
	field := n.property(discriminator)
	if field == nil {
		return nil
	}
	for _, value := range field.list("enum") {
		choice, _ := value.(string)
		for name := range n.properties() {
			if name != discriminator && strings.EqualFold(notInNames.Replace(choice), notInNames.Replace(name)) && !n.requires(name) {
				members[choice] = name
			}
		}
	}
	return members
}

// guards reports whether anything in the schema or the bylaws reads both the discriminator and a member.
func (l *linter) guards(n *node, discriminator, member string) bool {
	readsBoth := func(fields []fieldpath.Path) bool {
		reads := func(name string) bool {
			return slices.ContainsFunc(fields, func(field fieldpath.Path) bool { return field.HasPrefix(n.path.Key(name)) })
		}
		return reads(discriminator) && reads(member)
	}
	if named := fieldsIn([]any{n.keywords["oneOf"], n.keywords["anyOf"], n.keywords["allOf"]}); contains(named, discriminator) && contains(named, member) {
		return true
	}
	for above := n; above != nil; above = above.parent {
		for _, text := range above.rules() {
			if rule, err := expr.Parse(text); err == nil && readsBoth(fieldsRead(rule, above)) {
				return true
			}
		}
	}
	return slices.ContainsFunc(l.bylaws, func(b *bylaw) bool {
		return slices.ContainsFunc(b.Targets, l.isTarget) &&
			slices.ContainsFunc(b.parts, func(p *part) bool { return readsBoth(p.fieldsRead(l.root)) })
	})
}

// fieldsRead returns the fields that a part reads, wherever it is placed.
func (p *part) fieldsRead(root *node) []fieldpath.Path {
	leaf, _ := root.follow(p.Field)
	reader := &crdRewriter{visited: []*node{leaf}}
	tests := []expr.Expr{p.guard, p.When, p.Require}
	if p.rule.Union != nil {
		for _, t := range unionTests(p.rule.Union) {
			tests = append(tests, t.holds)
		}
	}
	reader.use(expr.List(tests...), scope{policy.NameSelf: leaf, policy.NameObject: root}, compared)
	return reader.fields()
}
