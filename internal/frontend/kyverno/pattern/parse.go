package pattern

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// node is a part of a pattern, with its variables translated. It is a map, a list or a scalar.
type node struct {
	fields []field
	items  []*node
	scalar func(symbolic.Value) expr.Expr
	isMap  bool
	// text is that of a constant string.
	text     string
	isString bool
}

// Anchor is what stands before the parenthesis of a key.
type Anchor string

// The anchors. Those up to existence are applied first, and in this order.
const (
	Conditional Anchor = "("
	equality    Anchor = "=("
	negation    Anchor = "X("
	existence   Anchor = "^("
	Global      Anchor = "<("
	Plain       Anchor = ""
	// IfAbsent is only for patches.
	IfAbsent Anchor = "+("
)

type field struct {
	anchor Anchor
	key    symbolic.Value
	// wildcard is set if the key is a glob over labels or annotations.
	wildcard bool
	value    *node
}

type parser struct {
	context  jmespath.Context
	document any
	// literal is set within the value of a variable, which is not searched for variables.
	literal bool
	*Pattern
}

// place is where a node stands: in the policy, and as $() references spell it.
type place struct {
	path    fieldpath.Path
	pointer string
	// parent is the key of the node, and grandparent that of the map around it.
	parent, grandparent string
}

var anchored = regexp.MustCompile(`^([<+=X^]?\()(.+)\)$`)

// SplitKey takes the anchor off a key.
func SplitKey(written string) (Anchor, string) {
	if found := anchored.FindStringSubmatch(strings.TrimSpace(written)); found != nil {
		return Anchor(found[1]), found[2]
	}
	return Plain, written
}

// splitKey is SplitKey for a pattern, in which +() is part of the key.
func splitKey(written string) (Anchor, string) {
	if anchor, key := SplitKey(written); anchor != IfAbsent {
		return anchor, key
	}
	return Plain, written
}

func (p *parser) parse(at place, written any) *node {
	const deepest = 64
	if len(at.path) > deepest {
		symbolic.Refuse("too-complex", "a pattern may be at most %d levels deep", deepest)
	}
	return symbolic.At(at.path, func() *node {
		switch written := written.(type) {
		case map[string]any:
			return p.parseMap(at, written)
		case []any:
			n := &node{}
			for i, item := range written {
				n.items = append(n.items, p.parse(place{path: at.path.Index(i), pointer: at.pointer + "/" + strconv.Itoa(i)}, item))
			}
			return n
		case string:
			return p.parseString(at, written)
		}
		return &node{scalar: func(v symbolic.Value) expr.Expr { return matchValue(symbolic.Const(written), v) }}
	})
}

func (p *parser) parseMap(at place, written map[string]any) *node {
	n := &node{isMap: true}
	isMetadata := at.grandparent == "metadata" && (at.parent == "labels" || at.parent == "annotations")
	for _, spelt := range slices.Sorted(maps.Keys(written)) {
		anchor, key := splitKey(spelt)
		inner := place{at.path.Key(spelt), at.pointer + "/" + strings.ReplaceAll(key, "/", `\/`), key, at.parent}
		if _, isString := written[spelt].(string); isMetadata && !isString {
			p.Ignored = append(p.Ignored, inner.path)
			continue
		}
		f := field{anchor: anchor, key: symbolic.At(inner.path, func() symbolic.Value { return p.template(key).Text() }), value: p.parse(inner, written[spelt])}
		name, _ := f.key.ConstantText()
		f.wildcard = isMetadata && (expr.IsGlob(key) && !strings.Contains(key, "{{") || expr.IsGlob(name))
		p.Conditional = p.Conditional || anchor == Conditional || anchor == existence
		n.fields = append(n.fields, f)
	}
	return n
}

func (p *parser) template(text string) jmespath.Template {
	if p.literal {
		return jmespath.Template{Texts: []string{text}, Fails: expr.False}
	}
	t := p.context.Template(text)
	p.Fails = expr.Or(p.Fails, t.Fails)
	return t
}

func (p *parser) parseString(at place, written string) *node {
	if !p.literal {
		written = p.resolveReferences(at, written)
	}
	t := p.template(written)
	whole, isWhole := t.Whole()
	if constant, ok := whole.Constant(); isWhole && ok {
		return (&parser{literal: true, Pattern: p.Pattern}).parse(at, constant)
	}
	if text, ok := t.Text().ConstantText(); ok {
		return &node{text: text, isString: true, scalar: func(v symbolic.Value) expr.Expr { return matchText(text, nil, v) }}
	}
	fromParameters := slices.ContainsFunc(t.Values, func(v symbolic.Value) bool { return expr.Reads(v.String().Expr(), "params") })
	if fromParameters {
		return &node{scalar: func(v symbolic.Value) expr.Expr { return matchUnknownText(t.Text(), v) }}
	}
	p.Substitutes = p.Substitutes || slices.ContainsFunc(t.Values, func(v symbolic.Value) bool { return v.String().Format() == symbolic.Free })
	if isWhole {
		return &node{scalar: func(v symbolic.Value) expr.Expr { return matchValue(whole, v) }}
	}
	text, holes := mark(t)
	return &node{scalar: func(v symbolic.Value) expr.Expr { return matchText(text, holes, v) }}
}

var reference = regexp.MustCompile(`\\?\$\((>=|<=|>|<|!)?([^ ]+)\)`)

// resolveReferences replaces each $(path) with the part of the pattern that it leads to.
func (p *parser) resolveReferences(at place, text string) string {
	return reference.ReplaceAllStringFunc(text, func(written string) string {
		if escaped, ok := strings.CutPrefix(written, `\`); ok {
			return escaped
		}
		found := reference.FindStringSubmatch(written)
		operator, pointer := found[1], found[2]
		if !path.IsAbs(pointer) {
			pointer = path.Join(at.pointer, pointer)
		}
		switch target := follow(p.document, "", pointer).(type) {
		case string:
			return operator + target
		case int64, float64:
			if operator != "" {
				return fmt.Sprint(operator, target)
			}
		}
		symbolic.Reject("invalid-pattern", "%s leads to no string in the pattern", written)
		return ""
	})
}

// follow returns the value at a pointer in a document, which itself lies at another.
func follow(document any, here, pointer string) any {
	if here == pointer {
		return document
	}
	children := map[string]any{}
	switch document := document.(type) {
	case map[string]any:
		for _, spelt := range slices.Sorted(maps.Keys(document)) {
			_, key := splitKey(spelt)
			children[strings.ReplaceAll(key, "/", `\/`)] = document[spelt]
		}
	case []any:
		for i, item := range document {
			children[strconv.Itoa(i)] = item
		}
	}
	for _, key := range slices.Sorted(maps.Keys(children)) {
		if next := here + "/" + key; strings.HasPrefix(pointer+"/", next+"/") {
			return follow(children[key], next, pointer)
		}
	}
	return nil
}
