package generating

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/helper"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

const nameItem = "item"

// scope is what the expressions of one entry can read.
type scope struct {
	*compiler
	// closed keeps variables and lookups out.
	closed bool
	// item is the list that the entry repeats over, once that is compiled.
	item *expression
	// variables holds those that are compiled, and programs their programs. Those of the bylaw are compiled when first read.
	variables map[string]expression
	programs  map[string]cel.Program
	// steered holds the paths of the texts that read stored objects.
	steered map[string]bool
}

type expression struct {
	program cel.Program
	// readsObjects is true if the value depends on more than the bylaw and its parameters.
	readsObjects bool
}

func (c *compiler) newScope() *scope {
	return &scope{compiler: c, variables: map[string]expression{}, programs: map[string]cel.Program{}, steered: map[string]bool{}}
}

func (s *scope) declare(at fieldpath.Path, v v1alpha1.Variable) {
	if _, taken := s.variables[v.Name]; taken || s.Variable(v.Name) != nil {
		s.Errorf("duplicate-name", at.Key("name"), "the name %q is used twice", v.Name)
	} else if !expr.IsField(v.Name) {
		s.Errorf("invalid-value", at.Key("name"), "%q is not a CEL identifier", v.Name)
	}
	s.define(at, v)
}

func (s *scope) define(at fieldpath.Path, v v1alpha1.Variable) expression {
	e := s.compile(at.Key("expression"), v.Expression, cel.DynKind)
	s.variables[v.Name], s.programs[v.Name] = e, e.program
	return e
}

func (s *scope) variable(at fieldpath.Path, name string) expression {
	if e, known := s.variables[name]; known {
		return e
	}
	if i := slices.IndexFunc(s.Spec.Variables, func(v v1alpha1.Variable) bool { return v.Name == name }); i >= 0 {
		return s.define(policy.SpecPath.Key("variables").Index(i), s.Spec.Variables[i])
	}
	s.Errorf("invalid-cel", at, "there is no variable %q before this", name).Remedy = diag.Suggest(name, slices.Sorted(maps.Keys(s.variables)))
	return expression{}
}

// compile returns the program of an expression that must give a value of a kind. DynKind takes any.
func (s *scope) compile(at fieldpath.Path, text string, kind cel.Kind) expression {
	tree, text, err := helper.Parse(s.Trees, text)
	if err != nil {
		s.Errorf("invalid-cel", at, "bad CEL: %v", err)
		return expression{}
	}
	s.checkStored(at, tree)
	e := expression{readsObjects: s.resolve(at, tree)}
	checked, issues := environment().Compile(text)
	if issues.Err() != nil {
		s.Errorf("invalid-cel", at, "bad CEL: %s", issues.Errors()[0].Message)
		return e
	}
	if gives := checked.OutputType(); kind != cel.DynKind && gives.Kind() != kind && gives.Kind() != cel.DynKind {
		s.Errorf("invalid-cel", at, "the expression gives %s, and must give %s", gives, map[cel.Kind]string{cel.BoolKind: "true or false", cel.ListKind: "a list"}[kind])
	}
	if e.program, err = environment().Program(checked); err != nil {
		s.Errorf("invalid-cel", at, "bad CEL: %v", err)
	}
	return e
}

// resolve checks the names that an expression reads, and reports whether any stands for a stored object.
func (s *scope) resolve(at fieldpath.Path, tree expr.Expr) (readsObjects bool) {
	if s.closed && expr.Reads(tree, policy.NameVariables, policy.NameLookups) {
		s.Errorf("invalid-generate", at, "a lookup that a generate entry reads can itself read neither variables nor lookups")
		return true
	}
	if expr.Reads(tree, nameItem) {
		if s.item == nil {
			s.Errorf("invalid-cel", at, "item exists only in an entry with forEach")
		}
		readsObjects = s.item != nil && s.item.readsObjects
	}
	for _, name := range fieldsOf(tree, policy.NameVariables) {
		readsObjects = s.variable(at, name).readsObjects || readsObjects
	}
	for _, name := range fieldsOf(tree, policy.NameLookups) {
		if !s.lookUp(name) {
			s.Errorf("invalid-cel", at, "there is no lookup %q", name)
		}
	}
	// A name that is computed could be any, so nothing would be known of what the expression reads.
	for _, root := range []string{policy.NameVariables, policy.NameLookups} {
		if len(expr.Chains(expr.Reserve(tree, root), root)) > len(fieldsOf(tree, root)) {
			s.Errorf("invalid-cel", at, "%s can only be read one by one, as %[1]s.NAME", root)
		}
	}
	return readsObjects || expr.Reads(tree, policy.NameObject, policy.NameNamespace, policy.NameRequest, policy.NameLookups)
}

// template compiles the ${…} in the keys and texts of a JSON value.
func (s *scope) template(at fieldpath.Path, value any) admission.Template {
	t := admission.Template{At: at}
	switch value := value.(type) {
	case string:
		return s.text(at, value)
	case []any:
		for i, item := range value {
			t.Items = append(t.Items, s.template(at.Index(i), item))
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			// A computed key could turn out to be the kind, the namespace or the role, whose rights were never checked.
			if policy.IsComputed(key) && slices.Contains([]string{"object", "metadata", "roleRef"}, at[len(at)-1].Key) {
				s.Errorf("invalid-generate", at.Key(key), "the name of this field cannot hold ${…}")
			}
			t.Fields = append(t.Fields, admission.TemplateField{Key: s.text(at.Key(key), key), Value: s.template(at.Key(key), value[key])})
		}
	}
	if t.Items == nil && t.Fields == nil {
		t.Constant = value
	}
	return t
}

func (s *scope) text(at fieldpath.Path, text string) admission.Template {
	if !strings.Contains(text, "${") {
		return admission.Template{At: at, Constant: text}
	}
	parts, err := policy.SplitMessage(text)
	if err != nil {
		s.Errorf("invalid-generate", at, "%v", err)
	}
	t := admission.Template{At: at}
	for _, part := range parts {
		compiled := admission.TemplatePart{Text: part.Text}
		if part.CEL {
			e := s.compile(at, part.Text, cel.DynKind)
			compiled.Program, s.steered[at.String()] = e.program, s.steered[at.String()] || e.readsObjects
		}
		t.Parts = append(t.Parts, compiled)
	}
	return t
}

// withoutCEL returns a value with null, which any type allows, in place of each computed text, and without computed keys.
func withoutCEL(value any) any {
	switch value := value.(type) {
	case string:
		if policy.IsComputed(value) {
			return nil
		}
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutCEL(item)
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			if !policy.IsComputed(key) {
				fields[key] = withoutCEL(field)
			}
		}
		return fields
	}
	return value
}
