package mutate

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/condition"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/pattern"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
)

// site is a field of the object, within the loops of a foreach and behind some tests.
type site struct {
	engine.Scope
	loops []loop
	when  expr.Expr
	// failures test for errors on the way here.
	failures []expr.Expr

	path fieldpath.Path
	// names has one for each [*] of the path, and held is the value at its end.
	names []string
	held  symbolic.Value
}

// loop is a foreach.
type loop struct {
	patch.Loop
	// path leads to its items, if the list is one of the object's own.
	path fieldpath.Path
	// item names the [*] of the site's path that is this loop's element, if one is.
	item string
}

func (s site) where(test expr.Expr) site {
	s.when = expr.And(s.when, test)
	return s
}

func (s site) failing(test expr.Expr) site {
	s.failures = append(slices.Clip(s.failures), test)
	return s
}

func (s site) fails() expr.Expr { return expr.Or(s.failures...) }

func (s site) key(name string) site {
	s.path, s.held = s.path.Key(name), s.held.Field(name)
	return s
}

func (s site) index(i int) site {
	s.path, s.held = s.path.Index(i), s.held.Index(i)
	return s
}

// each goes on to every item of a list.
func (s site) each() site {
	name := "item"
	if strings.HasSuffix(strings.ToLower(s.path.String()), "containers") {
		name = "container"
	}
	if slices.Contains(s.names, name) {
		name += strconv.Itoa(len(s.names) + 1)
	}
	s.path, s.names, s.held = s.path.Each(), append(slices.Clip(s.names), name), symbolic.Of(expr.Ident(name), itemType(s.held))
	return s
}

func itemType(list symbolic.Value) symbolic.Type {
	t := list.ItemType()
	t.Kinds = cmp.Or(t.Kinds&symbolic.NotNull, symbolic.NotNull)
	return t
}

func (s site) lastName() string { return s.names[len(s.names)-1] }

// element goes on to the item of a list that is the element of a loop, if that loop runs over this very list.
func (s site) element(depth int) (site, bool) {
	if depth >= len(s.loops) || !slices.Equal(s.loops[depth].path, s.path.Each()) {
		return s, false
	}
	// An inner list is the same only within the same outer items.
	for _, name := range s.names {
		if !slices.ContainsFunc(s.loops[:depth], func(l loop) bool { return l.item == name }) {
			return s, false
		}
	}
	s = s.each()
	s.loops = slices.Clone(s.loops)
	s.loops[depth].item = s.lastName()
	return s, true
}

// bindLoops gives a change the site's loops. One whose element is an item on the path needs no loop of its own.
func (s site) bindLoops(c patch.Change) patch.Change {
	own := len(s.loops)
	for own > 0 && s.loops[own-1].item != "" {
		own--
	}
	renamed := map[string]expr.Expr{}
	for i, l := range s.loops {
		index := expr.Ident(l.item + patch.IndexSuffix)
		if i >= own {
			renamed[l.Name], renamed[l.Name+patch.IndexSuffix] = expr.Ident(l.item), index
			continue
		}
		if c.Loops = append(c.Loops, l.Loop); l.item != "" {
			c.When = expr.And(expr.Equal(index, expr.Ident(l.Name+patch.IndexSuffix)), c.When)
		}
	}
	return c.Map(func(e expr.Expr) expr.Expr { return expr.Substitute(e, renamed) })
}

// plainList matches a query for a list of the object or of an element, with or without allowing for its absence.
var plainList = regexp.MustCompile("^\\s*(request\\.object|element\\d?)((?:\\.\\w+)+)(?:\\[\\*?\\])?\\s*(?:\\|\\|\\s*`\\[\\]`\\s*)?$")

// enter returns the site within a foreach.
func (t *translator) enter(s site, at fieldpath.Path, written engine.Loop) site {
	const deepest = 4
	depth := len(s.loops)
	if depth == deepest {
		symbolic.RefuseAt(at, "too-complex", "foreach may be at most %d levels deep", deepest)
	}
	l := loop{Loop: patch.Loop{Name: "element" + strings.TrimPrefix(strconv.Itoa(depth), "0")}, path: s.pathOf(written.List)}
	var element symbolic.Value
	l.In = symbolic.At(at.Key("list"), func() expr.Expr {
		items, works := s.List(at, written, t.assumed)
		list := symbolic.NewList(items.If(works))
		element = symbolic.Of(expr.Ident(l.Name), itemType(list))
		return simplify.Simplify(list.Expr())
	})
	index := symbolic.Of(expr.Ident(l.Name+patch.IndexSuffix), symbolic.Type{Kinds: symbolic.Int})
	for _, suffix := range []string{"", strconv.Itoa(depth)} {
		s.Scope = s.With("element"+suffix, element).With("elementIndex"+suffix, index)
	}
	if list := l.containerList(); list != "" && t.Target.BuiltIn {
		s.Scope = s.With(elementImage, jmespath.Image(element.Field("image"), t.Settings.DefaultRegistry))
	}
	s.loops, s.Scope = append(slices.Clip(s.loops), l), s.WithContext(at.Key("context"), written.Context)
	entered := condition.Translate(s.Variables(), at.Key("preconditions"), written.Preconditions)
	return s.where(expr.Or(entered.Fails, entered.Holds)).failing(entered.Fails)
}

