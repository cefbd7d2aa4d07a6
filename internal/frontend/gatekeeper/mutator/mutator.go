// Package mutator turns what Gatekeeper's Assign, AssignMetadata, AssignImage and ModifySet do into changes.
package mutator

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

// The kinds of mutator.
const (
	Assign         = "Assign"
	AssignImage    = "AssignImage"
	AssignMetadata = "AssignMetadata"
	ModifySet      = "ModifySet"
)

// Kinds lists them in the order in which Gatekeeper runs them.
var Kinds = []string{Assign, AssignImage, AssignMetadata, ModifySet}

// Parameters holds those of all four kinds.
type Parameters struct {
	PathTests []struct {
		SubPath   string `json:"subPath"`
		Condition string `json:"condition"`
	} `json:"pathTests"`
	Assign struct {
		Value        any `json:"value"`
		FromMetadata *struct {
			Field string `json:"field"`
		} `json:"fromMetadata"`
		ExternalData map[string]any `json:"externalData"`
	} `json:"assign"`
	AssignDomain string `json:"assignDomain"`
	AssignPath   string `json:"assignPath"`
	AssignTag    string `json:"assignTag"`
	Operation    string `json:"operation"`
	Values       struct {
		FromList []any `json:"fromList"`
	} `json:"values"`
}

const (
	mustExist    = "MustExist"
	mustNotExist = "MustNotExist"
)

// mutator is one in translation.
type mutator struct {
	steps []step
	// tests has the condition on each step, if any.
	tests []string
	verb  patch.Verb
	// value is what is written. For Remove it is the list of what goes.
	value   expr.Expr
	changes []patch.Change
}

// Changes returns the changes of the mutator whose spec is at a source.
func Changes(at convert.Source, kind, location string, p Parameters) ([]patch.Change, diag.List) {
	steps, err := parseLocation(location)
	if err != nil {
		return nil, diag.List{at.Key("location").Diagnostic(diag.Error, "invalid-path", err.Error(), "")}
	}
	m := &mutator{steps: steps, tests: make([]string, len(steps)), verb: patch.Set}
	onMetadata := len(steps) == 3 && steps[0].field == "metadata" && (steps[1].field == "labels" || steps[1].field == "annotations")
	if kind == AssignMetadata && !onMetadata || kind != AssignMetadata && steps[0].field == "metadata" {
		return nil, diag.List{at.Key("location").Diagnostic(diag.Error, "invalid-path", "AssignMetadata changes a label or an annotation, and no other mutator changes metadata", "")}
	}
	if kind == AssignMetadata {
		m.tests[len(steps)-1] = mustNotExist
	}
	if faults := slices.Concat(m.readTests(at.Key("parameters", "pathTests"), p), m.readValue(at.Key("parameters"), kind, p)); faults != nil {
		return nil, faults
	}
	m.walk(0, patch.Change{When: expr.True}, expr.Ident("object"))
	return m.changes, nil
}

func (m *mutator) readTests(at convert.Source, p Parameters) (faults diag.List) {
	for i, test := range p.PathTests {
		steps, err := parseLocation(test.SubPath + ".x") // A test, unlike a location, may end in *.
		depth := len(steps) - 1
		if err != nil || depth > len(m.steps) || !slices.Equal(steps[:depth], m.steps[:depth]) {
			faults = append(faults, at.Index(i).Key("subPath").Diagnostic(diag.Error, "invalid-path", fmt.Sprintf("%q is not a part of the location", test.SubPath), ""))
			continue
		}
		faults = append(faults, convert.OneOf(at.Index(i).Key("condition"), test.Condition, mustExist, mustNotExist)...)
		m.tests[depth-1] = test.Condition
	}
	return faults
}

func (m *mutator) readValue(at convert.Source, kind string, p Parameters) diag.List {
	switch assign := p.Assign; {
	case kind == ModifySet:
		if m.verb, m.value = patch.Add, expr.Literal(p.Values.FromList); p.Operation == "prune" {
			m.verb = patch.Remove
		}
		return convert.OneOf(at.Key("operation"), cmp.Or(p.Operation, "merge"), "merge", "prune")
	case kind == AssignImage && p.AssignDomain+p.AssignPath+p.AssignTag != "":
		m.value = image(p)
	case assign.ExternalData != nil:
		return diag.List{at.Key("assign", "externalData").Diagnostic(diag.Unsupported, "unsupported-lookup",
			"externalData calls a provider, which the API server cannot do during admission", "keep Gatekeeper for this mutator")}
	case assign.FromMetadata != nil:
		m.value = expr.Template(`_0.orValue("")`, expr.Optional(expr.Template("object.metadata"), assign.FromMetadata.Field))
		return convert.OneOf(at.Key("assign", "fromMetadata", "field"), assign.FromMetadata.Field, "name", "namespace")
	case assign.Value != nil && kind != AssignImage:
		m.value = expr.Literal(assign.Value)
	default:
		return diag.List{at.Diagnostic(diag.Error, "missing-field", "there is nothing to assign", "")}
	}
	return nil
}

