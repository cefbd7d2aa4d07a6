package gatekeeper

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/manifest"
)

// ForGator changes templates and constraints in place, so that they judge what they would under
// gator and not under the webhook: requests of every operation, by the actions for gator's own
// enforcement point. It returns its argument.
func ForGator(objects []*manifest.Object) []*manifest.Object {
	for _, object := range objects {
		spec, _ := object.Object["spec"].(map[string]any)
		for _, target := range items(spec["targets"]) {
			if target["operations"] == nil {
				target["operations"] = []any{wildcard}
			}
		}
		for _, scoped := range items(spec["scopedEnforcementActions"]) {
			names := []any{}
			if slices.ContainsFunc(items(scoped["enforcementPoints"]), func(point map[string]any) bool {
				return point["name"] == pointGator || point["name"] == wildcard
			}) {
				names = append(names, map[string]any{"name": wildcard})
			}
			scoped["enforcementPoints"] = names
		}
	}
	return objects
}

// items returns the maps in a list of an unstructured object, not copies of them.
func items(list any) []map[string]any {
	var found []map[string]any
	all, _ := list.([]any)
	for _, item := range all {
		if fields, ok := item.(map[string]any); ok {
			found = append(found, fields)
		}
	}
	return found
}
