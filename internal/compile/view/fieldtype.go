package view

import (
	"cmp"
	"fmt"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Miss says why a schema has nothing at a path.
type Miss struct {
	Cause, Remedy string
	// depth is how many steps of the path it does have.
	depth int
}

// typesAlong returns the type before each step of a path and after the last, in the first of
// the schemas that has the path. With no schema, every type is unknown.
func typesAlong(roots []*schema.Type, path fieldpath.Path) ([]*schema.Type, *Miss) {
	if len(roots) == 0 {
		return make([]*schema.Type, len(path)+1), nil
	}
	var nearest *Miss
	for _, root := range roots {
		types, missed := follow(root, path)
		if missed == nil {
			return types, nil
		}
		nearest = Nearer(nearest, missed)
	}
	return nil, nearest
}

// Nearer returns the miss that got further along its path. The first may be nil.
func Nearer(a, b *Miss) *Miss {
	if a == nil || b.depth > a.depth {
		return b
	}
	return a
}

func follow(t *schema.Type, path fieldpath.Path) ([]*schema.Type, *Miss) {
	types := []*schema.Type{t}
	for i, step := range path {
		here := func() string { return cmp.Or(path[:i].String(), "the object") }
		switch shape := t.Shape(); {
		case shape == schema.Any:
			t = nil
		case shape == schema.Map && step.Kind != fieldpath.Index, shape == schema.List && step.Kind != fieldpath.Key:
			t = t.Elem()
		case shape == schema.List:
			return nil, &Miss{here() + " is a list", fmt.Sprintf("write %s", path[:i].Each().Key(step.Key)), i}
		case step.Kind != fieldpath.Key:
			return nil, &Miss{Cause: here() + " is not a list", depth: i}
		case shape != schema.Object:
			return nil, &Miss{here() + " has no fields", `write a key that holds a dot as ["a.b/c"]`, i}
		default:
			field, ok := t.Field(step.Key)
			if !ok {
				return nil, &Miss{fmt.Sprintf("%s has no field %q", here(), step.Key), t.Meant(step.Key), i}
			}
			t = field
		}
		types = append(types, t)
	}
	return types, nil
}
