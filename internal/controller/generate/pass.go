package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/controller/replicate"
	"github.com/bylaw-dev/bylaw/internal/eval/generate"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
)

// pass brings the objects of one key up to date.
type pass struct {
	*Controller
	key
	b      *bylaw
	view   view
	stores map[runtimeschema.GroupKind]*store
	// stored is the trigger, or nil if that is gone.
	stored *unstructured.Unstructured
	// made holds the objects that are the key's, less those that it has been found to want.
	made map[replica.Ref]*object
	// looked holds the objects that it has begun to await.
	looked   []replica.Ref
	outcomes []outcome
	errs     []error
}

func (c *Controller) reconcile(ctx context.Context, k key) error {
	p := c.newPass(k)
	if p == nil {
		return nil
	}
	if results, ready := p.wanted(); ready {
		for _, result := range results {
			p.keepEntry(ctx, result)
		}
		for _, o := range p.made {
			p.errs = append(p.errs, p.retire(ctx, o))
		}
	}
	p.finish()
	return errors.Join(p.errs...)
}

func (c *Controller) newPass(k key) *pass {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	b := c.bylaws[k.bylaw]
	if b == nil || !b.started {
		return nil
	}
	p := &pass{Controller: c, key: k, b: b, view: view{}, stores: maps.Clone(c.stores), made: map[replica.Ref]*object{}}
	for _, w := range b.watches {
		p.view[w] = c.watches[w]
	}
	for _, o := range c.madeBy(b, byKey, k.String()) {
		p.made[o.ref] = o
	}
	return p
}

// wanted evaluates the entries. It is not ready while the trigger's Namespace is unknown, or while that or the
// trigger is being deleted: workloads keep their protection for as long as they run.
func (p *pass) wanted() (results []generate.Result, ready bool) {
	if p.b.generator == nil {
		return nil, true
	}
	for _, kind := range p.b.generator.Triggers {
		stored, found := p.view[watchKey{Kind: kind}].Get(p.trigger.Namespace, p.trigger.Name)
		if !found || kind.GroupKind() != p.trigger.GroupKind() {
			continue
		}
		if home := generate.Home(p.trigger); home != "" {
			if namespace, found := p.view[watchKey{Kind: namespaceKind}].Get("", home); !found || namespace.GetDeletionTimestamp() != nil {
				return nil, false
			}
		}
		if p.stored = stored; stored.GetDeletionTimestamp() != nil {
			return nil, false
		}
		return p.b.generator.Wanted(kind, stored, p.view), true
	}
	return nil, true
}

func (p *pass) keepEntry(ctx context.Context, result generate.Result) {
	entry := result.Entry
	origin := replica.Origin{
		Bylaw: p.bylaw, Entry: entry.Name, Trigger: p.trigger, Prune: entry.Prune, Orphan: entry.Orphan, Via: p.via(),
		Synced: entry.Sync == nil || *entry.Sync,
	}
	note := func(s state, object replica.Ref, cause error) {
		p.outcomes = append(p.outcomes, outcome{entry: entry.Name, action: result.Action, state: s, object: object, cause: cause})
	}
	isNew := p.isNew(entry)
	switch {
	case entry.Kind.Resource == "":
		result.Objects, result.Err = nil, notServed(entry.Kind)
	case len(result.Objects) > 0 && slices.Contains(origin.Via, origin.ID()):
		result.Objects, result.Err = nil, fmt.Errorf("%w: %s", errLoop, strings.Join(append(origin.Via, origin.ID()), " → "))
	}
	if result.Err != nil && isNew {
		note(failed, replica.Ref{}, result.Err)
	}
	// Without the whole answer, nothing is known to be unwanted. A source that is gone is an answer.
	if result.Err != nil && (!entry.Prune || !errors.Is(result.Err, generate.ErrNoSource)) {
		maps.DeleteFunc(p.made, func(_ replica.Ref, o *object) bool { return o.origin.Entry == entry.Name })
	}
	for _, wanted := range result.Objects {
		ref := replica.RefOf(wanted)
		p.await(ref)
		existing, _ := p.stores[ref.GroupKind()].Get(ref.Namespace, ref.Name)
		if !isNew && (existing == nil || !mayTake(entry, origin, existing)) && !p.wasMade(entry.Name, ref) {
			continue
		}
		s, err := p.keep(ctx, result, origin, wanted, existing)
		if err != nil {
			p.errs = append(p.errs, err)
		}
		note(s, ref, err)
	}
}

