package repository

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// sources holds the syntax trees of the files that went into builds. It is safe for concurrent use.
type sources struct {
	name func(path string) string
	// trees maps a file to its []source.
	trees sync.Map
}

// source is a part of a file.
type source struct {
	file string
	node *yamlv3.Node
	// offset is added to the lines of a patch that was written as a string in a kustomization.
	offset int
}

// documents returns the documents of a file, and the items of its Lists, as far as they parse.
func (s *sources) documents(file string) []source {
	known, found := s.trees.Load(file)
	if !found {
		text, _ := readText(file) // A file that cannot be read has no lines to point at.
		known, _ = s.trees.LoadOrStore(file, parseSources(file, text, 0))
	}
	return known.([]source)
}

func parseSources(file string, text []byte, offset int) (all []source) {
	for decoder := yamlv3.NewDecoder(bytes.NewReader(text)); ; {
		var document yamlv3.Node
		if decoder.Decode(&document) != nil {
			return all
		}
		nodes := document.Content
		if len(nodes) == 1 && strings.HasSuffix(textAt(nodes[0], "kind"), "List") {
			nodes = itemsAt(nodes[0], "items")
		}
		for _, node := range nodes {
			all = append(all, source{file, node, offset})
		}
	}
}

// lineOf returns the line of the first key or value in a file that ends in a text, or 0.
func (s *sources) lineOf(file, text string) int {
	for _, document := range s.documents(file) {
		if node := findScalar(document.node, func(value string) bool { return value == text || withoutKey(value) == text }); node != nil {
			return node.Line
		}
	}
	return 0
}

// trace leads from the fields of a built object back to the files.
type trace struct {
	*sources
	object *unstructured.Unstructured
	// base is the resource that the object started as, or the entry that generated it.
	base source
	// layers holds the kustomizations that could change the object, the last to do so first.
	layers []*kustomization
}

// trace takes the file that kustomize gave as an object's origin, which is empty if a patch has removed the note.
func (s *sources) trace(root *kustomization, file string, object *unstructured.Unstructured) *trace {
	t := &trace{sources: s, object: object, base: source{file: root.file, node: &yamlv3.Node{Line: 1}}}
	candidates := s.documents(file)
	if file == "" {
		for _, part := range root.reachable() {
			for _, resource := range part.resources {
				candidates = slices.Concat(candidates, s.documents(resource))
			}
		}
	}
	best := -1
	for _, c := range candidates {
		for _, entry := range slices.Concat([]*yamlv3.Node{c.node}, itemsAt(c.node, generatorOf[object.GetKind()])) {
			if score := t.likeness(entry, entry != c.node); score > best {
				best, t.base = score, source{file: c.file, node: entry}
			}
		}
	}
	t.layers = root.layers(t.base.file)
	return t
}

