package lower

import (
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/cost"
)

// budget counts the work that a Bylaw causes, in this compiler and in each API server. The nil budget has no end.
type budget struct{ spent int }

// ruleWork is that of looking at one rule in one view, whatever comes of it.
const ruleWork = 200

func (b *budget) spend(e expr.Expr) {
	if b != nil {
		b.spent += cost.Work(e, len(expr.Print(e)))
	}
}

// startRule reports whether there is anything left for another rule.
func (b *budget) startRule() bool {
	if b != nil {
		b.spent += ruleWork
	}
	return !b.isSpent()
}

func (b *budget) isSpent() bool { return b != nil && b.spent > cost.TenantWork }

// repeat counts a text that was written again, but that nobody has to check again.
func (b *budget) repeat(size int) {
	if b != nil {
		b.spent += size / 4
	}
}
