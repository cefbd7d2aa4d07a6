package schema

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// PodTemplates returns where a kind embeds pod templates: objects below its root whose spec has
// containers with a name and an image. A path holds [*] where it crosses a list or a map.
// What a kind reports in its status makes no Pods, and is left out.
func (c *Catalog) PodTemplates(kind Kind) []fieldpath.Path {
	root := c.Type(kind)
	if kind.GroupVersionKind == crdKind {
		return nil // Its type is recursive.
	}
	var paths []fieldpath.Path
	for _, name := range root.FieldNames() {
		if field, _ := root.Field(name); name != "status" && name != "metadata" {
			paths = appendPodTemplates(paths, field, fieldpath.Of(name))
		}
	}
	return paths
}

func appendPodTemplates(paths []fieldpath.Path, t *Type, path fieldpath.Path) []fieldpath.Path {
	container, _ := t.At(fieldpath.Of("spec", "containers").Each())
	if names := container.FieldNames(); slices.Contains(names, "name") && slices.Contains(names, "image") {
		return append(paths, path)
	}
	if elem := t.Elem(); elem != nil {
		return appendPodTemplates(paths, elem, path.Each())
	}
	for _, name := range t.FieldNames() {
		field, _ := t.Field(name)
		paths = appendPodTemplates(paths, field, path.Key(name))
	}
	return paths
}
