package compile

import (
	"cmp"
	"fmt"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// miss says why a schema has nothing at a path.
type miss struct {
	cause, remedy string
	// depth is how many steps of the path it does have.
	depth int
}

// typesAlong returns the type before each step of a path and after the last, in the first of
// the schemas that has the path. With no schema, every type is unknown.
func typesAlong(roots []*schema.Type, path fieldpath.Path) ([]*schema.Type, *miss) {
	if len(roots) == 0 {
		return make([]*schema.Type, len(path)+1), nil
	}
	var nearest *miss
	for _, root := range roots {
		types, missed := follow(root, path)
		if missed == nil {
			return types, nil
		}
		nearest = nearer(nearest, missed)
	}
	return nil, nearest
}

func nearer(a, b *miss) *miss {
	if a == nil || b.depth > a.depth {
		return b
	}
	return a
}

func follow(t *schema.Type, path fieldpath.Path) ([]*schema.Type, *miss) {
	types := []*schema.Type{t}
	for i, step := range path {
		here := func() string { return cmp.Or(path[:i].String(), "the object") }
		switch shape := t.Shape(); {
		case shape == schema.Any:
			t = nil
		case shape == schema.Map && step.Kind != fieldpath.Index, shape == schema.List && step.Kind != fieldpath.Key:
			t = t.Elem()
		case shape == schema.List:
			return nil, &miss{here() + " is a list", fmt.Sprintf("write %s", path[:i].Each().Key(step.Key)), i}
		case step.Kind != fieldpath.Key:
			return nil, &miss{cause: here() + " is not a list", depth: i}
		case shape != schema.Object:
			return nil, &miss{here() + " has no fields", `write a key that holds a dot as ["a.b/c"]`, i}
		default:
			field, ok := t.Field(step.Key)
			if !ok {
				return nil, &miss{fmt.Sprintf("%s has no field %q", here(), step.Key), diag.Suggest(step.Key, t.FieldNames()), i}
			}
			t = field
		}
		types = append(types, t)
	}
	return types, nil
}
