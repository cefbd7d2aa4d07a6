// Package generate translates Kyverno's generate rules: data, clone, cloneList and foreach.
package generate

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/condition"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Type is the row for generate in the table of rule types.
var Type = engine.RuleType{Key: "generate", Is: func(r engine.RuleSpec) bool { return len(r.Generate) > 0 }, Check: check, Translate: translate, InController: true}

// generation is the generate of a rule.
type generation struct {
	Pattern          `json:",inline"`
	GenerateExisting *bool `json:"generateExisting"`
	Synchronize      bool  `json:"synchronize"`
	Orphan           bool  `json:"orphanDownstreamOnPolicyDelete"`
	ForEach          []struct {
		Pattern     `json:",inline"`
		engine.Loop `json:",inline"`
	} `json:"foreach"`
}

// Pattern says what to make. It is exported only so that it can be decoded where it is embedded.
type Pattern struct {
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Namespace  string         `json:"namespace"`
	Name       string         `json:"name"`
	UID        string         `json:"uid"`
	Data       map[string]any `json:"data"`
	Clone      struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"clone"`
	CloneList struct {
		Namespace string                `json:"namespace"`
		Kinds     []string              `json:"kinds"`
		Selector  *metav1.LabelSelector `json:"selector"`
	} `json:"cloneList"`
}

func check(r *engine.Rule) diag.List {
	at := r.At.Key("generate")
	var g generation
	faults := at.Decode(r.Generate, &g)
	for i, loop := range g.ForEach {
		faults = append(faults, engine.CheckContext(at.Key("foreach").Index(i).Key("context"), loop.Context)...)
	}
	return faults
}

// statusOf finds a kind's status in `kinds`. A stored object shows its status as any other field.
var statusOf = regexp.MustCompile(`[./]status$`)

func translate(r *engine.Rule) {
	var g generation
	r.At.Decode(r.Generate, &g) // check has passed it.
	for _, filter := range r.Match.Filters() {
		for i, kind := range filter.Resources.Kinds {
			filter.Resources.Kinds[i] = statusOf.ReplaceAllString(kind, "")
		}
	}
	var passedOver admissionv1.OperationType
	r.Expand(func(v engine.View) []*engine.Variant {
		onCreate, onUpdate := applies(v, admissionv1.Create), applies(v, admissionv1.Update)
		switch {
		case !onCreate && !onUpdate:
			passedOver = v.Operation
		case v.Operation == admissionv1.Create && onCreate, v.Operation == admissionv1.Update && !onCreate:
			return variants(v, g, onUpdate)
		}
		return nil
	})
	if passedOver == admissionv1.Delete || passedOver == admissionv1.Connect {
		symbolic.RefuseAt(r.At.Path.Key("match"), "unsupported-generation", "the rule generates on %s, which leaves no stored object to work from; an audit policy records such requests", passedOver)
	}
}

// applies reports whether the rule can generate on an operation.
func applies(v engine.View, operation admissionv1.OperationType) bool {
	if v.Operation = operation; !v.Target.Has(operation) || len(v.Matched()) == 0 || expr.IsBool(engine.AnyOf(v.Excluded()), true) {
		return false
	}
	return !expr.IsBool(newBuilder(v).when, false)
}

func variants(v engine.View, g generation, onUpdate bool) []*engine.Variant {
	b := newBuilder(v)
	settings := Settings{
		Policy: v.At.Object.GetName(), Rule: v.Name, Namespace: v.Namespace, Synchronize: g.Synchronize, Orphan: g.Orphan,
		Triggers: Triggers(*cmp.Or(g.GenerateExisting, new(v.GenerateExisting || v.GenerateExistingOnPolicyUpdate)), onUpdate), AsWritten: v.AsWritten, Differs: v.Differs,
	}
	at := v.At.Path.Key("generate")
	var entries []v1alpha1.Generate
	if len(g.ForEach) == 0 {
		entries = b.entries(at, g.Pattern, settings)
	}
	for i, loop := range g.ForEach {
		entries = append(entries, b.inLoop(at.Key("foreach").Index(i), loop.Loop).entries(at.Key("foreach").Index(i), loop.Pattern, settings)...)
	}
	if len(entries) == 0 {
		return nil
	}
	settings.Complete(v.Name, entries)
	if engine.Mentions(entries, "oldObject") {
		symbolic.RefuseAt(at, "unsupported-generation", "the rule reads request.oldObject, and objects are generated from what is stored")
	}
	spec := v.BaseSpec()
	spec.Generate, spec.Match.Operations, spec.PodControllers, spec.PodTemplates = entries, nil, v1alpha1.PodControllersNone, nil
	variant := v.Finish(spec, v.MatchingExceptions(b.Scope))
	for i := range variant.Exceptions {
		variant.Exceptions[i].Rules = nil
	}
	generator, recorder := settings.RecordRequester(variant.BylawSpec)
	if variant.BylawSpec = generator; recorder == nil {
		return []*engine.Variant{variant}
	}
	return []*engine.Variant{variant, {BylawSpec: *recorder, Type: "requester", Name: v.Name, Follows: true}}
}

// Triggers returns which stored objects Kyverno would have reached.
func Triggers(existing, onUpdate bool) v1alpha1.Triggers {
	switch {
	case existing:
		return ""
	case onUpdate:
		return v1alpha1.TriggersWritten
	}
	return v1alpha1.TriggersCreated
}

// builder collects the parts of an entry.
type builder struct {
	engine.Scope
	variables *[]v1alpha1.Variable
	forEach   string
	when      expr.Expr
	// fails tests whether any {{ }} so far is an error.
	fails expr.Expr
}

func newBuilder(v engine.View) *builder {
	b := &builder{variables: &[]v1alpha1.Variable{}, fails: expr.False}
	b.Scope = engine.Scope{View: v, Item: symbolic.Nil, Bind: b.bind}
	b.Scope = b.WithContext(v.At.Path.Key("context"), v.Context)
	b.when, _ = b.WhenJudged(v.Matched(), expr.True)
	return b
}

// stored holds what is true of every trigger.
var stored = []expr.Expr{expr.Template("has(object.metadata)"), expr.Template("has(object.metadata.name)"), expr.Template("has(request.namespace)")}

var notInIdentifier = regexp.MustCompile(`\W`)

// bind makes a context variable one of the entry's, so that those which build on each other stay short.
func (b *builder) bind(name string, result jmespath.Result) jmespath.Result {
	if _, constant := result.Constant(); constant {
		return result
	}
	plain := notInIdentifier.ReplaceAllString(name, "_")
	if !expr.IsField(plain) {
		plain = "_" + plain
	}
	own := expr.Unused(plain, func(name string) bool {
		return slices.ContainsFunc(*b.variables, func(v v1alpha1.Variable) bool { return v.Name == name })
	})
	value := result.Expr()
	if fails := simplify.Simplify(symbolic.Bounded(result.Fails), stored...); !expr.IsBool(fails, false) {
		value = expr.If(fails, expr.Call("fail", expr.String(name+" has no value")), value)
	}
	*b.variables = append(*b.variables, v1alpha1.Variable{Name: own, Expression: b.Print(value)})
	return jmespath.Result{Value: symbolic.Of(expr.Variable(own), symbolic.Type{Kinds: result.Kinds()}), Fails: expr.False}
}

// inLoop returns the builder for the elements of a foreach.
func (b *builder) inLoop(at fieldpath.Path, loop engine.Loop) *builder {
	inner := &builder{variables: new(slices.Clone(*b.variables)), fails: expr.False}
	// The list is worked out before the entry's variables, so it cannot read them.
	items, works := b.NewScope().List(at, loop)
	list := symbolic.NewList(items.Filter(func(item symbolic.Value) expr.Expr { return item.Is(symbolic.NotNull) }).If(works))
	inner.forEach = b.Print(simplify.Simplify(list.Expr()))
	item := symbolic.Of(expr.Ident("item"), list.ItemType()).Only(symbolic.NotNull)
	inner.Scope = b.With("element", item).With("element0", item)
	inner.Bind = inner.bind
	inner.Scope = inner.WithContext(at.Key("context"), loop.Context)
	entered := condition.Translate(inner.Variables(), at.Key("preconditions"), loop.Preconditions)
	inner.when = expr.And(b.when, simplify.Not(entered.Fails), entered.Holds)
	return inner
}

// entries returns what a pattern calls for, without names and settings.
func (b *builder) entries(at fieldpath.Path, p Pattern, settings Settings) []v1alpha1.Generate {
	if engine.Mentions([]any{p.APIVersion, p.Kind, p.Clone, p.CloneList}, "{{") {
		symbolic.RefuseAt(at, "unsupported-generation", "the kind and the source must be constants, so that the author's rights can be checked")
	}
	var copies []*v1alpha1.Copy
	var object map[string]any
	switch name := b.text(at.Key("name"), p.Name); {
	case p.Clone.Name != "":
		copies = append(copies, &v1alpha1.Copy{Kind: kindOf(p.APIVersion, p.Kind), Namespace: p.Clone.Namespace, Name: p.Clone.Name})
		if name != p.Clone.Name {
			copies[0].To = &v1alpha1.CopyTarget{Name: name}
		}
	case len(p.CloneList.Kinds) > 0:
		for _, kind := range p.CloneList.Kinds {
			copies = append(copies, &v1alpha1.Copy{Kind: strings.TrimPrefix(kind, "v1/"), Namespace: p.CloneList.Namespace, Selector: cmp.Or(p.CloneList.Selector, &metav1.LabelSelector{})})
		}
	case p.Data == nil:
		return nil // Kyverno makes nothing without data.
	default:
		copies, object = append(copies, nil), b.object(at, p)
		setMetadata(at.Key("data"), object, "name", name)
	}
	namespace := b.text(at.Key("namespace"), p.Namespace)
	when := simplify.Simplify(symbolic.Bounded(b.when), stored...)
	if fails := simplify.Simplify(symbolic.Bounded(b.fails), append(slices.Clip(stored), when)...); !expr.IsBool(fails, false) {
		when = expr.And(when, expr.Or(simplify.Not(fails), expr.Call("fail", expr.String("a variable has no value"))))
	}
	entries := make([]v1alpha1.Generate, len(copies))
	for i, copied := range copies {
		entries[i] = v1alpha1.Generate{ForEach: b.forEach, When: b.PrintUnlessTrue(when), Copy: copied}
		settings.Place(at.Key("namespace"), &entries[i], object, namespace, b.Target.Kind == "Namespace")
		entries[i].Variables = variablesRead(*b.variables, entries[i])
	}
	return entries
}

// variablesRead returns the variables that an entry reads, itself or through others.
func variablesRead(variables []v1alpha1.Variable, entry v1alpha1.Generate) []v1alpha1.Variable {
	for _, v := range slices.Backward(variables) {
		text, _ := json.Marshal(entry) // It is made of JSON.
		if regexp.MustCompile(`variables\.` + regexp.QuoteMeta(v.Name) + `\b`).Match(text) {
			entry.Variables = slices.Insert(entry.Variables, 0, v)
		}
	}
	return entry.Variables
}

func (b *builder) object(at fieldpath.Path, p Pattern) map[string]any {
	object := convert.MapStrings(at.Key("data"), p.Data, b.text, b.value).(map[string]any)
	if engine.Mentions([]any{object, b.variables}, jmespath.Digest) {
		symbolic.RefuseAt(at.Key("data"), "unsupported-function", "random() can be translated only in the name: the controller must arrive at the same object each time")
	}
	object["apiVersion"], object["kind"] = p.APIVersion, p.Kind
	if p.APIVersion == "" {
		for _, kind := range slices.Backward(b.Catalog.Kinds()) {
			if kind.Kind == p.Kind {
				object["apiVersion"] = kind.GroupVersion().String()
			}
		}
	}
	return object
}

// value turns the {{ }} in a string into ${…}. One that is nothing but a variable keeps that variable's type.
func (b *builder) value(at fieldpath.Path, written string) any {
	t := b.substitute(at, written)
	whole, isWhole := t.Whole()
	if !isWhole {
		return b.join(t)
	}
	if value, constant := whole.Constant(); constant && !engine.Mentions(value, "${") {
		return value
	}
	return convert.Computed(b.Print(simplify.Simplify(whole.Expr(), simplify.Not(t.Fails))))
}

func (b *builder) text(at fieldpath.Path, written string) string {
	return b.join(b.substitute(at, written))
}

func (b *builder) substitute(at fieldpath.Path, written string) jmespath.Template {
	t := symbolic.At(at, func() jmespath.Template { return b.Variables().Template(written) })
	if expr.IsBool(t.Fails, true) {
		symbolic.RefuseAt(at, "unsupported-variable", "%s has no value for a stored object", written)
	}
	// To read a field that is absent is an error in CEL too, so that needs no test.
	for _, term := range expr.Terms(operators.LogicalOr, simplify.Simplify(symbolic.Bounded(t.Fails))) {
		if !slices.ContainsFunc(t.Values, func(v symbolic.Value) bool { return isAbsent(term, v) }) {
			b.fails = expr.Or(b.fails, term)
		}
	}
	return t
}

// isAbsent reports whether a test is for the absence of a field on the plain way to a value.
func isAbsent(test expr.Expr, value symbolic.Value) bool {
	if !expr.IsCall(test, operators.LogicalNot) {
		return false
	}
	tested, read := expr.AsChain(expr.Children(test)[0]), expr.AsChain(value.Expr())
	return tested.Test && !read.Test && !read.IsOptional(len(read.Steps)) && simplify.LeadsThrough(read, tested)
}

func (b *builder) join(t jmespath.Template) string {
	var parts []string
	plain := t.Texts[0]
	for i, value := range t.Values {
		text := jmespath.InControllerText(value)
		if constant, ok := text.ConstantText(); ok {
			plain += constant + t.Texts[i+1]
			continue
		}
		// A dollar sign just before ${ would escape it.
		head := strings.TrimRight(plain, "$")
		source := simplify.Simplify(expr.Concat(expr.String(plain[len(head):]), text.Expr()), simplify.Not(t.Fails))
		parts, plain = append(parts, convert.EscapeMessage(head), convert.Computed(b.Print(source))), t.Texts[i+1]
	}
	return strings.Join(parts, "") + convert.EscapeMessage(plain)
}