// isNew reports whether the trigger is young enough for an entry.
func (p *pass) isNew(entry *admission.GenerateEntry) bool {
	written := p.stored.GetCreationTimestamp()
	switch entry.Triggers {
	case v1alpha1.TriggersWritten:
		written = *p.stored.GetManagedFields()[0].Time
	case v1alpha1.TriggersCreated:
	default:
		return true
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return written.After(p.b.record.Since[entry.Name].Time)
}

// mayTake reports whether an entry may write an object: its own, one that nothing calls for any more, or one that it adopts.
func mayTake(entry *admission.GenerateEntry, origin replica.Origin, existing *object) bool {
	if from := existing.origin; from != nil {
		return from.Released || from.Bylaw == origin.Bylaw && from.Trigger == origin.Trigger
	}
	return len(entry.Adopt) > 0 && labels.SelectorFromValidatedSet(entry.Adopt).Matches(labels.Set(existing.Labels))
}

// keep sees to one wanted object.
func (p *pass) keep(ctx context.Context, result generate.Result, origin replica.Origin, wanted *unstructured.Unstructured, existing *object) (state, error) {
	ref, entry := replica.RefOf(wanted), result.Entry
	if existing != nil {
		// A copy from a parent namespace is bylaw's own too. If it stood, a tenant could put one in the way.
		_, inherited := existing.Labels[hnc.LabelInheritedFrom]
		claimed := existing.origin != nil && slices.ContainsFunc(p.outcomes, func(o outcome) bool { return o.object == ref })
		if claimed || !inherited && !mayTake(entry, origin, existing) {
			return p.shared(origin, wanted, existing)
		}
	}
	delete(p.made, ref)
	switch {
	case existing == nil && !origin.Synced && p.wasMade(entry.Name, ref):
		return made, nil
	case result.Action != v1alpha1.Enforce && existing == nil:
		return missing, nil
	case result.Action != v1alpha1.Enforce:
		return made, p.release(ctx, existing)
	case existing != nil && existing.DeletionTimestamp != nil:
		return missing, nil
	}
	err := p.write(ctx, origin, entry, wanted, existing)
	switch {
	case err == nil:
		// An old trigger counts only as long as it is known to have had its object.
		if !origin.Synced || !p.isNew(entry) {
			p.mutex.Lock()
			p.b.record.noteMade(p.stored.GetUID(), entry.Name, ref)
			p.mutex.Unlock()
		}
		return made, nil
	case replicate.IsStale(err) && (existing != nil || !apierrors.IsNotFound(err)):
		return waiting, err
	}
	return failed, err
}

// shared judges an object that is not the key's to write. Several triggers may well call for one object.
func (p *pass) shared(origin replica.Origin, wanted *unstructured.Unstructured, existing *object) (state, error) {
	from := existing.origin
	if from == nil || from.ID() != origin.ID() {
		return conflict, nil
	}
	from.Mark(wanted)
	digest, err := digestOf(wanted)
	if err == nil && (!from.Synced || p.stores[existing.ref.GroupKind()].writer.IsCurrent(&existing.Summary, digest)) {
		return made, nil
	}
	return conflict, err
}

func (p *pass) wasMade(entry string, ref replica.Ref) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.b.record.wasMade(p.stored.GetUID(), entry, ref)
}

func (p *pass) write(ctx context.Context, origin replica.Origin, entry *admission.GenerateEntry, wanted *unstructured.Unstructured, existing *object) error {
	writer := p.stores[entry.Kind.GroupKind()].writer
	origin.Mark(wanted)
	if existing == nil {
		return writer.Write(ctx, wanted, nil)
	}
	if _, inherited := existing.Labels[hnc.LabelInheritedFrom]; origin.Synced || inherited {
		digest, err := digestOf(wanted)
		if err != nil || writer.IsCurrent(&existing.Summary, digest) {
			return err
		}
		return writer.Write(ctx, wanted, &existing.Summary)
	}
	if reflect.DeepEqual(existing.origin, &origin) {
		return nil
	}
	return p.mark(ctx, existing, origin, entry.Adopt)
}

