package lint

import (
	"strings"

	"github.com/bylaw-dev/bylaw/internal/compile/view"
)

// subresources warns of a rule that a subresource can get around, because its requests show too little.
func (l *linter) subresources() {
	for _, v := range view.Detours(l.Policy, l.views) {
		field := strings.Join(v.Detour.Changes[0], ".")
		for _, r := range v.Detour.Unjudged {
			l.Warnf("unjudged-subresource", r.At, "%s changes %s without being judged: it shows no other field and no labels, and this rule or its match needs more",
				v.Targets()[0].Path(), field).Remedy = "give " + field + " a rule of its own, matched by name or namespace; or set indirectChanges: Allow"
		}
	}
}
