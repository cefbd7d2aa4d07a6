package generate

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Step is an item of a GeneratingPolicy's generate: CEL that calls generator.Apply, or manifests as text.
type Step struct {
	Expression string `json:"expression"`
	Template   *struct {
		Value       string `json:"value"`
		Interpolate string `json:"interpolate"`
	} `json:"template"`
}

// Program translates the CEL of one GeneratingPolicy. It gives up by symbolic.Refuse or symbolic.Reject.
type Program struct {
	Settings
	Catalog *schema.Catalog
	Trees   *expr.Trees
	// Library and Rewrite turn what only Kyverno has into plain CEL.
	Library dialect.Library
	Rewrite func(expr.Expr) expr.Expr
	// OnNamespaces is true if each trigger is a Namespace.
	OnNamespaces bool

	at        fieldpath.Path
	variables map[string]expr.Expr
}

// Translate returns the match conditions and the entries. Variables are written out where they are read,
// since most hold the manifest itself.
func (p *Program) Translate(conditions []admissionv1.MatchCondition, variables []admissionv1.Variable, steps []Step) (match []v1alpha1.Condition, entries []v1alpha1.Generate) {
	p.variables = map[string]expr.Expr{}
	for i, v := range variables {
		p.at = policy.SpecPath.Key("variables").Index(i)
		p.variables[v.Name] = p.parse(v.Expression)
	}
	for i, condition := range conditions {
		p.at = policy.SpecPath.Key("matchConditions").Index(i)
		match = append(match, v1alpha1.Condition{Name: condition.Name, Expression: p.print(p.parse(condition.Expression))})
	}
	for i, step := range steps {
		if p.at = policy.SpecPath.Key("generate").Index(i); step.Template != nil {
			entries = append(entries, p.manifests(step.Template.Value, step.Template.Interpolate == "cel")...)
		} else {
			entries = append(entries, p.calls(p.parse(step.Expression), v1alpha1.Generate{}, expr.True)...)
		}
	}
	if len(entries) == 0 {
		symbolic.RejectAt(policy.SpecPath.Key("generate"), "missing-field", "the policy generates nothing")
	}
	p.Complete("generate", entries)
	return match, entries
}

func (p *Program) parse(text string) expr.Expr {
	tree, err := p.Trees.Parse(text)
	if err != nil {
		symbolic.RejectAt(p.at, "invalid-cel", "bad CEL: %v", err)
	}
	return symbolic.Bounded(expr.RewriteChains(expr.Reserve(p.Rewrite(tree), policy.NameVariables, "item"), policy.NameVariables, func(c expr.Chain) expr.Expr {
		if len(c.Steps) == 0 || p.variables[c.Steps[0].Key] == nil {
			symbolic.RejectAt(p.at, "invalid-cel", "%s is no variable that comes before this", expr.Print(c.Expr()))
		}
		return expr.Chain{Root: p.variables[c.Steps[0].Key], Steps: c.Steps[1:], Test: c.Test}.Expr()
	}))
}

func (p *Program) print(e expr.Expr) string {
	lowered, err := dialect.Lower(e, expr.NewestVersion, p.Library)
	if unsupported := new(dialect.Unsupported); errors.As(err, &unsupported) {
		symbolic.RefuseAt(p.at, unsupported.ID, "%s", unsupported.Message)
	}
	if expr.Reads(lowered, policy.NameOldObject) {
		p.refuse("the policy reads oldObject, and objects are generated from what is stored")
	}
	return p.Trees.Print(dialect.Loosen(lowered))
}

func (p *Program) refuse(why string) { symbolic.RefuseAt(p.at, "unsupported-generation", "%s", why) }

// isCall reports whether e calls a function of one of Kyverno's libraries, and returns the arguments.
func isCall(e expr.Expr, library, function string) ([]expr.Expr, bool) {
	if e.Kind() != ast.CallKind || !e.AsCall().IsMemberFunction() {
		return nil, false
	}
	return e.AsCall().Args(), expr.IsIdent(e.AsCall().Target(), library) && strings.EqualFold(e.AsCall().FunctionName(), function)
}

