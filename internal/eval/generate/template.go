package generate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/cel/lazy"

	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/eval"
)

// bindings holds the values of the names that CEL reads.
type bindings = map[string]any

// bind returns the names for one item. Variables, lookups and the Namespace are worked out when first read.
func (r *run) bind(item any) bindings {
	variables, lookups := lazy.NewMapValue(types.NewObjectType("variables")), lazy.NewMapValue(types.NewObjectType("lookups"))
	names := bindings{
		"object": r.trigger.Object, "params": r.Params, "item": item, "variables": variables, "lookups": lookups,
		"namespaceObject": r.namespaceObject,
		"request": map[string]any{
			"operation": "CREATE", "name": r.trigger.GetName(), "namespace": r.home,
			"kind":     map[string]any{"group": r.kind.Group, "version": r.kind.Version, "kind": r.kind.Kind},
			"resource": map[string]any{"group": r.kind.Group, "version": r.kind.Version, "resource": r.kind.Resource},
		},
	}
	for name, program := range r.entry.Values {
		variables.Append(name, func(*lazy.MapValue) ref.Val {
			value, _, err := program.Eval(names)
			if err != nil {
				return types.WrapErr(fmt.Errorf("variables.%s: %w", name, err))
			}
			return value
		})
	}
	for _, listing := range r.Lookups {
		lookups.Append(listing.Name, func(*lazy.MapValue) ref.Val {
			objects, err := r.list(listing, names)
			if err != nil {
				return types.WrapErr(fmt.Errorf("lookups.%s: %w", listing.Name, err))
			}
			values := make([]any, len(objects))
			for i, object := range objects {
				values[i] = object.Object
			}
			return types.DefaultTypeAdapter.NativeToValue(values)
		})
	}
	return names
}

func (r *run) namespaceObject() any {
	if r.home == "" {
		return nil
	}
	if r.trigger.GetNamespace() == "" {
		return r.trigger.Object
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(cmp.Or(r.cluster.Namespace(r.home), eval.BareNamespace(r.home)))
	if err != nil {
		return types.WrapErr(err)
	}
	return fields
}

// list returns the objects of a listing, in order of namespace and name.
func (r *run) list(listing admission.Listing, names bindings) ([]*unstructured.Unstructured, error) {
	namespace, name := r.home, ""
	var err error
	if listing.Namespace != nil {
		namespace, err = fillText(*listing.Namespace, names)
	}
	if listing.ObjectName != nil && err == nil {
		name, err = fillText(*listing.ObjectName, names)
	}
	everywhere := listing.Everywhere || !listing.Kind.Namespaced
	if everywhere {
		namespace = ""
	}
	// An empty text names nothing. It must not widen the search.
	if err != nil || namespace == "" && !everywhere || name == "" && listing.ObjectName != nil {
		return nil, err
	}
	objects, err := r.cluster.List(listing.Kind, namespace)
	if err != nil && listing.Optional && listing.Kind.Resource == "" {
		return nil, nil
	}
	objects = slices.DeleteFunc(slices.Clone(objects), func(object *unstructured.Unstructured) bool {
		return name != "" && object.GetName() != name || !listing.Selector.Matches(labels.Set(object.GetLabels()))
	})
	slices.SortFunc(objects, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects, err
}

func evaluate(program cel.Program, names bindings) (any, error) {
	value, _, err := program.Eval(names)
	if err != nil {
		return nil, err
	}
	return expr.JSON(value)
}

// fill returns the value of a template. A field or item whose CEL gives null, or an optional without a value, is left out.
func fill(t admission.Template, names bindings) (any, error) {
	switch {
	case len(t.Parts) == 1 && t.Parts[0].Program != nil:
		value, err := evaluate(t.Parts[0].Program, names)
		return value, located(t, err)
	case t.Parts != nil:
		return fillText(t, names)
	case t.Items != nil:
		return fillList(t, names)
	case t.Fields != nil:
		return fillMap(t, names)
	}
	return runtime.DeepCopyJSONValue(t.Constant), nil
}

func fillList(t admission.Template, names bindings) (any, error) {
	items := []any{}
	for _, item := range t.Items {
		value, err := fill(item, names)
		if err != nil {
			return nil, err
		}
		if value != nil {
			items = append(items, value)
		}
	}
	return items, nil
}

func fillMap(t admission.Template, names bindings) (any, error) {
	fields := map[string]any{}
	for _, field := range t.Fields {
		key, err := fillText(field.Key, names)
		if err != nil {
			return nil, err
		}
		value, err := fill(field.Value, names)
		if err != nil {
			return nil, err
		}
		// A key that was written out wins over one that a trigger's values spell the same.
		if _, taken := fields[key]; value != nil && (!taken || field.Key.Parts == nil) {
			fields[key] = value
		}
	}
	return fields, nil
}

func fillText(t admission.Template, names bindings) (string, error) {
	if text, constant := t.Constant.(string); constant {
		return text, nil
	}
	var text strings.Builder
	for _, part := range t.Parts {
		if part.Program == nil {
			text.WriteString(part.Text)
			continue
		}
		value, err := evaluate(part.Program, names)
		switch value.(type) {
		case string, int64, float64, bool:
			fmt.Fprint(&text, value)
		default:
			return "", located(t, cmp.Or(err, fmt.Errorf("${%s} gives no text, number or boolean", part.Text)))
		}
	}
	return text.String(), nil
}

// located puts before an error the place within the entry.
func located(t admission.Template, err error) error {
	const entry = 3 // The steps of spec.generate[i].
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", t.At[entry:], err)
}
