package mutate

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/pattern"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// directive is the key that makes a patch delete or replace a value.
const directive = "$patch"

// hasKey reports whether any key in a part of a patch passes a test.
func hasKey(written any, test func(pattern.Anchor, string) bool) bool {
	switch written := written.(type) {
	case map[string]any:
		for key, inner := range written {
			if test(pattern.SplitKey(key)) || hasKey(inner, test) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(written, func(item any) bool { return hasKey(item, test) })
	}
	return false
}

func isAnchor(a pattern.Anchor, _ string) bool        { return a != pattern.Plain }
func isGlobal(a pattern.Anchor, _ string) bool        { return a == pattern.Global }
func isIfAbsent(a pattern.Anchor, _ string) bool      { return a == pattern.IfAbsent }
func isInstruction(a pattern.Anchor, key string) bool { return a != pattern.Plain || key == directive }

func (t *translator) strategicMerge(s site, at fieldpath.Path, written any) {
	s.held = s.Resource(s.Subject())
	symbolic.At(at, func() bool {
		holds, fails := s.conditions(at, written, s.held)
		t.merge(s.where(expr.Or(fails, holds)).failing(fails), at, written)
		return true
	})
}

// conditions returns the test of the anchors that decide on a whole patch or item, and the test for whether their variables fail.
// A () anchor chooses items in a list. Outside one it decides whether the patch is made, as <() does anywhere.
func (s site) conditions(at fieldpath.Path, written any, held symbolic.Value) (holds, fails expr.Expr) {
	holds, fails = expr.True, expr.False
	items, _ := written.([]any)
	for i, item := range items {
		if hasKey(item, isGlobal) {
			holds = expr.And(holds, held.Items().Exists(func(each symbolic.Value) (test expr.Expr) {
				test, _ = s.conditions(at.Index(i), item, each)
				return test
			}))
		}
	}
	fields, _ := written.(map[string]any)
	for _, spelt := range slices.Sorted(maps.Keys(fields)) {
		anchor, key := pattern.SplitKey(spelt)
		if anchor == pattern.IfAbsent || anchor == pattern.Plain && !hasKey(fields[spelt], isAnchor) {
			continue
		}
		name := s.Variables().Template(key)
		test, failure := held.Has(name.Text()), name.Fails
		switch {
		case anchor == pattern.Plain:
			test, failure = s.conditions(at.Key(spelt), fields[spelt], held.Get(name.Text()))
		case anchor != pattern.Conditional && anchor != pattern.Global:
			symbolic.RejectAt(at.Key(spelt), "invalid-value", "a patch has only the anchors (), <() and +()")
		case !hasKey(fields[spelt], isIfAbsent):
			p := pattern.Parse(s.Variables(), at.Key(spelt), fields[spelt])
			broken, skipped := p.Match(held.Under(name.Text()))
			test, failure = expr.And(test, simplify.Not(broken), simplify.Not(skipped)), expr.Or(failure, p.Fails)
		}
		holds, fails = expr.And(holds, test), expr.Or(fails, failure)
	}
	return holds, fails
}

// merge emits the changes of a part of a patch whose conditions hold.
func (t *translator) merge(s site, at fieldpath.Path, written any) {
	fields, isMap := written.(map[string]any)
	items, isList := written.([]any)
	switch {
	case fields[directive] == "delete", written == nil:
		t.emit(s, patch.Remove, noValue, false)
	case fields[directive] == "replace":
		t.emit(s, patch.Set, s.value(written), false)
	case isMap && len(fields) > 0 && !isFlat(s, fields):
		for _, spelt := range slices.Sorted(maps.Keys(fields)) {
			t.mergeField(s, at.Key(spelt), spelt, fields[spelt])
		}
	case isList && len(items) > 0 && isObject(items[0]):
		t.mergeItems(s, at, items)
	default:
		t.mergeValue(s, s.value(written))
	}
}

func isObject(written any) bool { _, ok := written.(map[string]any); return ok }

// isFlat reports whether a map is better merged whole: it has several plain values, and nothing else.
func isFlat(s site, fields map[string]any) bool {
	return len(s.path) > 0 && len(fields) > 1 && !hasKey(fields, isInstruction) &&
		!slices.ContainsFunc(slices.Collect(maps.Values(fields)), func(inner any) bool { _, isList := inner.([]any); return isList || isObject(inner) })
}

func (t *translator) mergeValue(s site, v value) {
	if v.kinds&(symbolic.List|symbolic.Object|symbolic.Null) == 0 {
		t.emit(s, patch.Set, v, false)
		return
	}
	outline, _ := patch.Outline(v.tree, func() {}).([]any)
	t.emit(s, patch.Merge, v, v.kinds&symbolic.List != 0 && (len(outline) == 0 || isObject(outline[0])))
}

func (t *translator) mergeField(s site, at fieldpath.Path, spelt string, written any) {
	anchor, key := pattern.SplitKey(spelt)
	switch {
	case key == directive, anchor != pattern.Plain && anchor != pattern.IfAbsent && !hasKey(written, isIfAbsent):
	case strings.Contains(key, "{{"):
		if hasKey(written, isInstruction) {
			symbolic.RefuseAt(at, "unsupported-variable", "an anchor cannot stand below a key that is a variable")
		}
		if anchor == pattern.IfAbsent {
			s = s.where(simplify.Not(s.held.Has(s.Variables().Template(key).Text())))
		}
		t.emit(s, patch.Merge, s.value(map[string]any{key: written}), false)
	case anchor != pattern.IfAbsent:
		t.merge(s.key(key), at, written)
	case written != nil:
		t.emit(s.key(key), patch.Default, s.key(key).value(written), false)
	}
}

// mergeItems merges a list of maps. An item with an anchor stands for all that meet its conditions.
func (t *translator) mergeItems(s site, at fieldpath.Path, items []any) {
	var named []any
	verb := patch.Merge
	for i, item := range items {
		fields, _ := item.(map[string]any)
		own, isElement := s.elementNamed(fields)
		switch {
		case hasKey(item, isGlobal):
		case len(fields) == 1 && fields[directive] == "replace":
			verb = patch.Set
		case isElement:
			t.mergeItem(own, at.Index(i), without(fields, "name", "(name)"))
		case hasKey(item, isAnchor):
			t.mergeItem(s.each(), at.Index(i), without(fields, "name"))
		case hasKey(item, isInstruction):
			t.mergeItem(s.each(), at.Index(i), keyed(fields))
		default:
			named = append(named, item)
		}
	}
	if len(named) > 0 || verb == patch.Set {
		t.emit(s, verb, s.value(named), verb == patch.Merge)
	}
}

func (t *translator) mergeItem(s site, at fieldpath.Path, fields map[string]any) {
	holds, fails := s.conditions(at, fields, s.held)
	if len(fields) > 0 {
		t.merge(s.where(expr.Or(fails, holds)).failing(fails), at, fields)
	}
}

var elementName = regexp.MustCompile(`^\{\{\s*(element\d?)\.name\s*\}\}$`)

// elementNamed goes on to the element of a loop, if that is what an item's name says.
func (s site) elementNamed(fields map[string]any) (site, bool) {
	for _, key := range []string{"name", "(name)"} {
		text, _ := fields[key].(string)
		if found := elementName.FindStringSubmatch(strings.TrimSpace(text)); found != nil {
			if depth, ok := s.loopNamed(found[1], "element"); ok {
				return s.element(depth)
			}
		}
	}
	return s, false
}

func without(fields map[string]any, keys ...string) map[string]any {
	fields = maps.Clone(fields)
	maps.DeleteFunc(fields, func(key string, _ any) bool { return slices.Contains(keys, key) })
	return fields
}

// mergeKeys holds the fields by which built-in kinds know the items of lists, the more particular first.
var mergeKeys = []string{"mountPath", "devicePath", "containerPort", "port", "ip", "topologyKey", "name", "type"}

// keyed makes a condition of an item's merge key.
func keyed(fields map[string]any) map[string]any {
	i := slices.IndexFunc(mergeKeys, func(key string) bool { return fields[key] != nil })
	if i < 0 {
		symbolic.Reject("invalid-value", "an item with %s needs its merge key, such as name", directive)
	}
	result := without(fields, mergeKeys[i])
	result["("+mergeKeys[i]+")"] = fields[mergeKeys[i]]
	return result
}
