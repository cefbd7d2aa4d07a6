package lookup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/index"
)

const (
	// heartbeat is how often a status says that its index is still current.
	heartbeat = time.Minute
	// reportsInterval spaces the changes that reports hear of, since each has them judge objects again.
	// They hear of duplicates at once.
	reportsInterval = 30 * time.Second
	// pause spaces the passes under churn.
	pause = 200 * time.Millisecond
)

// state is how an index stands.
type state struct {
	// snapshot is nil until the index has been written.
	snapshot *index.Snapshot
	problem  *index.Problem
	current  bool
}

func (k *Keeper) stateOf(plan index.Plan) (s state) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	x := k.kept[plan.Name()]
	if x == nil {
		return s
	}
	s.snapshot, s.current = x.last, x.last != nil && x.failure == nil
	for _, source := range plan.Sources() {
		if f := k.feeds[source]; f != nil && f.failure != nil {
			s.current, s.problem = false, &index.Problem{Reason: reasonStale, Message: fmt.Sprintf("the index stands still, since %s cannot be watched: %v", source, f.failure)}
		}
	}
	switch {
	case x.failure != nil:
		s.problem = &index.Problem{Reason: reasonWriteFailed, Message: fmt.Sprintf("the ConfigMap %s cannot be written: %v", x.key, x.failure)}
	case x.last != nil && len(x.last.Problems) > 0:
		s.problem = new(x.last.Problems[0])
		s.problem.Message += "; requests that need them follow onError"
	}
	return s
}

// reporter tells how the indexes stand. Only one goroutine uses it.
type reporter struct {
	*Keeper
	// observed holds when each index was last known to be current, and patched when each bylaw's status was written.
	observed, patched map[string]time.Time
	// told holds the snapshots that reports have last heard of, at toldAt.
	told   map[string]*index.Snapshot
	toldAt time.Time
	// announced holds, for each bylaw, the duplicates that have had their event.
	announced map[string]sets.Set[duplicate]
}

func newReporter(k *Keeper) *reporter { return &reporter{Keeper: k} }

func (r *reporter) report(ctx context.Context) error {
	parts := r.enforcer.InForce()
	if parts == nil {
		return nil
	}
	inForce, states, findings := parts[0], map[string]state{}, map[string]enforce.Finding{}
	observed := map[string]time.Time{}
	for key, plan := range inForce.Indexes {
		s := r.stateOf(plan)
		if states[key], observed[plan.Name()] = s, r.observed[plan.Name()]; s.current {
			observed[plan.Name()] = time.Now()
		}
		if _, exists := r.stored.Get(v1alpha1.SystemNamespace, plan.Name()); s.snapshot != nil || s.problem != nil {
			findings[key] = s.finding(plan, s.snapshot != nil || exists)
		}
	}
	r.observed = observed
	r.contribution.Set(findings)
	err := errors.Join(r.announce(ctx, inForce, states), r.writeStatuses(ctx, inForce, states))
	r.tellReports(states)
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return err
}

func (s state) finding(plan index.Plan, exists bool) enforce.Finding {
	f := enforce.Finding{Ready: true, Reason: "Current", Message: "the index is whole and current"}
	if s.problem != nil {
		f.Ready, f.Reason, f.Message = false, s.problem.Reason, s.problem.Message
	}
	f.Index, f.Unwritten = plan.Name(), !exists
	return f
}

func (r *reporter) writeStatuses(ctx context.Context, inForce enforce.InForce, states map[string]state) error {
	var bylaws unstructured.UnstructuredList
	bylaws.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ClusterBylawList"))
	if err := r.cache.List(ctx, &bylaws, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var errs []error
	patched := map[string]time.Time{}
	for i := range bylaws.Items {
		name := bylaws.Items[i].GetName()
		plan, indexed := inForce.Indexes[name]
		if _, has, _ := unstructured.NestedFieldNoCopy(bylaws.Items[i].Object, "status", "index"); !indexed {
			if _, compiled := inForce.Versions[name]; has && compiled {
				errs = append(errs, r.patchStatus(ctx, name, nil))
			}
			continue
		}
		have, s := enforce.StatusOf(&bylaws.Items[i]).Index, states[name]
		if patched[name] = r.patched[name]; s.snapshot == nil {
			continue
		}
		want := statusOf(s.snapshot, r.observed[plan.Name()], have)
		setMetrics(name, want, s.problem == nil)
		if isDue(have, want, time.Since(patched[name])) {
			patched[name], errs = time.Now(), append(errs, r.patchStatus(ctx, name, want))
		}
	}
	for name := range r.patched {
		if _, still := patched[name]; !still {
			deleteMetrics(name)
		}
	}
	r.patched = patched
	return errors.Join(errs...)
}

func statusOf(s *index.Snapshot, observed time.Time, before *v1alpha1.IndexStatus) *v1alpha1.IndexStatus {
	status := &v1alpha1.IndexStatus{
		ConfigMap: s.ConfigMap.Name, Objects: int64(s.Objects), Bytes: int64(s.Bytes), Duplicates: int64(len(duplicatesIn(s))), ObservedAt: metav1.NewTime(observed),
	}
	if observed.IsZero() && before != nil {
		status.ObservedAt = before.ObservedAt
	} else if observed.IsZero() {
		status.ObservedAt = metav1.Now()
	}
	return status
}

// isDue keeps churn in the index from becoming churn in the status.
func isDue(have, want *v1alpha1.IndexStatus, sinceLast time.Duration) bool {
	switch {
	case have == nil || have.ConfigMap != want.ConfigMap || have.Duplicates != want.Duplicates:
		return true
	case have.Objects != want.Objects || have.Bytes != want.Bytes:
		return sinceLast >= tick/2
	}
	return want.ObservedAt.Sub(have.ObservedAt.Time) >= heartbeat
}

func (r *reporter) patchStatus(ctx context.Context, name string, status *v1alpha1.IndexStatus) error {
	var fields any
	if status != nil {
		// A merge patch must spell out a count that has fallen to zero.
		fields = struct {
			*v1alpha1.IndexStatus
			Duplicates int64 `json:"duplicates"`
		}{status, status.Duplicates}
	}
	patch, err := json.Marshal(map[string]any{"status": map[string]any{"index": fields}})
	if err == nil {
		err = r.client.Status().Patch(ctx, &v1alpha1.ClusterBylaw{ObjectMeta: metav1.ObjectMeta{Name: name}}, client.RawPatch(types.MergePatchType, patch))
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write the status of %s: %w", name, err)
	}
	return nil
}

func (r *reporter) tellReports(states map[string]state) {
	latest, changed, urgent := map[string]*index.Snapshot{}, false, false
	for key, s := range states {
		if latest[key] = s.snapshot; s.snapshot != r.told[key] {
			changed, urgent = true, urgent || r.told[key] == nil || s.snapshot == nil || !duplicatesIn(s.snapshot).Equal(duplicatesIn(r.told[key]))
		}
	}
	if urgent || changed && time.Since(r.toldAt) >= reportsInterval {
		r.told, r.toldAt = latest, time.Now()
		r.changed.Raise()
	}
}
