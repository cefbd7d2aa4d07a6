package schema

import (
	"reflect"
	"sync"
)

// defaulter sets the defaults of one Go type, wherever in an object a value of it appears.
type defaulter struct {
	of    reflect.Type
	apply func(reflect.Value)
}

func on[T any](apply func(*T)) defaulter {
	return defaulter{reflect.TypeFor[T](), func(value reflect.Value) { apply(value.Addr().Interface().(*T)) }}
}

// defaulters holds the defaults of kube-apiserver 1.34. They are part of k8s.io/kubernetes, which
// cannot be imported, so TestDefaultsAreTheServers compares them with a real server's.
var defaulters = sync.OnceValue(func() map[reflect.Type]func(reflect.Value) {
	byType := map[reflect.Type]func(reflect.Value){}
	for _, group := range [][]defaulter{podDefaults(), volumeDefaults(), workloadDefaults(), networkDefaults(), clusterDefaults()} {
		for _, d := range group {
			byType[d.of] = d.apply
		}
	}
	return byType
})

// setDefaults defaults an addressable value, and then the values within it.
func setDefaults(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			setDefaults(value.Elem())
		}
	case reflect.Slice:
		if value.Len() > 0 && value.Index(0).Kind() == reflect.Struct {
			for i := range value.Len() {
				setDefaults(value.Index(i))
			}
		}
	case reflect.Map, reflect.Struct:
		if !value.CanSet() {
			return
		}
		if apply := defaulters()[value.Type()]; apply != nil {
			apply(value)
		}
		for i := 0; value.Kind() == reflect.Struct && i < value.NumField(); i++ {
			setDefaults(value.Field(i))
		}
	}
}

// fill sets a field that has its zero value.
func fill[T comparable](field *T, value T) {
	if *field == *new(T) {
		*field = value
	}
}

// point sets a pointer field that is nil.
func point[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

// fillMap adds to a map, which may be nil, the entries that it lacks.
func fillMap[M ~map[K]V, K comparable, V any](field *M, entries M) {
	for key, value := range entries {
		if _, found := (*field)[key]; !found {
			put(field, key, value)
		}
	}
}

// put sets an entry of a map that may be nil.
func put[M ~map[K]V, K comparable, V any](field *M, key K, value V) {
	if *field == nil {
		*field = M{}
	}
	(*field)[key] = value
}
