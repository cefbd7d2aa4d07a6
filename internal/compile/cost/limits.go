package cost

import "github.com/bylaw-dev/bylaw/internal/cel/expr"

// The most that one policy holds.
const (
	// MaxWeight is a tenth of the API server's budget for a binding, which messages share with validations.
	MaxWeight = 1_000_000
	// MaxSize keeps a policy within the 256 KiB that `kubectl apply` can record of it, escapes included.
	MaxSize = 130_000
	// ValidationSize is what each validation adds to that, besides its expressions and its message.
	ValidationSize = 100
	// MaxJSON is what is left of those 256 KiB for the spec, fast path included.
	MaxJSON = 250_000
)

// A fast path is a match condition that is false when every validation of a policy would pass. The
// API server evaluates all messages even for a passing request, and all their variables anew, so
// a fast path saves it more than half of its work. A match condition has no variables, no
// namespaceObject and a tenth of the cost budget, so a fast path is only for rules on pods that do not
// read the namespace, and lets a large pod through to the validations unexamined.

// FastPathFrom is the number of rules from which a fast path is worth the longer output.
const FastPathFrom = 10

// MaxFastPath is the most text that rules may put in a fast path. The rest of an expression's limit is for what joins them.
const MaxFastPath = expr.MaxSize * 9 / 10

// What a small pod has at most.
const (
	SmallContainers = 8
	SmallText       = 1024
	// SmallAnnotation leaves room for the record that `kubectl apply` keeps.
	SmallAnnotation = 8 << 10
)