// calls returns an entry for each object that an expression hands to generator.Apply.
func (p *Program) calls(e expr.Expr, entry v1alpha1.Generate, when expr.Expr) (entries []v1alpha1.Generate) {
	e, operands := expr.Bare(e), expr.Children(expr.Bare(e))
	args, applies := isCall(e, "generator", "Apply")
	switch {
	case applies && len(args) == 2:
		return p.objects(args[1], args[0], entry, when)
	case e.Kind() == ast.LiteralKind:
		return nil
	case expr.IsCall(e, operators.Conditional):
		return slices.Concat(p.calls(operands[1], entry, expr.And(when, operands[0])), p.calls(operands[2], entry, expr.And(when, expr.Not(operands[0]))))
	case expr.IsCall(e, operators.LogicalAnd) && !expr.Reads(operands[0], "generator"):
		return p.calls(operands[1], entry, expr.And(when, operands[0]))
	case expr.IsCall(e, operators.LogicalAnd):
		return slices.Concat(p.calls(operands[0], entry, when), p.calls(operands[1], entry, when))
	case expr.IsCall(e, operators.LogicalOr) && !expr.Reads(operands[0], "generator"):
		return p.calls(operands[1], entry, expr.And(when, expr.Not(operands[0])))
	case expr.IsCall(e, operators.All) && len(operands) == 3 && entry.ForEach == "":
		entry.ForEach = p.print(expr.If(when, operands[0], expr.List()))
		return p.calls(expr.Substitute(operands[2], map[string]expr.Expr{expr.LoopVariables(e)[0]: expr.Ident("item")}), entry, expr.True)
	}
	p.refuse("the expression must call generator.Apply, under conditions or in one all() at most")
	return nil
}

func (p *Program) objects(list, namespace expr.Expr, entry v1alpha1.Generate, when expr.Expr) (entries []v1alpha1.Generate) {
	e, operands := expr.Bare(list), expr.Children(expr.Bare(list))
	if operand, access, ok := expr.AsAccess(e); ok && access.Key == "items" {
		e = expr.Bare(operand)
	}
	got, isGet := isCall(e, "resource", "Get")
	listed, isList := isCall(e, "resource", "List")
	var object map[string]any
	switch {
	case e.Kind() == ast.ListKind, expr.IsCall(e, operators.Add):
		for _, item := range operands {
			entries = append(entries, p.objects(item, namespace, entry, when)...)
		}
		return entries
	case expr.IsCall(e, operators.Conditional):
		return slices.Concat(p.objects(operands[1], namespace, entry, expr.And(when, operands[0])), p.objects(operands[2], namespace, entry, expr.And(when, expr.Not(operands[0]))))
	case expr.IsCall(e, operators.Map) && len(operands) == 3 && entry.ForEach == "":
		entry.ForEach = p.print(expr.If(when, operands[0], expr.List()))
		return p.objects(expr.Substitute(operands[2], map[string]expr.Expr{expr.LoopVariables(e)[0]: expr.Ident("item")}), namespace, entry, expr.True)
	case isGet && len(got) == 4:
		entry.Copy = p.source(got)
		entry.Copy.Name = p.constant(got[3])
	case isList && len(listed) >= 3:
		entry.Copy = p.source(listed)
		entry.Copy.Selector = p.selector(listed[3:])
	case e.Kind() == ast.MapKind:
		object = p.template(e).(map[string]any)
	default:
		p.refuse("each object must be written out as a map, or come from resource.Get or resource.List, so that its kind is known")
	}
	if !expr.IsBool(when, true) {
		entry.When = p.print(when)
	}
	place, _ := p.template(namespace).(string)
	return []v1alpha1.Generate{p.placed(entry, object, place)}
}

func (p *Program) placed(entry v1alpha1.Generate, object map[string]any, namespace string) v1alpha1.Generate {
	// Kyverno ignores the namespace for a kind that has none.
	if slices.ContainsFunc(p.Catalog.Kinds(), func(k schema.Kind) bool {
		return !k.Namespaced && k.Kind == object["kind"] && k.GroupVersion().String() == object["apiVersion"]
	}) {
		namespace = ""
	}
	p.Place(p.at, &entry, object, namespace, p.OnNamespaces)
	return entry
}

func (p *Program) constant(e expr.Expr) string {
	text, ok := expr.AsString(expr.Bare(e))
	if !ok {
		p.refuse("the source of a copy must be a constant, so that no trigger can choose it")
	}
	return text
}

