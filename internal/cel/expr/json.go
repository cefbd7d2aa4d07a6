package expr

import (
	"fmt"
	"math"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// JSON returns a CEL value as an unstructured object would hold it. An optional without a value is nil.
func JSON(value ref.Val) (any, error) {
	switch value := value.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.Int, types.String:
		return value.Value(), nil
	case types.Double:
		if number := float64(value); !math.IsInf(number, 0) && !math.IsNaN(number) {
			return number, nil
		}
	case *types.Optional:
		if !value.HasValue() {
			return nil, nil
		}
		return JSON(value.GetValue())
	case traits.Lister:
		return jsonList(value)
	case traits.Mapper:
		return jsonMap(value)
	}
	return nil, fmt.Errorf("JSON has no form for this %s; convert it, as with string()", value.Type().TypeName())
}

func jsonList(list traits.Lister) (any, error) {
	items := []any{}
	for i := list.Iterator(); i.HasNext() == types.True; {
		item, err := JSON(i.Next())
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func jsonMap(entries traits.Mapper) (any, error) {
	fields := map[string]any{}
	for i := entries.Iterator(); i.HasNext() == types.True; {
		key := i.Next()
		name, isText := key.(types.String)
		if !isText {
			return nil, fmt.Errorf("the key %v is no string", key)
		}
		var err error
		if fields[string(name)], err = JSON(entries.Get(key)); err != nil {
			return nil, err
		}
	}
	return fields, nil
}
