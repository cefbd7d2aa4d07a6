package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/generate"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/parallel"
	bylawpolicy "github.com/bylaw-dev/bylaw/internal/policy"
)

// The verdicts in a Difference.
const (
	pass    = "pass"
	fail    = "fail"
	none    = "none"
	unknown = "unknown"
)

// judge gives the findings of some bylaws on an object, by the File of the policy that each came from.
type judge struct {
	*check.Checker
	sources map[string]string
	others  check.Others
}

func newJudge(ctx context.Context, cluster *live.Cluster, set *frontend.Set, now time.Time) (*judge, error) {
	j := &judge{sources: map[string]string{}, others: check.Others{Live: cluster.Lookup(ctx, set.Catalog)}}
	for i, b := range set.Bylaws {
		j.sources[b.Name] = b.Locate.At(nil).File
		set.Bylaws[i].Spec.Generate = nil
	}
	set.Bylaws = slices.DeleteFunc(set.Bylaws, func(b compile.Bylaw) bool { return !validates(b.Spec) })
	params, err := cluster.Params(ctx, set)
	set.Context = append(params, set.Context...)
	// The conversion has reported the bylaws' faults. A lookup that fails shows as a verdict that differs.
	j.Checker, _ = check.NewAmong(set, now, j.others)
	return j, err
}

func validates(spec v1alpha1.BylawSpec) bool {
	return len(spec.Rules) > 0 && !slices.ContainsFunc(spec.Rules, v1alpha1.Rule.Mutates)
}

func (j *judge) findings(object *unstructured.Unstructured) map[string][]eval.Finding {
	found := map[string][]eval.Finding{}
	for _, f := range j.Judge(check.Request{Object: object, Stored: true}).Findings {
		found[j.sources[f.Bylaw]] = append(found[j.sources[f.Bylaw]], f.Finding)
	}
	return found
}

// trial is the comparison for one policy.
type trial struct {
	*policy
	// named holds the rules that are compared one by one. All others count as one.
	named sets.Set[string]
	// lost holds the rules that have no validating counterpart.
	lost    sets.Set[string]
	targets []bylawpolicy.Target
	// unaudited holds globs for the namespaces that Gatekeeper's audit leaves out.
	unaudited []string

	// judges is true once its bylaws are known to apply to a live object. It matters only if there are no results.
	judges                         bool
	compared, flagged, differences int
}

// compare judges the live objects, and holds each verdict against the old engine's.
func compare(ctx context.Context, cluster *live.Cluster, in *installation, options Options, plan *Plan) error {
	if err := in.readEvidence(ctx, cluster); err != nil {
		return err
	}
	var trials []*trial
	set := frontend.Load(nil, in.context, options.Options)
	for _, p := range in.policies {
		if set.Bylaws = append(set.Bylaws, p.bylaws...); p.has(validates) {
			trials = append(trials, in.newTrial(p))
		} else if len(p.bylaws) > 0 {
			plan.Unchecked = append(plan.Unchecked, p.note("it changes or generates objects, for which there are no verdicts; try bylaw mutate or bylaw generate"))
		}
	}
	converted, err := newJudge(ctx, cluster, set, options.Now)
	if err != nil {
		return err
	}
	c := &comparison{plan: plan, trials: trials, converted: converted}
	c.unfiltered = sync.OnceValues(func() (*judge, error) { return in.unfiltered(ctx, cluster, options) })
	c.selecting = sync.OnceValue(func() *judge { return refusingAll(converted, options.Now) })
	kinds, err := cluster.StoredKinds(in.catalog)
	for _, kind := range kinds {
		reported := slices.ContainsFunc(trials, func(t *trial) bool { return t.reportsOn(kind) })
		if !reported && !converted.Matches(kind) {
			continue
		}
		if _, err := live.EachPage(ctx, cluster.Resource(kind, ""), "", func(page []unstructured.Unstructured) error { return c.page(kind, page) }); err != nil {
			plan.Diagnostics = append(plan.Diagnostics, diag.Diagnostic{ID: "unreadable", Severity: diag.Error, Message: fmt.Sprintf("cannot compare %s: %v", kind.Resource, err)})
		}
	}
	for _, t := range trials {
		t.conclude(plan)
	}
	return err
}

