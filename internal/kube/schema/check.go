package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Fault is a reason for which the API server would refuse an object before any policy saw it.
type Fault struct {
	Path fieldpath.Path
	// Message does not repeat the path.
	Message string
	// Unknown is true if the fault is a field that the kind does not have.
	Unknown bool
	// Bounds holds what a CRD lacks for a CEL rule to be within budget, such as "maxItems to spec.ports". The message ends with them.
	Bounds []string
}

// String returns "path: message".
func (f Fault) String() string {
	if len(f.Path) == 0 {
		return f.Message
	}
	return f.Path.String() + ": " + f.Message
}

// Check returns the unknown fields of a JSON value and the values of a wrong type, ordered by path.
// Null passes for any type.
func (t *Type) Check(value any) []Fault {
	checker := typeChecker{path: make(fieldpath.Path, 0, 16)}
	checker.check(t, value)
	sortFaults(checker.faults)
	return checker.faults
}

func sortFaults(faults []Fault) {
	slices.SortStableFunc(faults, func(a, b Fault) int {
		return slices.CompareFunc(a.Path, b.Path, func(a, b fieldpath.Step) int {
			return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Key, b.Key))
		})
	})
}

// typeChecker keeps its path as a stack, so that a sound object costs no allocation per field.
type typeChecker struct {
	path   fieldpath.Path
	faults []Fault
}

func (c *typeChecker) check(t *Type, value any) {
	if t == nil || value == nil {
		return
	}
	if message := t.mismatch(value); message != "" {
		c.faults = append(c.faults, Fault{Path: slices.Clone(c.path), Message: message})
		return
	}
	if t.shape == Any {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			if field, known := t.Field(name); known {
				c.descend(fieldpath.Step{Key: name}, field, inner)
			} else {
				c.faults = append(c.faults, t.unknownField(c.path, name))
			}
		}
	case []any:
		for i, item := range value {
			c.descend(fieldpath.Step{Kind: fieldpath.Index, Index: i}, t.Elem(), item)
		}
	}
}

func (c *typeChecker) descend(step fieldpath.Step, t *Type, value any) {
	c.path = append(c.path, step)
	c.check(t, value)
	c.path = c.path[:len(c.path)-1]
}

var exampleTime = time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC)

// mismatch says why a value is not of the type, without looking inside objects and lists.
func (t *Type) mismatch(value any) string {
	found := shapeOf(value)
	if !t.shape.accepts(found) {
		message := fmt.Sprintf("must be %s, not %s", t.shape, found)
		if t.shape == String && found != Object && found != List {
			message += "; put the value in quotes"
		}
		return message
	}
	if number, ok := value.(int64); ok && t.shape == Integer && t.goType != nil && t.goType.Kind() == reflect.Int32 && t.goType.OverflowInt(number) {
		return fmt.Sprintf("%d does not fit in 32 bits", number)
	}
	if t.selfDecoding {
		data, err := json.Marshal(value)
		if err == nil {
			err = json.Unmarshal(data, reflect.New(t.goType).Interface())
		}
		if notTime, ok := errors.AsType[*time.ParseError](err); ok {
			return fmt.Sprintf("%q is not a time; write one such as %s", notTime.Value, exampleTime.Format(notTime.Layout))
		} else if err != nil {
			return strings.TrimPrefix(err.Error(), "json: ")
		}
	}
	return ""
}

func shapeOf(value any) Shape {
	switch value := value.(type) {
	case map[string]any:
		return Object
	case []any:
		return List
	case string:
		return String
	case bool:
		return Boolean
	case int64:
		return Integer
	case float64:
		if value == float64(int64(value)) {
			return Integer
		}
		return Number
	}
	return Any
}

func (s Shape) accepts(found Shape) bool {
	switch s {
	case Any:
		return true
	case Map:
		return found == Object
	case Number:
		return found == Number || found == Integer
	case Quantity:
		return found == String || found == Number || found == Integer
	case IntOrString:
		return found == String || found == Integer
	default:
		return found == s
	}
}

func (t *Type) unknownField(parent fieldpath.Path, name string) Fault {
	fault := Fault{Path: parent.Key(name), Message: "unknown field", Unknown: true}
	if remedy := diag.Suggest(name, t.FieldNames()); remedy != "" {
		fault.Message += "; " + remedy
	}
	return fault
}
