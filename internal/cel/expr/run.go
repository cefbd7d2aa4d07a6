package expr

import (
	"errors"
	"math"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// The bounds on what Evaluate does.
const (
	costliestConstant = 10_000
	largestConstant   = 4 << 10
)

// Evaluate returns the value of a tree that reads no name, as an unstructured object would hold it.
// It fails on an error, on a value of another type, and on one that is costly or large.
func (c *Checker) Evaluate(tree Expr) (value any, ok bool) {
	// A loop takes the keys of a map in no fixed order, and equal input must give equal output.
	isMap := func(e Expr) bool { return e.Kind() == ast.MapKind && len(Entries(e)) > 1 }
	if Contains(tree, isMap) && Contains(tree, IsLoop) {
		return nil, false
	}
	result, err := c.run(tree)
	room := largestConstant
	value = unstructure(result, &room)
	return value, err == nil && room >= 0
}

// Fails reports whether a tree that reads no name gives an error.
func (c *Checker) Fails(tree Expr) bool {
	_, err := c.run(tree)
	return err != nil
}

func (c *Checker) run(tree Expr) (ref.Val, error) {
	expanded, err := c.expand(AsPrinted(tree))
	if err != nil {
		return nil, err
	}
	program, err := c.env.PlanProgram(expanded, cel.CostLimit(costliestConstant))
	if err != nil {
		return nil, err
	}
	result, _, err := program.Eval(cel.NoVars())
	return result, err
}

func (c *Checker) expand(tree Expr) (*ast.AST, error) {
	expanded, ok := c.macros.expand(tree)
	if !ok {
		return nil, errors.New("a macro is misused")
	}
	return ast.NewAST(expanded, ast.NewSourceInfo(nil)), nil
}

// unstructure takes the size of a value from the room, and all of it for a value that Literal cannot write.
func unstructure(value ref.Val, room *int) any {
	*room--
	switch value := value.(type) {
	case types.Null:
		return nil
	case types.Bool, types.Int:
		return value.Value()
	case types.Double:
		if number := float64(value); !math.IsInf(number, 0) && !math.IsNaN(number) {
			return value.Value()
		}
	case types.String:
		*room -= len(value)
		return value.Value()
	case traits.Lister:
		items := []any{}
		for i := value.Iterator(); *room >= 0 && i.HasNext() == types.True; {
			items = append(items, unstructure(i.Next(), room))
		}
		return items
	case traits.Mapper:
		fields := map[string]any{}
		for i := value.Iterator(); *room >= 0 && i.HasNext() == types.True; {
			key := i.Next()
			name, isText := unstructure(key, room).(string)
			if fields[name] = unstructure(value.Get(key), room); !isText {
				*room = -1
			}
		}
		return fields
	}
	*room = -1
	return nil
}