// image returns the reference in self with some of its parts replaced. The first part of a name is
// a domain if it has a dot or a port, or is localhost.
func image(p Parameters) expr.Expr {
	domain := expr.Template(`self.find("^(localhost|[^/]*[.:][^/]*)/")`)
	rest := expr.Template(`self.substring(size(_0))`, domain)
	part := func(assigned string, otherwise expr.Expr) expr.Expr {
		if assigned != "" {
			return expr.String(assigned)
		}
		return otherwise
	}
	if p.AssignDomain != "" {
		domain = expr.String(p.AssignDomain + "/")
	}
	if p.AssignPath+p.AssignTag == "" {
		return expr.Concat(domain, rest)
	}
	return expr.Concat(domain, part(p.AssignPath, expr.Template(`_0.find("^[^:@]*")`, rest)), part(p.AssignTag, expr.Template(`_0.find("[:@].*")`, rest)))
}

// walk goes on from a step, with the change so far and the value that the step is taken from.
func (m *mutator) walk(i int, c patch.Change, held expr.Expr) {
	if i == len(m.steps) {
		if c.Verb, c.Value = cmp.Or(c.Verb, m.verb), m.value; c.Verb == patch.Remove {
			c.Path, c.When, c.Value = c.Path.Each(), expr.And(c.When, expr.Template("self in _0", m.value)), expr.Null
		}
		m.changes = append(m.changes, c)
		return
	}
	s, test := m.steps[i], m.tests[i]
	if s.isItem {
		m.walkItems(i, c, held)
		return
	}
	c.Path, held = c.Path.Key(s.field), expr.Optional(held, s.field)
	present := expr.Method(held, "hasValue")
	switch isDefault := i == len(m.steps)-1 && m.verb == patch.Set && !expr.Reads(m.value, "self"); {
	case test == mustExist:
		c.When = expr.And(c.When, present)
	case test == mustNotExist && isDefault:
		c.Verb = patch.Default
	case test == mustNotExist:
		c.When = expr.And(c.When, expr.Not(present))
	}
	m.walk(i+1, c, held)
}

// walkItems changes the items that a step chooses, and adds the one that it names if the list lacks it.
func (m *mutator) walkItems(i int, c patch.Change, list expr.Expr) {
	s, name := m.steps[i], "item"
	if len(c.Names) > 0 {
		name += strconv.Itoa(len(c.Names) + 1)
	}
	chosen := expr.True
	if s.value != nil {
		chosen = expr.Equal(expr.Optional(expr.Ident(name), s.field), expr.Template("optional.of(dyn(_0))", expr.Literal(s.value)))
	}
	if text, isText := s.value.(string); isText && text != "" {
		chosen = expr.Equal(expr.OrValue(expr.Optional(expr.Ident(name), s.field), expr.String("")), expr.String(text))
	}
	if m.tests[i] != mustNotExist {
		held := c
		held.Path, held.Names, held.When = c.Path.Each(), append(slices.Clip(c.Names), name), expr.And(c.When, chosen)
		m.walk(i+1, held, expr.Ident(name))
	}
	if item := m.created(i); item != nil {
		c.Verb, c.Value = patch.Add, item
		c.When = expr.And(c.When, expr.Not(expr.Loop(expr.OrValue(list, expr.List()), "exists", name, chosen)))
		m.changes = append(m.changes, c)
	}
}

// created returns what Gatekeeper builds from a step on, where nothing is there. That is nil if it builds nothing.
func (m *mutator) created(i int) expr.Expr {
	if m.verb == patch.Remove || expr.Reads(m.value, "self") || slices.Contains(m.tests[i:], mustExist) {
		return nil
	}
	built, entries := m.value, []expr.Entry(nil)
	for j, s := range slices.Backward(m.steps[i:]) {
		switch {
		case !s.isItem:
			entries = []expr.Entry{{Key: expr.String(s.field), Value: built}}
			built = patch.Object(entries...)
			continue
		case s.value == nil:
			return nil
		case entries != nil:
			built = patch.Object(append(entries, expr.Entry{Key: expr.String(s.field), Value: expr.Literal(s.value)})...)
		}
		if j > 0 {
			built = patch.Array(built)
		}
	}
	return built
}