func (p *Program) source(args []expr.Expr) *v1alpha1.Copy {
	apiVersion, resource := p.constant(args[0]), p.constant(args[1])
	i := slices.IndexFunc(p.Catalog.Kinds(), func(k schema.Kind) bool { return k.GroupVersion().String() == apiVersion && k.Resource == resource })
	if i < 0 {
		p.refuse("the kind of the resource " + resource + " is not known; give its CRD with --with")
	}
	return &v1alpha1.Copy{Kind: kindOf(apiVersion, p.Catalog.Kinds()[i].Kind), Namespace: p.constant(args[2])}
}

func (p *Program) selector(args []expr.Expr) *metav1.LabelSelector {
	selector := &metav1.LabelSelector{}
	for _, arg := range args {
		if expr.Bare(arg).Kind() != ast.MapKind {
			p.constant(arg)
			continue
		}
		for _, entry := range expr.Entries(expr.Bare(arg)) {
			metav1.AddLabelToSelector(selector, p.constant(entry.Key), p.constant(entry.Value))
		}
	}
	return selector
}

// template returns the manifest for a CEL value, with ${…} for the parts that are not written out.
func (p *Program) template(e expr.Expr) any {
	e = expr.Bare(e)
	switch text, isText := expr.AsString(e); {
	case isText:
		return convert.EscapeMessage(text)
	case e.Kind() == ast.MapKind:
		fields := map[string]any{}
		for _, entry := range expr.Entries(e) {
			key, isText := p.template(entry.Key).(string)
			if !isText {
				p.refuse("the keys of a manifest are strings")
			}
			fields[key] = p.template(entry.Value)
		}
		return fields
	case e.Kind() == ast.ListKind:
		items := []any{}
		for _, item := range expr.Children(e) {
			items = append(items, p.template(item))
		}
		return items
	case e.Kind() == ast.LiteralKind:
		value, _ := expr.AsLiteral(e)
		return value
	}
	return convert.Computed(needlessString.ReplaceAllString(p.print(e), "$1"))
}

// needlessString finds the conversion of what is a string already.
var needlessString = regexp.MustCompile(`^string\((object\.metadata\.(?:name|namespace|uid))\)$`)

// manifests returns an entry for each document of a template.
func (p *Program) manifests(text string, interpolate bool) (entries []v1alpha1.Generate) {
	objects, faults := manifest.Parse("the template", []byte(text))
	if len(faults) > 0 {
		symbolic.RejectAt(p.at, "invalid-value", "%s", faults[0])
	}
	for _, o := range objects {
		object := convert.MapStrings(nil, o.Object,
			func(_ fieldpath.Path, key string) string { return convert.EscapeMessage(key) },
			func(_ fieldpath.Path, text string) any { return p.interpolated(text, interpolate) }).(map[string]any)
		metadata, _ := object["metadata"].(map[string]any)
		namespace, _ := metadata["namespace"].(string)
		entries = append(entries, p.placed(v1alpha1.Generate{}, object, namespace))
	}
	return entries
}

// interpolated turns each (( CEL )) of a text into ${CEL}. One ends at the first )) before which the CEL is whole.
func (p *Program) interpolated(text string, interpolate bool) string {
	before, rest, found := strings.Cut(text, "((")
	if !interpolate || !found {
		return convert.EscapeMessage(text)
	}
	if plain, escaped := strings.CutSuffix(before, `\`); escaped {
		return convert.EscapeMessage(plain) + "((" + p.interpolated(rest, true)
	}
	for end := range rest {
		if !strings.HasPrefix(rest[end:], "))") {
			continue
		}
		if _, err := p.Trees.Parse(rest[:end]); err == nil {
			return escapeBeforeCEL(before) + convert.Computed(p.print(p.parse(rest[:end]))) + p.interpolated(rest[end+2:], true)
		}
	}
	symbolic.RejectAt(p.at, "invalid-cel", "the (( in %q holds no whole CEL expression", text)
	return ""
}

// escapeBeforeCEL is convert.EscapeMessage for a text that ${ follows, which a dollar sign at its end would escape.
func escapeBeforeCEL(text string) string {
	if plain := strings.TrimRight(text, "$"); plain != text {
		return convert.EscapeMessage(plain) + convert.Computed(strconv.Quote(text[len(plain):]))
	}
	return convert.EscapeMessage(text)
}
