package parse

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// parseMutation parses a rule that changes objects.
func (p *parser) parseMutation(r *policy.Rule) {
	source := r.Rule
	if !reflect.DeepEqual(source, v1alpha1.Rule{
		Name: r.Name, Description: r.Description, Guidance: r.Guidance, Message: r.Message,
		Field: r.Field, When: r.When, Edit: r.Edit, Changes: source.Changes, JSONPatch: r.JSONPatch,
	}) {
		p.Errorf("invalid-rule", r.At, "a rule either changes an object or makes demands of it").Remedy = "split it into two rules"
	}
	if r.CEL.Message, r.Fallback = p.parseMessage(r.At.Key("message"), r.Message); r.Fallback == "" || r.Fallback == elision {
		r.Fallback = cmp.Or(r.Field, "the object") + " would be changed"
	}
	several := len(source.Changes) > 0
	if !several && r.JSONPatch == "" {
		c := p.parseChange(r.At, v1alpha1.Change{Field: r.Field, When: r.When, Edit: r.Edit})
		if !expr.Reads(c.When, c.Locals()...) {
			r.CEL.When, c.When = c.When, expr.True
		}
		r.Changes = []patch.Change{c}
		return
	}
	if r.Field != "" || !reflect.DeepEqual(r.Edit, v1alpha1.Edit{}) || several && r.JSONPatch != "" {
		p.Errorf("invalid-rule", r.At, "a rule holds one change, a list of changes or a jsonPatch, and only one of those")
	}
	if r.When != "" {
		r.CEL.When = p.parseTest(r.At.Key("when"), r.When, false)
	}
	for i, c := range source.Changes {
		r.Changes = append(r.Changes, p.parseChange(r.At.Key("changes").Index(i), c))
	}
	if !several {
		r.Patch = p.parsePatch(r.At.Key("jsonPatch"), r.JSONPatch)
	}
}

// refuseEditFields finds the fields of a change in a rule that makes none.
func (p *parser) refuseEditFields(at fieldpath.Path, e v1alpha1.Edit) {
	if len(e.As)+len(e.ForEach) > 0 || e.Position != "" {
		p.Errorf("invalid-rule", at, "as, forEach and position are for a rule with default, set, add, merge or remove")
	}
}

func (p *parser) parsePatch(at fieldpath.Path, text string) expr.Expr {
	if tree, err := p.Trees.Parse(text); err == nil {
		text = p.Trees.PrintLine(patch.Plain(tree))
	}
	tree, t := p.parseWritten(at, text, false)
	if t.Kind() != cel.ListKind && t.Kind() != cel.DynKind {
		p.Errorf("invalid-cel", at, "the expression gives %s, and must give a list of JSONPatch", t)
	}
	return tree
}

func (p *parser) parseChange(at fieldpath.Path, source v1alpha1.Change) patch.Change {
	defer func() { p.locals = nil }()
	c := patch.Change{At: at, Names: source.As, When: expr.True, Value: expr.Null, First: source.Position == v1alpha1.PositionFirst}
	var err error
	if c.Path, err = fieldpath.Parse(source.Field); err != nil {
		p.Errorf("invalid-path", at.Key("field"), "%v", err)
	}
	for i, l := range source.ForEach {
		at := at.Key("forEach").Index(i)
		in, t := p.parseWritten(at.Key("in"), l.In, false)
		if t.Kind() != cel.ListKind && t.Kind() != cel.DynKind {
			p.Errorf("invalid-cel", at.Key("in"), "the expression gives %s, and must give a list", t)
		}
		c.Loops = append(c.Loops, patch.Loop{Name: l.Name, In: in})
		p.declareLocal(at.Key("name"), l.Name)
	}
	for i, name := range source.As {
		p.declareLocal(at.Key("as").Index(i), name)
	}
	if source.When != "" {
		c.When = p.parseTest(at.Key("when"), source.When, true)
	}
	verbs := p.parseVerbs(&c, source.Edit)
	loops := len(slices.DeleteFunc(slices.Clone(c.Path), func(s fieldpath.Step) bool { return s.Kind != fieldpath.Each }))
	switch {
	case verbs != 1:
		p.Errorf("invalid-rule", at, "a change needs exactly one of default, set, add, merge and remove")
	case source.Field == "" && c.Verb != patch.Merge:
		p.Errorf("invalid-rule", at.Key(string(c.Verb)), "%s needs a field", c.Verb)
	case err == nil && len(source.As) > loops:
		p.Errorf("invalid-rule", at.Key("as"), "as has more names than the field has [*]")
	case source.Position != "" && c.Verb != patch.Add && c.Verb != patch.Merge:
		p.Errorf("invalid-rule", at.Key("position"), "position is for add and merge")
	case source.Position != "" && !c.First && source.Position != v1alpha1.PositionLast:
		p.Errorf("invalid-value", at.Key("position"), "%q is neither First nor Last", source.Position)
	case expr.Reads(expr.List(c.When, c.Value), policy.NameOldSelf):
		p.Errorf("invalid-cel", at, "a change has no oldSelf").Remedy = "use oldObject"
	case c.Verb == patch.Default && expr.Reads(expr.List(c.When, c.Value), policy.NameSelf):
		p.Errorf("invalid-rule", at, "default fills what is absent, so there is no self to read").Remedy = "name the item with as: [NAME], and read that"
	}
	return c
}

