package patch

import (
	"encoding/json"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
)

// Changes tests whether the operation would change the object. It needs none of the types that only
// a MutatingAdmissionPolicy has, and nor does Each.
func (o Operation) Changes() expr.Expr { return o.exists(o.differs()) }

// Each returns a list with an item for each field that the operation would change, made from the field's path.
func (o Operation) Each(item func(path expr.Expr) expr.Expr) expr.Expr {
	e := item(display(o.steps))
	return o.where(o.differs()).onlyLoopsOf(e).collect(e, false)
}

// Describe says what would become of a field, such as `would be set to "64Mi"`. It shows no
// computed value, since one may come from a Secret.
func (o Operation) Describe() string {
	if o.Verb == Remove {
		return "would be removed"
	}
	value, constant := Constant(o.Value)
	text, err := json.Marshal(value)
	switch shown := constant && err == nil; {
	case o.Verb == Add && shown:
		return "would gain " + diag.Shorten(string(text), longestShown)
	case o.Verb == Add:
		return "would gain an item"
	case shown:
		return "would be set to " + diag.Shorten(string(text), longestShown)
	}
	return "would be set"
}

const longestShown = 100