// mark changes only the marks of an object. It drops the labels by which it was adopted, so that their owner leaves it alone.
func (p *pass) mark(ctx context.Context, existing *object, origin replica.Origin, adoptedBy map[string]string) error {
	_, err := p.stores[existing.ref.GroupKind()].writer.Edit(ctx, &existing.Summary, func(stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if existing.origin == nil {
			kept := stored.GetLabels()
			maps.DeleteFunc(kept, func(key, _ string) bool { return labels.Set(adoptedBy).Has(key) })
			stored.SetLabels(kept)
		}
		origin.Mark(stored)
		return stored, nil
	})
	return err
}

// release leaves a generated object in place, unguarded.
func (p *pass) release(ctx context.Context, o *object) error {
	if o.origin == nil || o.origin.Released {
		return nil
	}
	origin := *o.origin
	origin.Released, origin.Synced = true, false
	return p.mark(ctx, o, origin, nil)
}

// retire prunes or releases an object that the key no longer calls for.
func (p *pass) retire(ctx context.Context, o *object) error {
	prune := o.origin.Prune && !o.origin.Orphan
	if g := p.b.generator; g != nil {
		if i := slices.IndexFunc(g.Entries, func(e *admission.GenerateEntry) bool { return e.Name == o.origin.Entry }); i >= 0 {
			prune = g.Entries[i].Prune
		}
		prune = prune && (g.Selection.Action == v1alpha1.Enforce ||
			slices.ContainsFunc(g.Selection.ActionOverrides, func(o v1alpha1.ActionOverride) bool { return o.Action == v1alpha1.Enforce }))
	}
	p.mutex.Lock()
	wantedByOthers := p.awaited[o.ref].Clone().Delete(p.key).Len() > 0
	p.mutex.Unlock()
	switch {
	case o.DeletionTimestamp != nil:
		return nil
	case prune && !wantedByOthers:
		return p.stores[o.ref.GroupKind()].writer.Delete(ctx, &o.Summary)
	}
	return p.release(ctx, o)
}

// await has the key woken by any change to an object. It comes before the look at the store, so that no change falls between.
func (p *pass) await(ref replica.Ref) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.awaited[ref] == nil {
		p.awaited[ref] = sets.New[key]()
	}
	p.awaited[ref].Insert(p.key)
	p.looked = append(p.looked, ref)
}

// finish publishes the outcomes.
func (p *pass) finish() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	// The bylaw may have changed meanwhile. Its next pass then has the last word.
	b := cmp.Or(p.bylaws[p.bylaw], p.b)
	before := b.outcomes[p.trigger]
	for _, o := range before {
		p.looked = append(p.looked, o.object)
	}
	for _, ref := range p.looked {
		kept := slices.ContainsFunc(p.outcomes, func(o outcome) bool { return o.object == ref })
		if !kept && p.awaited[ref].Delete(p.key).Len() == 0 {
			delete(p.awaited, ref)
		}
	}
	if b.outcomes[p.trigger] = p.outcomes; len(p.outcomes) == 0 {
		delete(b.outcomes, p.trigger)
	}
	if !slices.ContainsFunc(p.outcomes, func(o outcome) bool { return o.state == waiting }) {
		p.b.pending.Delete(p.trigger)
	}
	p.noteLack(p.key, Lack{p.stored, findingsOf(b, p.outcomes)})
}

// via returns the entries that led to the trigger: those that generated it, or the workload that it belongs to.
func (p *pass) via() []string {
	origin := replica.OriginOf(p.stored)
	if owner := metav1.GetControllerOf(p.stored); origin == nil && owner != nil {
		kind, name := runtimeschema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), owner.Name
		origin = p.originOf(kind, name)
		// The owner's own owner is not watched, but its name shows in the owner's.
		if above, known := namedAfter[kind.String()]; origin == nil && known {
			origin = p.originOf(runtimeschema.ParseGroupKind(above), name[:max(0, strings.LastIndex(name, "-"))])
		}
	}
	if origin == nil {
		return nil
	}
	return append(slices.Clone(origin.Via), origin.ID())
}

// namedAfter maps a kind to the one that makes its objects, and names them after itself.
var namedAfter = map[string]string{"ReplicaSet.apps": "Deployment.apps", "Job.batch": "CronJob.batch"}

func (p *pass) originOf(kind runtimeschema.GroupKind, name string) *replica.Origin {
	if s := p.stores[kind]; s != nil {
		if o, found := s.Get(p.trigger.Namespace, name); found {
			return o.origin
		}
	}
	return nil
}
