package manifest

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// MapsAt returns the maps in a list, and not copies of them.
func MapsAt(content map[string]any, keys ...string) (found []map[string]any) {
	list, _, _ := unstructured.NestedFieldNoCopy(content, keys...)
	items, _ := list.([]any)
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			found = append(found, fields)
		}
	}
	return found
}
