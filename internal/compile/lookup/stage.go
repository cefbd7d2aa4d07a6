package lookup

import (
	"cmp"
	"slices"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/index"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

type stage struct {
	*policy.Policy
	*diag.Collector
	views []*view.View
	// trees holds the expressions that the API server evaluates, but for the variables.
	trees []*expr.Expr
}

// Run makes a policy read other objects and the clock from an index, and returns the plan of that
// index. A policy that needs none stays as it is, and has the zero plan.
func Run(p *policy.Policy, views []*view.View, f *diag.Collector) (plan index.Plan) {
	s := &stage{Policy: p, Collector: f, views: views}
	for _, e := range p.Expressions() {
		if e.Rule != nil || e.Role == policy.RoleCondition {
			s.trees = append(s.trees, e.Tree)
		}
	}
	if s.reads(policy.NameNow) {
		p.Now, plan.Clock = s.clock()
	}
	if len(p.Rules) == 0 || !plan.Clock && !s.reads(policy.NameLookups) && !slices.ContainsFunc(p.Rules, isUnique) {
		return index.Plan{}
	}

	s.fillInTexts()
	lookups := s.referenceAsLookup()
	for _, l := range p.Lookups {
		lookups = append(lookups, s.resolve(l))
	}
	planner := newPlanner(lookups, p.Variables, p.Version)
	for _, r := range p.Rules {
		if isUnique(r) {
			r.CEL.Unique = expr.Not(s.taken(planner, r))
			s.trees = append(s.trees, &r.CEL.Unique)
		}
	}
	plan.Tables = planner.rewrite(s.trees, f)
	p.Variables = slices.Concat(planner.variables, slices.DeleteFunc(slices.Clone(p.Variables), func(v *policy.Variable) bool { return planner.needed[v.Name] }))
	p.Reference, p.Indexed = policy.Reference{Kind: policy.KindConfigMap, Namespace: v1alpha1.SystemNamespace, Name: plan.Name()}, true
	return plan
}

func isUnique(r *policy.Rule) bool { return r.Unique != "" }

func (s *stage) reads(name string) bool {
	return slices.ContainsFunc(s.trees, func(tree *expr.Expr) bool { return s.Reads(*tree, name) }) ||
		slices.ContainsFunc(s.Lookups, func(l *policy.Lookup) bool { return expr.Reads(expr.List(l.CEL.Namespace, l.CEL.ObjectName), name) })
}

// clock returns what `now` stands for, and whether that reads the index. The API server stamps a
// new object with its own time, but only after mutation, and not what is sent to a subresource.
// Offline, an object that is judged as new may be an old one.
func (s *stage) clock() (now expr.Expr, indexed bool) {
	stamped := expr.And(policy.OperationIs(s.Operations, admissionv1.Create), expr.Bool(!s.Offline && !slices.ContainsFunc(s.Rules, (*policy.Rule).Mutates)))
	if slices.ContainsFunc(s.views, func(v *view.View) bool { return v.Subresource != "" }) {
		stamped = expr.And(stamped, expr.Template(`request.?subResource.orValue("") == ""`))
	}
	now = expr.If(stamped, expr.Template("timestamp(object.metadata.creationTimestamp)"), index.Now(expr.Template("params.data")))
	return now, !expr.IsBool(stamped, true)
}

// referenceAsLookup makes room for the index, since a binding has only one parameter object.
// A ConfigMap that the bylaw reads by reference becomes one more lookup.
func (s *stage) referenceAsLookup() []*source {
	at := policy.SpecPath.Key("params")
	switch s.Reference.Kind {
	case "":
		return nil
	case policy.KindSecret:
		s.Errorf("invalid-lookup", at.Key("secret"), "a bylaw with an index cannot take a Secret as its parameters").Remedy =
			"put the rules that read lookups, unique or now in a bylaw of their own"
		return nil
	}
	target, _ := policy.KindTarget(policy.KindConfigMap, s.Catalog) // It is built in.
	l := &policy.Lookup{At: at.Key("configMap"), Target: target}
	l.Name, l.CEL.Namespace, l.CEL.ObjectName = "@params", expr.String(s.Reference.Namespace), expr.String(s.Reference.Name)
	values := expr.Template("_0[0].?data.orValue({})", expr.Select(expr.Ident(policy.NameLookups), l.Name))
	for _, e := range s.Expressions() {
		*e.Tree = expr.Substitute(*e.Tree, map[string]expr.Expr{policy.NameParams: values})
	}
	return []*source{s.resolve(l)}
}

func (s *stage) resolve(l *policy.Lookup) *source {
	named := func(part string) string {
		if part == policy.Wildcard {
			return ""
		}
		return part
	}
	t, namespaced := l.Target, true
	resolved := &source{name: l.Name, at: l.At, Source: index.Source{
		Group: t.Group, Version: named(t.Version), Kind: t.Kind, Resource: named(t.Resource), Selector: l.Labels, Optional: l.Optional,
	}}
	if known := t.Known(s.Catalog); len(known) > 0 {
		resolved.Version, resolved.t, namespaced = known[0].Version, s.Catalog.Type(known[0]), known[0].Namespaced
	}
	var constant bool
	if resolved.Name, constant = expr.AsString(expr.Bare(l.CEL.ObjectName)); !constant {
		resolved.objectName = l.CEL.ObjectName
	}
	switch namespace, constant := expr.AsString(l.CEL.Namespace); {
	case !namespaced || l.Scope == v1alpha1.ScopeCluster:
	case !constant:
		resolved.namespace = l.CEL.Namespace
	case namespace != "":
		resolved.Namespace = namespace
	default:
		resolved.namespace = requestNamespace
		s.checkHasNamespace(l)
	}
	resolved.mayHoldRequest = slices.Contains(s.Operations, admissionv1.Create) && slices.ContainsFunc(s.views, func(v *view.View) bool {
		return (v.Group == policy.Wildcard || v.Group == t.Group) && (v.Resource == policy.Wildcard || t.Resource == policy.Wildcard || v.Resource == t.Resource)
	})
	return resolved
}

// checkHasNamespace refuses a lookup in the namespace of requests that never have one.
func (s *stage) checkHasNamespace(l *policy.Lookup) {
	if len(s.views) > 0 && !slices.ContainsFunc(s.views, func(v *view.View) bool { return !expr.IsBool(v.HasNamespace(), false) }) {
		report := s.Errorf
		if s.Spec.Lint == v1alpha1.LintWarn {
			report = s.Warnf
		}
		report("invalid-lookup", l.At, "the lookup is in the request's namespace, and the matched kinds have none").Remedy =
			"write scope: Cluster, or name a namespace"
	}
}

// taken tests whether another object of the request's kind has self at the rule's field.
func (s *stage) taken(p *planner, r *policy.Rule) expr.Expr {
	test := expr.False
	for _, v := range s.views {
		// The values of a template are to be those of its Pods, so only the Pods are judged.
		if _, missed := v.Access(r.Path); missed != nil || v.Template != nil {
			continue
		}
		at := r.At.Key("unique")
		if v.Group == policy.Wildcard || v.Kind == "" && v.Resource == policy.Wildcard || !v.CarriesItsKind() {
			s.Errorf("invalid-rule", at, "unique needs a match that names its kinds, and %s is not one", v.Target)
			continue
		}
		l := &policy.Lookup{At: at, Target: v.Target}
		l.Target.Subresource, l.Name, l.Scope, l.CEL.Namespace, l.CEL.ObjectName = "", "unique", r.Unique, expr.String(""), expr.String("")
		holders, isKind := s.resolve(l), expr.True
		if len(s.views) > 1 {
			isKind = expr.Not(holders.isOtherKind())
		}
		for _, path := range pathsOf(v, r.Path) {
			test = expr.Or(test, expr.And(isKind, p.taken(holders, path, policy.Self)))
		}
	}
	return test
}

// pathsOf spells out the shorthand for all of a Pod's containers.
func pathsOf(v *view.View, path fieldpath.Path) (paths []fieldpath.Path) {
	if !v.SeesPod() || !path.HasPrefix(view.AllContainers) {
		return []fieldpath.Path{path}
	}
	for _, list := range v.ContainerLists() {
		paths = append(paths, slices.Concat(fieldpath.Of("spec", list), path[1:]))
	}
	return paths
}

// variable returns one that the author did not write.
func (l *source) variable(hint string, tree expr.Expr) *policy.Variable {
	name := l.name
	if !expr.IsField(name) {
		name = cmp.Or(l.Resource, "index")
	}
	return &policy.Variable{Name: name + "_" + hint, At: l.at, Expr: tree, Type: cel.DynType}
}