// parseVerbs sets the verb and value of a change, and returns how many verbs it has.
func (p *parser) parseVerbs(c *patch.Change, e v1alpha1.Edit) (count int) {
	if e.Remove {
		c.Verb, count = patch.Remove, 1
	}
	values := map[patch.Verb]*apiextensionsv1.JSON{patch.Default: e.Default, patch.Set: e.Set, patch.Add: e.Add, patch.Merge: e.Merge}
	for _, verb := range slices.Sorted(maps.Keys(values)) {
		if values[verb] == nil {
			continue
		}
		var value any
		if err := utiljson.Unmarshal(values[verb].Raw, &value); err != nil {
			p.Errorf("invalid-value", c.At.Key(string(verb)), "%v", err)
		}
		c.Verb, c.Value, count = verb, p.parseValue(c.At.Key(string(verb)), value), count+1
	}
	return count
}

// reserved holds the names that an item cannot have, since expressions may read them anyway.
var reserved = []string{
	policy.NameObject, policy.NameOldObject, policy.NameSelf, policy.NameOldSelf, policy.NameParams, policy.NameVariables,
	policy.NameRequest, policy.NameNamespace, policy.NameAuthorizer, "lookups", "now",
}

func (p *parser) declareLocal(at fieldpath.Path, name string) {
	if tree, err := p.Trees.Parse(name); err != nil || !expr.IsIdent(tree, name) {
		p.Errorf("invalid-value", at, "%q is not a CEL identifier", name)
	} else if slices.Contains(reserved, name) || slices.Contains(p.locals, name) || slices.Contains(p.locals, name+patch.IndexSuffix) {
		p.Errorf("invalid-value", at, "the name %q is taken", name)
	}
	p.locals = append(p.locals, name, name+patch.IndexSuffix)
}

// typeOf checks an expression, which may read the names of a change's items, although the checker does not know them.
func (p *parser) typeOf(text string, tree expr.Expr) (*cel.Type, error) {
	if expr.Reads(tree, p.locals...) {
		bindings := map[string]expr.Expr{}
		for _, name := range p.locals {
			bindings[name] = expr.Dyn(policy.Self)
		}
		tree = expr.Substitute(tree, bindings)
		text = expr.Print(tree)
	}
	return p.Trees.TypeOf(p.checker, text, tree)
}

// largestExact is the greatest integer that survives a patch, whose values pass through a float.
const largestExact = 1 << 53

// parseValue returns the expression for JSON whose strings and keys may hold ${CEL}.
func (p *parser) parseValue(at fieldpath.Path, value any) expr.Expr {
	switch value := value.(type) {
	case string:
		return p.parseText(at, value)
	case []any:
		items := make([]expr.Expr, len(value))
		for i, item := range value {
			items[i] = p.parseValue(at.Index(i), item)
		}
		return patch.Array(items...)
	case map[string]any:
		var entries []expr.Entry
		for _, key := range slices.Sorted(maps.Keys(value)) {
			name := p.parseText(at.Key(key), key)
			if _, constant := expr.AsString(name); !constant {
				name = expr.Call("string", name)
			}
			entries = append(entries, expr.Entry{Key: name, Value: p.parseValue(at.Key(key), value[key])})
		}
		return patch.Object(entries...)
	case int64:
		if value > largestExact || value < -largestExact {
			p.Errorf("invalid-value", at, "the API server cannot write %d in a patch, since it is beyond 2^53", value)
		}
	}
	return expr.Literal(value)
}

func (p *parser) parseText(at fieldpath.Path, template string) expr.Expr {
	parts, err := policy.SplitMessage(template)
	if err != nil {
		p.Errorf("invalid-value", at, "%v", err)
	}
	var pieces []expr.Expr
	for _, part := range parts {
		if !part.CEL {
			pieces = append(pieces, expr.String(part.Text))
			continue
		}
		tree, t := p.parseWritten(at, part.Text, true)
		if name := t.TypeName(); showable[name] != "" || strings.HasPrefix(name, "kubernetes.") {
			p.Errorf("invalid-cel", at, "the expression gives %s, which is no JSON value", t).Remedy = "make it a string, a number or a plain value"
		} else if t.Kind() == cel.TimestampKind || t.Kind() == cel.DurationKind || len(parts) > 1 && t.Kind() != cel.StringKind {
			tree = expr.Call("string", expr.Dyn(tree))
		}
		if len(parts) == 1 {
			return tree
		}
		pieces = append(pieces, tree)
	}
	return expr.Concat(pieces...)
}

// parseWritten is parseCEL for what may end up in an object.
func (p *parser) parseWritten(at fieldpath.Path, text string, hasSelf bool) (expr.Expr, *cel.Type) {
	tree, t := p.parseCEL(at, text, hasSelf)
	if p.Reference.Kind == policy.KindSecret && p.Reads(tree, policy.NameParams) {
		p.Errorf("secret-in-message", at, "the change would copy the Secret %s into objects that others can read", p.Reference.Name)
	}
	return tree, t
}
