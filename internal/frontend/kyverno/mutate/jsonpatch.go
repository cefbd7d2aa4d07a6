package mutate

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	From  string `json:"from"`
	Value any    `json:"value"`
}

// document is the text of a JSON patch. Kyverno pastes the values of variables into it before it is
// read as YAML. Here each variable leaves a marker, so that no value from a request is ever read as YAML.
type document struct {
	marked    string
	variables []string
}

var marker = regexp.MustCompile(`__var(\d+)(q?)__`)

func mark(text string) (d document) {
	for {
		start := strings.Index(text, "{{")
		end := closing(text, start)
		if end < 0 {
			d.marked += text
			return d
		}
		before, variable, quote := text[:start], text[start:end], ""
		switch text = text[end:]; {
		case strings.HasSuffix(before, `\`):
			before, variable = strings.TrimSuffix(before, `\`), `\`+variable
		case strings.HasSuffix(before, `"`) && strings.HasPrefix(text, `"`), strings.HasSuffix(before, "'") && strings.HasPrefix(text, "'"):
			quote = "q"
		}
		d.marked += fmt.Sprintf("%s__var%d%s__", before, len(d.variables), quote)
		d.variables = append(d.variables, variable)
	}
}

// closing returns the end of the braces that open at an index, or -1.
func closing(text string, start int) int {
	for i, depth := start, 0; start >= 0 && i < len(text); i++ {
		switch text[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

func (d document) text(marked string) string {
	return marker.ReplaceAllStringFunc(marked, func(found string) string {
		if i, _ := strconv.Atoi(marker.FindStringSubmatch(found)[1]); i < len(d.variables) {
			return d.variables[i]
		}
		return found
	})
}

func (d document) restore(marked any) any {
	return convert.MapStrings(nil, marked, func(_ fieldpath.Path, key string) string { return d.text(key) }, func(_ fieldpath.Path, text string) any {
		if found := marker.FindStringSubmatch(text); found != nil && found[2] != "" {
			return quoted(d.text(text))
		}
		return d.text(text)
	})
}

func (t *translator) jsonPatch(s site, at fieldpath.Path, text string) {
	d := mark(text)
	if marker.FindString(d.marked) == strings.TrimSpace(d.marked) {
		symbolic.RefuseAt(at, "unsupported-variable", "the whole patch is a variable, so what it changes cannot be told before a request")
	}
	var operations []operation
	data, err := yaml.YAMLToJSON([]byte(d.marked))
	if err == nil {
		err = utiljson.Unmarshal(data, &operations)
	}
	if err != nil {
		symbolic.RejectAt(at, "invalid-value", "patchesJson6902 is not a list of JSON patch operations: %v", err)
	}
	s.held = s.Resource(s.Subject())
	symbolic.At(at, func() bool {
		start := len(t.changes)
		for _, o := range fold(operations) {
			s = t.operate(s, d, o)
		}
		countAsBefore(t.changes[start:])
		return true
	})
}

// fold puts what an operation adds into the value of an earlier one that makes its parent, and drops a
// removal that a later operation undoes. The operations that remain do not depend on each other.
func fold(operations []operation) (folded []operation) {
	for _, o := range operations {
		i := slices.IndexFunc(folded, func(earlier operation) bool {
			return strings.HasPrefix(o.Path, earlier.Path+"/") && !strings.HasSuffix(earlier.Path, "/-")
		})
		if i < 0 || o.Op != "add" && o.Op != "replace" {
			folded = append(folded, o)
			continue
		}
		parent := &folded[i]
		if parent.Op == "remove" {
			parent.Op = "add"
		}
		parent.Value = put(parent.Value, strings.Split(strings.TrimPrefix(o.Path, parent.Path+"/"), "/"), o.Value)
	}
	return folded
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func put(parent any, steps []string, value any) any {
	if len(steps) == 0 {
		return value
	}
	items, isList := parent.([]any)
	old, isMap := parent.(map[string]any)
	switch {
	case steps[0] == "-" && isList, slices.Contains([]string{"-", "0", "-1"}, steps[0]) && parent == nil:
		return append(items, put(nil, steps[1:], value))
	case !isMap && parent != nil:
		symbolic.Refuse("unsupported-mutation", "an operation that changes what an earlier one of the same patch has written is not translated")
	}
	fields, key := map[string]any{}, pointerEscapes.Replace(steps[0])
	maps.Copy(fields, old)
	fields[key] = put(old[key], steps[1:], value)
	return fields
}

// countAsBefore makes the indexes of a patch those of the object before it, which is what a rule's changes all read.
func countAsBefore(changes []patch.Change) {
	for i, c := range slices.Backward(changes) {
		list, removes := c.Path, c.Verb == patch.Remove && c.Path[len(c.Path)-1].Kind == fieldpath.Index
		if removes {
			list = list[:len(list)-1]
		}
		for j := i + 1; j < len(changes) && (removes || c.First); j++ {
			path, depth := slices.Clone(changes[j].Path), len(list)
			switch {
			case !path.HasPrefix(list) || len(path) == depth || path[depth].Kind != fieldpath.Index:
			case c.First:
				symbolic.Refuse("unsupported-mutation", "an operation on %s counts an item that an earlier one of the same patch has added, which is not translated", path)
			case path[depth].Index >= c.Path[depth].Index:
				path[depth].Index++
			}
			changes[j].Path = path
		}
	}
}

// operate emits one operation, and returns the site for those after it.
func (t *translator) operate(root site, d document, o operation) site {
	steps := strings.Split(o.Path, "/")
	if steps[0] != "" || len(steps) < 2 {
		symbolic.Reject("invalid-value", "%q is not a JSON pointer to a field", d.text(o.Path))
	}
	if text, _ := o.Value.(string); text != "" && marker.FindString(text) == text && !strings.HasSuffix(text, "q__") && strings.Contains(d.text(text), "to_string(request.") {
		symbolic.Refuse("unsupported-variable", "the value for %s is text that Kyverno reads back as an object, and the API server's CEL cannot", d.text(o.Path))
	}
	parent, last := root.along(d, steps[1:len(steps)-1]), d.text(steps[len(steps)-1])
	switch o.Op {
	case "add", "replace":
		t.write(parent, last, o.Op == "add", parent.value(d.restore(o.Value)))
		if o.Op == "add" {
			t.createItems(root, d, steps[1:], o.Value)
		}
	case "remove":
		t.remove(parent, last)
	case "copy", "move":
		from := strings.Split(o.From, "/")
		source := root.along(d, from[1:])
		if len(source.names) > 0 || len(from) < 2 {
			symbolic.Refuse("unsupported-mutation", "%s is translated only from a fixed path", o.Op)
		}
		t.write(parent, last, true, value{source.held.Expr(), source.held.Is(symbolic.Null), source.held.Kinds()})
		if o.Op == "move" {
			t.remove(root.along(d, from[1:len(from)-1]), d.text(from[len(from)-1]))
		}
	case "test":
		tested, wanted := parent.step(last), root.Variables().Substitute(d.restore(o.Value))
		if len(tested.names) > 0 {
			symbolic.Refuse("unsupported-mutation", "test is translated only for a fixed path")
		}
		return root.failing(expr.Or(wanted.Fails, simplify.Not(symbolic.Equal(tested.held, wanted.Value))))
	default:
		symbolic.Reject("invalid-value", "%q is no JSON patch operation", o.Op)
	}
	return root
}

// createItems adds what an operation adds within the first or last item of a list, where the list has none.
// Kyverno makes whatever a path lacks, and a rule makes no item by itself.
func (t *translator) createItems(root site, d document, steps []string, value any) {
	for i, step := range steps[:len(steps)-1] {
		if step != "0" && step != "-1" {
			continue
		}
		// A container that has only the new field would be refused.
		if list := root.along(d, steps[:i]); list.isIndex(step) && !strings.HasSuffix(strings.ToLower(list.path.String()), "containers") {
			t.emit(list.where(simplify.Not(list.held.Items().Any())), patch.Add, list.value(d.restore(put(nil, steps[i+1:], value))), false)
		}
	}
}

func (s site) along(d document, steps []string) site {
	for _, step := range steps {
		s = s.step(d.text(step))
	}
	return s
}

var wholeVariable = regexp.MustCompile(`^\{\{\s*(\w+)\s*\}\}$`)

// isIndex reports whether a step of a pointer leads to an item.
func (s site) isIndex(step string) bool {
	if s.held.Kinds()&symbolic.List == 0 && s.held.Kinds()&symbolic.Object != 0 {
		return false
	}
	if _, err := strconv.Atoi(step); err == nil {
		return true
	}
	return strings.Contains(step, "{{") && s.Variables().Substitute(step).Kinds()&symbolic.String == 0
}

func (s site) step(step string) site {
	if !s.isIndex(step) {
		key, constant := s.Variables().Template(step).Text().ConstantText()
		if !constant {
			symbolic.Refuse("unsupported-variable", "in a path, only an index or the last key can be a variable, and %s is neither", step)
		}
		return s.key(pointerEscapes.Replace(key))
	}
	if i, err := strconv.Atoi(step); err == nil && i >= 0 {
		return s.index(i)
	} else if err == nil {
		item := s.each()
		return item.where(expr.Template("_0 == _1 + _2", expr.Ident(item.lastName()+patch.IndexSuffix), s.held.Only(symbolic.List).Size(), expr.Int(int64(i))))
	}
	if found := wholeVariable.FindStringSubmatch(step); found != nil {
		if depth, ok := s.loopNamed(found[1], "elementIndex"); ok {
			if element, ok := s.element(depth); ok {
				return element
			}
		}
	}
	index := s.Variables().Substitute(step)
	s = s.each().failing(index.Fails)
	return s.where(expr.Equal(expr.Ident(s.lastName()+patch.IndexSuffix), index.Dyn()))
}

// computedKey returns the map that gives a value to a key which is a variable. Its value is written into a pointer, and so is escaped.
func (s site) computedKey(step string, v value) (value, bool) {
	if !strings.Contains(step, "{{") || s.isIndex(step) {
		return v, false
	}
	key := s.value(quoted(step))
	name := expr.Template(`_0.replace("~1", "/").replace("~0", "~")`, key.tree)
	return value{patch.Object(expr.Entry{Key: name, Value: v.tree}), expr.Or(key.fails, v.fails), symbolic.Object}, true
}

func (t *translator) write(parent site, last string, inserts bool, v value) {
	if entry, computed := parent.computedKey(last, v); computed {
		t.emit(parent, patch.Merge, entry, false)
		return
	}
	if !inserts || last != "-" && !parent.isIndex(last) {
		t.emit(parent.step(last), patch.Set, v, false)
		return
	}
	t.Differs("an item is added to %s only if the list lacks it, where Kyverno adds it again with each write", parent.path)
	if last != "-" && last != "0" && last != "-1" {
		t.Differs("the item for %s goes last, and not to the index %s", parent.path, last)
	}
	if v.kinds&symbolic.List != 0 {
		v.tree = patch.Array(v.tree)
	}
	t.emit(parent, patch.Add, v, last == "0")
}

func (t *translator) remove(parent site, last string) {
	if entry, computed := parent.computedKey(last, noValue); computed {
		t.emit(parent, patch.Merge, entry, false)
		return
	}
	t.emit(parent.step(last), patch.Remove, noValue, false)
}
