package expr

import "slices"

// ReadConstant follows a chain into a value as far as the value goes, and writes the part that
// is reached with place, which must give it the type dyn that the chain had.
func ReadConstant(value any, c Chain, place func(any) Expr) Expr {
	done := 0
	for ; done < len(c.Steps); done++ {
		fields, isMap := value.(map[string]any)
		if !isMap {
			break
		}
		next, found := fields[c.Steps[done].Key]
		if !found {
			if c.Test && (done == len(c.Steps)-1 || c.IsOptional(done+1)) {
				return False
			}
			value = map[string]any{} // The step then fails, or gives none, just as it would have.
			break
		}
		value = next
	}
	rest := Chain{Root: place(value), Steps: slices.Clone(c.Steps[done:]), Test: c.Test}
	switch {
	case !c.IsOptional(done):
	case len(rest.Steps) > 0:
		rest.Steps[0].Optional = true
	case !c.Test:
		return Template("optional.of(_0)", rest.Root)
	}
	return rest.Expr()
}

// DynLiteral returns a literal of the type dyn.
func DynLiteral(value any) Expr { return Dyn(Literal(value)) }
