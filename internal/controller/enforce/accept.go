package enforce

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/api"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/compile/mutating"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/rollout"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// intent is what the API server should hold, and why.
type intent struct {
	options compile.Options
	goal    *rollout.Goal
	// candidates holds each bylaw as it was last compiled, and waiting those that have changed since.
	candidates []*candidate
	waiting    map[id]*candidate
	// unread names the parts whose supplier failed.
	unread []string
	// until is when to decide again although no input has changed. The zero time is never.
	until time.Time
}

func (i *intent) due(now time.Time) bool { return !i.until.IsZero() && !now.Before(i.until) }

// decide reads the inputs, and works out what the API server should hold.
func (r *Reconciler) decide(ctx context.Context) error {
	options, err := r.compileOptions(ctx)
	if err != nil {
		return err
	}
	if err := r.records.load(ctx); err != nil {
		return err
	}
	r.records.remember(r.schedule.collect())
	declared, err := r.readDeclared(ctx)
	if err != nil {
		return err
	}
	if err := r.grants.add(ctx, r.cache, declared, options); err != nil {
		return err
	}
	places, err := r.readPlaces(ctx, declared)
	if err != nil {
		return err
	}
	r.Caps.apply(declared, places, r.records.lastGood)
	options.InTree, options.Subnamespaces = r.inTree(places), r.GuardedTrees
	guards, err := r.compileGuards(ctx, options.Catalog)
	if err != nil {
		return err
	}

	next := intent{options: options, goal: rollout.NewGoal(), waiting: map[id]*candidate{}}
	inForce := []InForce{r.accept(ctx, &next, v1alpha1.PartBylaws, declared, places)}
	for _, supplier := range r.suppliers {
		supplied, err := r.readSupplied(ctx, supplier, inForce[0])
		if err != nil {
			log.FromContext(ctx).V(1).Info("keeping bylaws as they were", "part", supplier.Part, "reason", err.Error())
			supplied, next.until = r.records.candidates(supplier.Part), follow.Earliest(next.until, options.Now.Add(time.Second))
			next.unread = append(next.unread, supplier.Part)
		}
		inForce = append(inForce, r.accept(ctx, &next, supplier.Part, supplied, places))
	}
	next.goal.Add(guards)
	if options.Catalog != r.intent.options.Catalog || !slices.Equal(next.candidates, r.intent.candidates) {
		r.publish(inForce)
	}
	r.intent, r.guards = next, guards
	r.records.keep(next.candidates)
	return nil
}

// compileGuards compiles the guards once for each catalog. Should a cluster's CRDs upset them, it
// falls back on the guards as they are installed, so that bylaws go on being reconciled.
func (r *Reconciler) compileGuards(ctx context.Context, catalog *schema.Catalog) ([]rollout.Unit, error) {
	if catalog == r.intent.options.Catalog {
		return r.guards, nil
	}
	policies, err := r.Guards(catalog).Compile(catalog, nil)
	if err != nil {
		log.FromContext(ctx).Error(err, "compiling the guards without the cluster's CRDs")
		catalog = schema.BuiltIn().WithCRDs(api.CRDs()...)
		policies, err = r.Guards(catalog).Compile(catalog, nil)
	}
	guards := admission.Set{Policies: policies}
	if r.rollout.Mutates() {
		guards.Mutating = append(guards.Mutating, mutating.Keeper(policy.KindConfigMap, r.intent.options.Version))
	}
	return rollout.Units(guards.Objects(), v1alpha1.PartGuards), err
}

func (r *Reconciler) compileOptions(ctx context.Context) (compile.Options, error) {
	info, err := r.versions.ServerVersion()
	if err != nil {
		return compile.Options{}, fmt.Errorf("read the cluster's version: %w", err)
	}
	version, err := expr.ParseVersion(info.GitVersion)
	if err != nil {
		return compile.Options{}, err
	}
	if err := r.kinds.refresh(ctx, r.cache); err != nil {
		return compile.Options{}, err
	}
	// During an upgrade the servers differ, and following each answer would rewrite policies to and fro.
	return compile.Options{Catalog: r.kinds.catalog, Version: max(version, r.intent.options.Version), Now: time.Now(), NoMutation: !r.rollout.Mutates()}, nil
}

// readSupplied outlasts a supplier that panics, since what it supplies may come from a tenant.
func (r *Reconciler) readSupplied(ctx context.Context, supplier Supplier, declared InForce) (_ []*candidate, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
			log.FromContext(ctx).Error(err, "a supplier of bylaws panicked", "part", supplier.Part)
		}
	}()
	bylaws, err := supplier.Bylaws(ctx, declared)
	if err != nil {
		return nil, err
	}
	candidates := make([]*candidate, len(bylaws))
	for i, b := range bylaws {
		candidates[i] = newCandidate(supplier.Part, b)
	}
	return candidates, readParams(ctx, r.params, candidates)
}

// accept has the candidates of one part compiled, and takes the latest result of each owner into the intent.
func (r *Reconciler) accept(ctx context.Context, next *intent, part string, candidates []*candidate, places map[string]place) InForce {
	jobs := map[string]*job{}
	for _, c := range candidates {
		if jobs[c.Namespace] == nil {
			jobs[c.Namespace] = &job{owner: owner{part, c.Namespace}, tree: cmp.Or(places[c.Namespace].Root, c.Namespace), options: next.options}
		}
		c.lastGood = r.records.lastGoodOrOwn(c)
		jobs[c.Namespace].candidates = append(jobs[c.Namespace].candidates, c)
	}
	var ordered []*job
	for _, namespace := range slices.Sorted(maps.Keys(jobs)) {
		ordered = append(ordered, jobs[namespace].seal())
	}
	next.until = follow.Earliest(next.until, r.schedule.submit(ctx, part, ordered, r.intent.goal == nil))

	first := len(next.candidates)
	for _, j := range ordered {
		next.take(j, r.schedule.latest(j.owner))
	}
	return gather(part, next.candidates[first:], next.options)
}

// take adds an owner's latest result. A bylaw that is not in it keeps whatever the cluster holds for it.
func (i *intent) take(wanted *job, latest *result) {
	compiled := map[id]*candidate{}
	for _, c := range latest.candidates {
		compiled[c.id()] = c
		i.candidates = append(i.candidates, c)
		if c.inForce != nil {
			i.goal.Editions[c.id()] = c.edition
		}
		if c.stuck {
			i.goal.Held.Insert(c.id())
		}
	}
	i.goal.Add(latest.units)
	i.goal.Trees[wanted.namespace] = wanted.tree
	for _, c := range wanted.candidates {
		before := compiled[c.id()]
		if before == nil || before.signature != c.signature {
			i.waiting[c.id()] = c
		}
		if before == nil {
			i.candidates = append(i.candidates, &candidate{version: c.version, kind: c.kind, inForce: c.lastGood})
			i.goal.Held.Insert(c.id())
		}
	}
}