// unfiltered returns the policies without their engine's settings, as its background scans may apply them.
func (in *installation) unfiltered(ctx context.Context, cluster *live.Cluster, options Options) (*judge, error) {
	isSetting := func(o *manifest.Object) bool {
		return o.GetKind() == "Config" || o.GetKind() == "ValidatingWebhookConfiguration"
	}
	options.AsWritten, options.Options.Now = true, options.Now
	set := frontend.Load(slices.DeleteFunc(in.objects(), isSetting), slices.DeleteFunc(slices.Clone(in.context), isSetting), options.Options)
	return newJudge(ctx, cluster, set, options.Now)
}

func (in *installation) newTrial(p *policy) *trial {
	t := &trial{policy: p, named: sets.New[string](), lost: sets.New[string]()}
	rules := sets.New[string]()
	for _, b := range p.bylaws {
		if !validates(b.Spec) {
			t.lost.Insert(convert.RuleNames(b.Spec)...)
			continue
		}
		rules.Insert(convert.RuleNames(b.Spec)...)
		for _, s := range append(slices.Clip(b.Spec.Match.AnyOf), b.Spec.Match.Selector) {
			targets, _ := bylawpolicy.Targets(s, in.catalog) // The bylaw has compiled.
			t.targets = append(t.targets, targets...)
		}
	}
	for _, o := range p.outcomes {
		if o.Rule != "" && o.Status != convert.Exact && o.Status != convert.Differs {
			t.lost.Insert(o.Rule)
		}
	}
	for _, results := range p.results {
		for _, r := range results {
			if rules.Has(r.rule) {
				t.named.Insert(r.rule)
			}
		}
	}
	if p.isConstraint() {
		t.unaudited = in.unaudited()
	}
	return t
}

func (in *installation) unaudited() (namespaces []string) {
	for _, p := range in.policies {
		for _, fields := range manifest.MapsAt(p.Object.Object, "spec", "match") {
			processes, _, _ := unstructured.NestedStringSlice(fields, "processes")
			excluded, _, _ := unstructured.NestedStringSlice(fields, "excludedNamespaces")
			if p.GetKind() == "Config" && (slices.Contains(processes, "audit") || slices.Contains(processes, "*")) {
				namespaces = append(namespaces, excluded...)
			}
		}
	}
	return namespaces
}

func (t *trial) reportsOn(kind schema.Kind) bool {
	for object := range t.results {
		if object.GroupKind() == kind.GroupKind() {
			return true
		}
	}
	return false
}

func (t *trial) covers(kind schema.Kind) bool {
	own := bylawpolicy.Target{Group: kind.Group, Version: kind.Version, Resource: kind.Resource, Kind: kind.Kind}
	return slices.ContainsFunc(t.targets, func(target bylawpolicy.Target) bool { return target.Covers(own) })
}

type comparison struct {
	plan       *Plan
	trials     []*trial
	converted  *judge
	unfiltered func() (*judge, error)
	// selecting finds fault with whatever the converted bylaws apply to.
	selecting func() *judge
}

func (c *comparison) page(kind schema.Kind, page []unstructured.Unstructured) error {
	all := parallel.Map(page, func(object unstructured.Unstructured) map[string][]eval.Finding { return c.converted.findings(&object) })
	for i := range page {
		for _, t := range c.trials {
			if err := c.object(t, kind, &page[i], all[i][t.File]); err != nil {
				return err
			}
		}
	}
	return nil
}

// object compares the verdicts of one policy on one object.
func (c *comparison) object(t *trial, kind schema.Kind, object *unstructured.Unstructured, findings []eval.Finding) error {
	ref, written := replica.RefOf(object), lastWrite(object)
	if t.latest.IsZero() {
		t.judges = t.judges || len(c.selecting().findings(object)[t.File]) > 0
		return nil
	}
	if home := generate.Home(ref); home != "" && expr.MatchesGlob(home, t.unaudited...) {
		return nil
	}
	old, fresh := t.verdicts(ref, object, t.covers(kind)), t.byRule(findings)
	if len(fresh) > 0 && !written.After(t.latest) {
		t.flagged++
	}
	for _, rule := range sets.List(sets.KeySet(old).Insert(slices.Collect(maps.Keys(fresh))...)) {
		said, reported := old[rule]
		if !reported && t.partial {
			continue
		}
		d := Difference{Policy: t.key(), Rule: rule, Object: ref.String(), Old: none, New: verdictOf(fresh[rule]), Message: cmp.Or(fresh[rule].Message, said.message)}
		if reported {
			d.Old = map[bool]string{true: fail, false: pass}[said.fails]
		}
		agree, err := c.agree(t, d, object)
		switch at := cmp.Or(said.at, t.latest); {
		case err != nil:
			return err
		case agree:
			t.compared++
		case written.After(at) || t.written.After(at):
			c.plan.Stale = append(c.plan.Stale, d)
		default:
			c.plan.Differences, t.differences = append(c.plan.Differences, d), t.differences+1
		}
	}
	return nil
}

