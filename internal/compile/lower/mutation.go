package lower

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/cel-go/common/operators"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/compile/pool"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Mutation is what one rule changes in one view, where it applies.
type Mutation struct {
	// Operations is empty where there is a Raw patch.
	Operations []patch.Operation
	Raw        *patch.Raw
	// Once is the part of the match to test before any rule of the bylaw. Unless it is true, the bylaw needs a policy of its own.
	Once expr.Expr
	// Reads holds the fields that decide the change, beyond those that it writes.
	Reads []fieldpath.Path
	// Repeatable is true if a second pass, where the rule still applies, would find nothing to do.
	Repeatable bool
}

// mutationUnits returns the units of a rule that changes objects. Under Warn and Audit it is a
// validation, which holds where nothing would change.
func (b *ObjectBuilder) mutationUnits(r *policy.Rule) (units []*Unit) {
	m := b.mutation(r)
	if len(m.Operations) == 0 && m.Raw == nil || len(b.view.ChangeOperations()) == 0 {
		return nil
	}
	mayChange := b.view.MayChange()
	if slices.Contains(b.view.ChangeOperations(), admissionv1.Update) {
		mayChange = expr.And(mayChange, expr.Not(expr.Variable(b.pool.Put(onlyRemovesFinalizers()))))
	}
	if len(expr.Children(mayChange)) > 0 {
		mayChange = expr.Variable(b.pool.Add("mayChange", mayChange))
	}
	for _, action := range policy.Actions {
		judges := expr.And(b.Takes(action), b.Judges(r))
		if action == v1alpha1.Enforce && b.Preview {
			action = v1alpha1.Audit
		} else if action == v1alpha1.Enforce {
			judges, m.Once = b.splitMatch(judges)
		}
		if expr.IsBool(judges, false) {
			continue
		}
		u := b.unit(r, action, expr.And(mayChange, b.Share(b.Hint(r.Name, "when"), judges)), b.wouldChange(r, m))
		u.Operations = b.view.ChangeOperations()
		if action == v1alpha1.Enforce {
			m.Reads = append(m.Reads, b.reads(b.view.Project(judges))...)
			whole := pool.NewVariable("", expr.List(m.whole(), m.Once))
			u.Mutation, u.ID = m, digest.OfValues(u.ID, whole.ID, u.Operations)
			maps.Copy(u.Variables, b.pool.Closure(whole.Needs))
		}
		units = append(units, u)
	}
	return units
}

// splitMatch takes out of a rule's test the parts of the match that the bylaw's own changes may make
// false. Those must be decided once, before its first rule, or the later rules would be skipped.
func (b *ObjectBuilder) splitMatch(judges expr.Expr) (rest, once expr.Expr) {
	rules := slices.DeleteFunc(slices.Clone(b.Rules), func(r *policy.Rule) bool { return !r.Mutates() })
	match, isShared := expr.AsVariable(b.Governs())
	if len(rules) < 2 || !isShared {
		return judges, expr.True
	}
	changes := &Mutation{}
	for _, r := range rules[:len(rules)-1] {
		m := b.mutation(r)
		changes.Operations, changes.Raw = append(changes.Operations, m.Operations...), cmp.Or(changes.Raw, m.Raw)
	}
	steady, once := expr.True, expr.True
	for _, term := range expr.Terms(operators.LogicalAnd, b.pool[match.Key].Tree) {
		reads := slices.DeleteFunc(b.reads(term), func(path fieldpath.Path) bool { return path.HasPrefix(fieldpath.Of("kind")) })
		// A match condition has no namespaceObject.
		if whole := b.inlined(term); (overlaps(reads, changes.Operations) || changes.Raw != nil && len(reads) > 0) && !expr.Reads(whole, policy.NameNamespace) {
			once = expr.And(once, whole)
		} else {
			steady = expr.And(steady, term)
		}
	}
	if expr.IsBool(once, true) {
		return judges, once
	}
	steady = expr.Variable(b.pool.Add(b.Hint("applies"), steady))
	return expr.RewriteChains(judges, policy.NameVariables, func(c expr.Chain) expr.Expr {
		if c.Steps[0].Key == match.Key {
			return steady
		}
		return c.Expr()
	}), once
}

// inlined writes out the variables of an expression.
func (b *ObjectBuilder) inlined(e expr.Expr) expr.Expr {
	return expr.RewriteChains(e, policy.NameVariables, func(c expr.Chain) expr.Expr {
		c.Root, c.Steps = b.inlined(b.pool[c.Steps[0].Key].Tree), c.Steps[1:]
		return c.Expr()
	})
}

func (m *Mutation) whole() expr.Expr {
	if m.Raw != nil {
		return m.Raw.Write()
	}
	return patch.Write(m.Operations)
}

func (b *ObjectBuilder) mutation(r *policy.Rule) *Mutation {
	bind := func(e expr.Expr) expr.Expr { return b.view.Project(b.Bind(e)) }
	if r.Patch != nil {
		return &Mutation{Raw: &patch.Raw{Operations: bind(r.Patch), Root: b.view.Root(nil), Applies: expr.True}, Reads: []fieldpath.Path{nil}}
	}
	m := &Mutation{Repeatable: true}
	var unsettling []fieldpath.Path
	for _, c := range r.Changes {
		c = c.Map(bind)
		for _, o := range b.view.Plan(c) {
			if b.view.Lacks(o) == nil && len(o.Path()) > len(b.view.Template) {
				m.Operations = append(m.Operations, b.withDependents(o.When(b.touches(o.Path())))...)
			}
		}
		reads := b.readsOf(c)
		m.Reads = append(m.Reads, reads...)
		// What is gone stays gone, so to read it is harmless.
		if c.Verb != patch.Remove || len(r.Changes) > 1 {
			unsettling = append(unsettling, reads...)
		}
	}
	m.Repeatable = !overlaps(unsettling, m.Operations) && !slices.ContainsFunc(r.Changes, removesByIndex)
	return m
}