var generatorOf = map[string]string{"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}

// likeness says how likely it is that the object came from a document or a generator's entry. It is -1 if that cannot be.
// Prefixes, suffixes and hashes leave the name that was written inside the one that was built.
func (t *trace) likeness(node *yamlv3.Node, generator bool) int {
	name := textAt(node, "metadata", "name")
	if generator {
		name = textAt(node, "name")
	} else if textAt(node, "kind") != t.object.GetKind() {
		return -1
	}
	if !strings.Contains(t.object.GetName(), name) {
		return 0
	}
	if textAt(node, "metadata", "namespace") == t.object.GetNamespace() {
		return 2*len(name) + 1
	}
	return 2 * len(name)
}

// layers returns the kustomizations between this one and a file, with their components.
func (k *kustomization) layers(file string) (all []*kustomization) {
	for _, part := range k.reachable() {
		if !slices.ContainsFunc(part.reachable(), func(below *kustomization) bool { return below.file == file || slices.Contains(below.resources, file) }) {
			continue
		}
		all = append(all, part)
		for _, included := range slices.Backward(part.includes) {
			if included.spec.Kind == "Component" {
				all = append(all, included.reachable()...)
			}
		}
	}
	return all
}

// place is where a source has a field, or its nearest ancestor.
type place struct {
	diag.Position
	// depth counts the steps of the path that the source has, and same is true if it has the very value.
	depth int
	same  bool
}

// locate returns the last place that wrote the value at a path. For a value that is absent, or that is a map
// or a list, it returns the place that comes closest, which is the base unless a patch added the parent.
func (t *trace) locate(path fieldpath.Path) diag.Position {
	base := t.follow(t.base, t.object.Object, path)
	if len(path) == 0 {
		return base.Position
	}
	closest := base
	for _, k := range t.layers {
		for _, p := range t.places(k, path, base.same) {
			if p.same {
				return p.Position
			} else if p.depth > closest.depth {
				closest = p
			}
		}
	}
	return closest.Position
}

// places returns where a kustomization may have set a field, the last to do so first.
func (t *trace) places(k *kustomization, path fieldpath.Path, asInBase bool) (all []place) {
	var patches []source
	for _, document := range t.documents(k.file) {
		if setting := t.setting(document.node, path); setting != nil && !asInBase {
			all = append(all, place{Position: diag.Position{File: t.name(k.file), Line: setting.Line}, same: true})
		}
		patches = t.patchesOf(k, document.node)
	}
	for _, patch := range slices.Backward(patches) {
		if patch.node.Kind == yamlv3.SequenceNode {
			all = append(all, t.operations(patch, path)...)
		} else {
			all = append(all, t.follow(patch, t.object.Object, path))
		}
	}
	return all
}

// patchesOf returns the patches of a kustomization that are meant for the object, in the order in which they apply.
func (t *trace) patchesOf(k *kustomization, spec *yamlv3.Node) (all []source) {
	for _, entry := range slices.Concat(itemsAt(spec, "patchesStrategicMerge"), itemsAt(spec, "patches"), itemsAt(spec, "patchesJson6902")) {
		_, inline := field(entry, "patch")
		file := textAt(entry, "path")
		if entry.Kind == yamlv3.ScalarNode && isInline(entry.Value) {
			inline = entry
		} else if entry.Kind == yamlv3.ScalarNode {
			file = entry.Value
		}
		patches := t.documents(k.path(file))
		if inline != nil && inline.Style&yamlv3.LiteralStyle != 0 {
			patches = parseSources(k.file, []byte(inline.Value), inline.Line)
		} else if inline != nil {
			patches = parseSources(k.file, []byte(inline.Value), inline.Line-1)
		}
		_, target := field(entry, "target")
		for _, patch := range patches {
			if target != nil && t.targeted(target) || target == nil && t.likeness(patch.node, false) > 0 {
				all = append(all, patch)
			}
		}
	}
	return all
}

// targeted reports whether a patch's target may select the object.
func (t *trace) targeted(target *yamlv3.Node) bool {
	kind, _ := regexp.MatchString("^(?:"+textAt(target, "kind")+")$", t.object.GetKind())
	name, _ := regexp.MatchString(textAt(target, "name"), t.object.GetName())
	return (kind || textAt(target, "kind") == "") && name
}

// setting returns the entry of a kustomization's images, replicas, labels and the like that gives the value at a path.
func (t *trace) setting(spec *yamlv3.Node, path fieldpath.Path) *yamlv3.Node {
	value := fmt.Sprint(valueAt(t.object.Object, path))
	equal := func(written string) bool { return written == value }
	switch key := path[len(path)-1].Key; {
	case key == "image":
		return imageSetting(itemsAt(spec, "images"), value)
	case key == "namespace":
		_, namespace := field(spec, "namespace")
		return findScalar(namespace, equal)
	case key == "replicas":
		for _, entry := range itemsAt(spec, "replicas") {
			if _, count := field(entry, "count"); count != nil && equal(count.Value) && strings.Contains(t.object.GetName(), textAt(entry, "name")) {
				return count
			}
		}
	case under(path, "labels", "matchLabels", "selector", "annotations"):
		for _, section := range []string{"labels", "commonLabels", "commonAnnotations"} {
			_, pairs := field(spec, section)
			if node := findScalar(pairs, func(written string) bool { return written == key }); node != nil {
				return node
			}
		}
	}
	return nil
}

func imageSetting(entries []*yamlv3.Node, image string) *yamlv3.Node {
	for _, entry := range entries {
		name := cmp.Or(textAt(entry, "newName"), textAt(entry, "name"))
		if rest, found := strings.CutPrefix(image, name); found && (rest == "" || rest[0] == ':' || rest[0] == '@') {
			for _, key := range []string{"newName", "newTag", "digest"} {
				if label, _ := field(entry, key); label != nil {
					return label
				}
			}
		}
	}
	return nil
}

// operations returns the places at which a JSON patch writes at or above a path, the last first.
func (t *trace) operations(patch source, path fieldpath.Path) (all []place) {
	for _, operation := range slices.Backward(patch.node.Content) {
		pointer := strings.Split(textAt(operation, "path"), "/")[1:]
		if len(pointer) > len(path) || !slices.EqualFunc(pointer, path[:len(pointer)], pointsAt) {
			continue
		}
		label, value := field(operation, "value")
		written, rest := valueAt(t.object.Object, path[:len(pointer)]), path[len(pointer):]
		switch {
		case textAt(operation, "op") == "remove" && written == nil:
			all = append(all, place{diag.Position{File: t.name(patch.file), Line: operation.Line + patch.offset}, len(pointer), true})
		case label != nil && textAt(operation, "op") != "test" && sameItem(value, written):
			p := t.follow(source{patch.file, value, patch.offset}, written, rest)
			p.depth += len(pointer)
			all = append(all, p)
		}
	}
	return all
}

// pointsAt reports whether a part of a JSON pointer may stand for a step.
func pointsAt(token string, step fieldpath.Step) bool {
	if step.Kind == fieldpath.Index {
		return token == "-" || token == strconv.Itoa(step.Index)
	}
	return strings.NewReplacer("~1", "/", "~0", "~").Replace(token) == step.Key
}

// follow goes down a path in a source and in the built value together, so as to find list items that have moved.
func (t *trace) follow(s source, built any, path fieldpath.Path) place {
	node, p := s.node, place{Position: diag.Position{File: t.name(s.file), Line: s.node.Line + s.offset}}
	for _, step := range path {
		built = valueAt(built, fieldpath.Path{step})
		label, inner := field(node, step.Key)
		if step.Kind == fieldpath.Index {
			inner = item(node, step.Index, built)
			label = inner
		}
		if inner == nil {
			return p
		}
		node, p.Line = inner, label.Line+s.offset
		p.depth++
	}
	p.same = node.Kind == yamlv3.ScalarNode && (node.Value == fmt.Sprint(built) || strings.Contains(node.Value, "${") || built == nil && node.Tag == "!!null")
	return p
}