// refusingAll returns a judge whose bylaws find fault with every object that they apply to.
func refusingAll(j *judge, now time.Time) *judge {
	set := *j.Set()
	set.Bylaws = slices.Clone(set.Bylaws)
	for i := range set.Bylaws {
		spec := &set.Bylaws[i].Spec
		spec.Rules, spec.Exceptions = []v1alpha1.Rule{{Name: "applies", Require: "object == null"}}, nil
	}
	checker, _ := check.NewAmong(&set, now, j.others) // A bylaw that no longer compiles applies to nothing.
	return &judge{checker, j.sources, j.others}
}

// agree also accepts a violation that the old engine reports from where its settings keep it from enforcing anything.
func (c *comparison) agree(t *trial, d Difference, object *unstructured.Unstructured) (bool, error) {
	if d.Old != fail || d.New != pass {
		return d.Old == d.New, nil
	}
	unfiltered, err := c.unfiltered()
	if err != nil {
		return false, err
	}
	return verdictOf(t.byRule(unfiltered.findings(object)[t.File])[d.Rule]) == fail, nil
}

func verdictOf(f eval.Finding) string {
	switch f.Result {
	case "":
		return pass
	case eval.Undecided:
		return unknown
	}
	return fail
}

func (t *trial) ruleOf(name string) string {
	if t.named.Has(name) {
		return name
	}
	return ""
}

func (t *trial) byRule(findings []eval.Finding) map[string]eval.Finding {
	found := map[string]eval.Finding{}
	for _, f := range slices.Backward(findings) {
		found[t.ruleOf(f.Rule)] = f
	}
	return found
}

// verdicts returns the old engine's by rule. Gatekeeper lists only violations, so it has passed every other object of its kinds.
func (t *trial) verdicts(ref replica.Ref, object *unstructured.Unstructured, covered bool) map[string]result {
	found := map[string]result{}
	if t.isConstraint() && covered && !t.partial {
		found[""] = result{at: t.latest}
	}
	for _, r := range t.results[ref] {
		if rule := t.ruleOf(r.rule); (r.uid == "" || r.uid == object.GetUID()) && (t.named.Has(r.rule) || !t.lost.Has(r.rule)) && !found[rule].fails {
			found[rule] = r
		}
	}
	return found
}

// conclude says what the comparison as a whole shows of a policy.
func (t *trial) conclude(plan *Plan) {
	plan.Compared += t.compared
	background, set, _ := unstructured.NestedBool(t.Object.Object, "spec", "background")
	if !set {
		background, set, _ = unstructured.NestedBool(t.Object.Object, "spec", "evaluation", "background", "enabled")
	}
	if t.partial && int64(t.flagged) > t.total {
		t.differences++
		plan.Differences = append(plan.Differences, Difference{
			Policy: t.key(), Object: "objects that the status does not list", Old: pass, New: fail,
			Message: fmt.Sprintf("Gatekeeper counts %d violations, and bylaw finds them in %d objects", t.total, t.flagged),
		})
	}
	switch {
	case t.differences > 0:
		t.keep("its verdicts differ")
	case t.latest.IsZero() && t.isConstraint():
		plan.Unreported = append(plan.Unreported, t.note("its status shows no audit"))
	case t.latest.IsZero() && set && !background:
		plan.Unchecked = append(plan.Unchecked, t.note("Kyverno does not scan for it in the background, so it has no reports"))
	case t.latest.IsZero() && t.judges:
		plan.Unreported = append(plan.Unreported, t.note("no report has a result for it"))
	case t.compared == 0 && t.written.After(t.latest) && !t.latest.IsZero():
		plan.Unreported = append(plan.Unreported, t.note("all its results are older than the policy"))
	case t.compared == 0:
		plan.Unchecked = append(plan.Unchecked, t.note("no object in the cluster has a verdict under it"))
	case t.partial:
		plan.Unchecked = append(plan.Unchecked, t.note("its status lists only some violations, so only those were compared; raise --constraint-violations-limit"))
	}
}