func removesByIndex(c patch.Change) bool {
	return c.Verb == patch.Remove && (c.Path[len(c.Path)-1].Kind == fieldpath.Index ||
		slices.ContainsFunc(c.Names, func(name string) bool { return expr.Reads(c.When, name+patch.IndexSuffix) }))
}

func overlaps(reads []fieldpath.Path, operations []patch.Operation) bool {
	return slices.ContainsFunc(operations, func(o patch.Operation) bool {
		return slices.ContainsFunc(reads, func(read fieldpath.Path) bool { return patch.Overlap(read, o.Extent()) })
	})
}

// Affects reports whether a mutation may write what another reads or writes, so that their order matters.
func (m *Mutation) Affects(other *Mutation) bool {
	return m.Raw != nil || other.Raw != nil || overlaps(other.Reads, m.Operations) || slices.ContainsFunc(m.Operations, func(o patch.Operation) bool {
		return slices.ContainsFunc(other.Operations, func(theirs patch.Operation) bool { return !o.Commutes(theirs) })
	})
}

// touches tests whether a request is one in which to write a path. An update that leaves the spec, or
// the pod template, as it was does not have it changed, so that editing a label starts no rollout.
func (b *ObjectBuilder) touches(path fieldpath.Path) expr.Expr {
	part := path[:max(1, len(b.view.Template))]
	if b.Spec.Existing == v1alpha1.ExistingDeny || !slices.Contains(b.view.ChangeOperations(), admissionv1.Update) ||
		part[0].Kind != fieldpath.Key || part[0].Key == "metadata" {
		return expr.True
	}
	var keys []string
	for _, step := range part {
		keys = append(keys, step.Key)
	}
	differs := expr.Not(expr.Equal(expr.Optional(policy.Object, keys...), expr.Optional(policy.OldObject, keys...)))
	return expr.Variable(b.pool.Add("touched", expr.Or(expr.Not(b.isUpdate()), differs)))
}

var priorityClassName = policy.SpecPath.Key("priorityClassName")

// withDependents also removes what the API server has already derived from a Pod's priority class.
// It derives them again afterwards, and refuses a Pod in which they do not fit the new class.
func (b *ObjectBuilder) withDependents(o patch.Operation) []patch.Operation {
	if !b.view.IsPod() || !slices.Equal(o.Path(), priorityClassName) {
		return []patch.Operation{o}
	}
	return []patch.Operation{o, o.Removing("priority"), o.Removing("preemptionPolicy")}
}

func (b *ObjectBuilder) readsOf(c patch.Change) []fieldpath.Path {
	trees := []expr.Expr{c.When, c.Value}
	for _, l := range c.Loops {
		trees = append(trees, l.In)
	}
	paths := b.reads(expr.List(trees...))
	for _, c := range b.view.Spell(c) {
		for _, path := range c.Reads() {
			paths = append(paths, slices.Concat(b.view.Template, path))
		}
	}
	return paths
}

// reads returns the fields of the object that an expression reads, itself or through a variable.
func (b *ObjectBuilder) reads(e expr.Expr) (paths []fieldpath.Path) {
	trees := []expr.Expr{e}
	for _, v := range b.pool.ReadBy(e) {
		trees = append(trees, v.Tree)
	}
	for _, chain := range expr.Chains(expr.List(trees...), policy.NameObject) {
		paths = append(paths, fieldpath.Of(chain.Keys()...))
	}
	return paths
}

// wouldChange returns the body that lists the fields which a mutation changes.
func (b *ObjectBuilder) wouldChange(r *policy.Rule, m *Mutation) body {
	var holds, lines []expr.Expr
	var clauses []admission.Clause
	list := func(each func(func(expr.Expr) expr.Expr) expr.Expr, changes expr.Expr, otherwise string) {
		message := b.view.Project(b.Bind(r.Says(expr.String(otherwise))))
		listed := func(as listing) expr.Expr {
			return as.merge(each(func(path expr.Expr) expr.Expr { return as.one(path, message) }))
		}
		holds, lines = append(holds, expr.Not(changes)), append(lines, listed(asLines(b.Title(r), b.Help(r))))
		clauses = append(clauses, admission.Clause{Holds: expr.False, Violations: listed(asData)})
	}
	for _, o := range m.Operations {
		list(o.Each, o.Changes(), o.Describe())
	}
	if m.Raw != nil {
		list(m.Raw.Each, expr.Template("size(_0) > 0", m.Raw.Each(func(path expr.Expr) expr.Expr { return path })), "would be patched")
	}
	return body{expr.And(holds...), expr.And(holds...), expr.Concat(lines...), clauses}
}

// withoutWildSubresources keeps a change to the objects themselves, unless a subresource is named.
func withoutWildSubresources(t policy.Target) policy.Target {
	if t.Subresource == policy.Wildcard {
		t.Subresource = ""
	}
	return t
}