// containerList returns the name of the list of containers that a loop runs over, if it does.
func (l loop) containerList() string {
	if len(l.path) < 2 || !slices.Contains(pod.ContainerLists, l.path[len(l.path)-2].Key) {
		return ""
	}
	return l.path[len(l.path)-2].Key
}

// elementImage names the parts of the image of a loop's container.
const elementImage = "elementImage"

var imageOfElement = regexp.MustCompile(`\bimages\.(\w+)\."\{\{\s*element\.name\s*\}\}"`)

// respell saves a text the search for the image of the container that it is about, and names the value that {{ @ }} stands for.
func (s site) respell(text string) string {
	text = imageOfElement.ReplaceAllStringFunc(text, func(found string) string {
		if len(s.loops) > 0 && s.Target.BuiltIn && s.loops[len(s.loops)-1].containerList() == imageOfElement.FindStringSubmatch(found)[1] {
			return elementImage
		}
		return found
	})
	return current.ReplaceAllString(text, "{{ "+currentValue+" }}")
}

// pathOf returns the path to the items of the list that a query names, or nil.
func (s site) pathOf(query string) fieldpath.Path {
	found := plainList.FindStringSubmatch(query)
	if found == nil {
		return nil
	}
	var root fieldpath.Path
	if depth, ok := s.loopNamed(found[1], "element"); ok {
		root = s.loops[depth].path
	}
	if root == nil && found[1] != "request.object" {
		return nil
	}
	return root.Key(strings.Split(found[2], ".")[1:]...).Each()
}

// loopNamed returns the depth of the loop that a name such as element or element0 stands for.
func (s site) loopNamed(name, stem string) (depth int, ok bool) {
	suffix, ok := strings.CutPrefix(name, stem)
	if suffix == "" {
		return len(s.loops) - 1, ok && len(s.loops) > 0
	}
	depth, err := strconv.Atoi(suffix)
	return depth, ok && err == nil && depth >= 0 && depth < len(s.loops)
}

// value is a part of a patch as CEL, with the test for whether a variable in it fails.
type value struct {
	tree, fails expr.Expr
	kinds       symbolic.Kind
}

var noValue = value{tree: expr.Null, fails: expr.False}

// quoted is a string that stays one, even if it is nothing but a variable.
type quoted string

const currentValue = "currentValue"

var current = regexp.MustCompile(`\{\{\s*@\s*\}\}`)

// value translates JSON whose strings and keys may hold variables. Its anchors are dropped.
func (s site) value(written any) value {
	v := value{fails: expr.False}
	part := func(s site, written any) expr.Expr {
		inner := s.value(written)
		v.fails = expr.Or(v.fails, inner.fails)
		return inner.tree
	}
	switch written := written.(type) {
	case map[string]any:
		var entries []expr.Entry
		for _, spelt := range slices.Sorted(maps.Keys(written)) {
			if anchor, key := pattern.SplitKey(spelt); (anchor == pattern.Plain || anchor == pattern.IfAbsent) && key != directive {
				entries = append(entries, expr.Entry{Key: part(s, quoted(key)), Value: part(s.key(key), written[spelt])})
			}
		}
		v.tree, v.kinds = patch.Object(entries...), symbolic.Object
	case []any:
		items := make([]expr.Expr, len(written))
		for i, item := range written {
			items[i] = part(s.index(i), item)
		}
		v.tree, v.kinds = patch.Array(items...), symbolic.List
	case quoted:
		text := s.Variables().Template(string(written))
		v = value{text.Text().Expr(), text.Fails, symbolic.String}
	case string:
		result := s.With(currentValue, s.held).Variables().Substitute(s.respell(written))
		v = value{symbolic.Bounded(result.Expr()), result.Fails, result.Kinds()}
	default:
		v.tree, v.kinds = expr.Literal(written), symbolic.Const(written).Kinds()
	}
	return v
}
