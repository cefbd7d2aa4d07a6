package check

import (
	"cmp"

	"github.com/bylaw-dev/bylaw/internal/compile"
)

// Policies describes the policies of a run, for its report.
type Policies struct {
	// Count counts policies as findings name them.
	Count int
	// Descriptions holds what their authors say of rules, by the ID of a finding.
	Descriptions map[string]string
}

// Policies describes the policies that the checker judges by.
func (c *Checker) Policies() Policies {
	names, descriptions := map[string]bool{}, map[string]string{}
	for _, b := range c.set.Bylaws {
		name := compile.Bylaw{Namespace: b.Namespace, Name: b.ReportedName()}.Key()
		names[name] = true
		for _, rule := range b.Spec.Rules {
			descriptions[name+"/"+rule.Name] = cmp.Or(rule.Description, b.Spec.Description)
		}
	}
	return Policies{Count: len(names) + len(c.set.Native), Descriptions: descriptions}
}
