package schema

import (
	"reflect"
	"slices"
	"strings"
)

// Encoding says how the API server writes a field of a built-in kind for admission.
type Encoding struct {
	// Omitted is true if the field is left out when it is empty.
	Omitted bool
	// DropsZero is true if false, 0 and "" count as empty, as they do where the field is no pointer.
	DropsZero bool
	// Nullable is true if it is written as null when it is empty, as the rules of a ClusterRole are.
	Nullable bool
}

// Encoding returns how a field of an Object is written. Any other field may be absent or null.
func (t *Type) Encoding(name string) Encoding {
	if t != nil && t.encodings != nil {
		if encoding, ok := t.encodings()[name]; ok {
			return encoding
		}
	}
	return Encoding{Omitted: true, Nullable: true}
}

func encodingsOf(t reflect.Type) map[string]Encoding {
	fields := map[string]Encoding{}
	for _, field := range reflect.VisibleFields(t) {
		options := strings.Split(field.Tag.Get("json"), ",")
		omitted := slices.Contains(options[1:], "omitempty") || slices.Contains(options[1:], "omitzero")
		kind, value := field.Type.Kind(), goType(field.Type)
		// A time is a struct, which omitempty never leaves out.
		nullable := kind == reflect.Struct && value.selfDecoding && value.shape != Quantity && value.shape != IntOrString ||
			!omitted && (kind == reflect.Slice || kind == reflect.Map || kind == reflect.Pointer)
		isScalar := slices.Contains([]reflect.Kind{reflect.Bool, reflect.String, reflect.Int32, reflect.Int64}, kind)
		fields[options[0]] = Encoding{Omitted: omitted, DropsZero: omitted && isScalar, Nullable: nullable}
	}
	return fields
}
