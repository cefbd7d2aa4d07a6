package generate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// state is how one wanted object stands. A higher one needs more attention.
type state int

const (
	made state = iota
	// waiting follows a write that met a newer version of the cluster, and is tried again at once.
	waiting
	missing
	conflict
	failed
)

var (
	errListing = errors.New("listing the objects of its kinds")
	errLoop    = errors.New("the trigger comes from this entry's own objects, so generation stops here")
)

type outcome struct {
	entry  string
	action v1alpha1.Action
	state  state
	// object is empty if the entry failed before it had one.
	object replica.Ref
	cause  error
}

// describe says what is wrong. It leaves out the cause, which may quote what only the bylaw's author may read.
func (o outcome) describe() string {
	switch {
	case o.state == conflict:
		return fmt.Sprintf("%s exists, and this entry did not make it; delete or rename it", o.object)
	case o.state != failed:
		return fmt.Sprintf("%s is missing", o.object)
	case o.object == replica.Ref{}:
		return "its objects could not be worked out"
	}
	return fmt.Sprintf("%s could not be written", o.object)
}

// Lack is what one bylaw finds missing or in conflict for a trigger. Nobody may change it.
type Lack struct {
	Trigger  *unstructured.Unstructured
	Findings []eval.Finding
}

// OnChange sets the function to call when the Lacks of a namespace change. It must not block.
func (c *Controller) OnChange(changed func(namespace string)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.changed = changed
}

// Lacks returns those of the triggers in a namespace, or of the cluster-scoped ones for the empty name, in order of their bylaws.
func (c *Controller) Lacks(namespace string) []Lack {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.SortedFunc(maps.Values(c.lacks[namespace]), func(a, b Lack) int { return cmp.Compare(a.Findings[0].Bylaw, b.Findings[0].Bylaw) })
}

func (c *Controller) noteLack(k key, lack Lack) {
	namespace := k.trigger.Namespace
	before := c.lacks[namespace][k]
	if lack.Findings == nil {
		if delete(c.lacks[namespace], k); len(c.lacks[namespace]) == 0 {
			delete(c.lacks, namespace)
		}
	} else {
		if c.lacks[namespace] == nil {
			c.lacks[namespace] = map[key]Lack{}
		}
		c.lacks[namespace][k] = lack
	}
	if !slices.Equal(before.Findings, lack.Findings) {
		c.changed(namespace)
	}
}

func findingsOf(b *bylaw, outcomes []outcome) (findings []eval.Finding) {
	for _, o := range outcomes {
		if o.state > waiting && b.generator != nil {
			finding := eval.Finding{Policy: b.generator.Policy, Bylaw: b.name, Rule: o.entry, Action: o.action, Result: eval.Fail, Message: o.describe()}
			if o.state == failed {
				finding.Result = eval.Error
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

// report writes the records and statuses, and forgets the bylaws whose objects are all retired.
func (c *Controller) report(ctx context.Context) error {
	findings := map[string]enforce.Finding{}
	var errs []error
	for _, b := range slices.Collect(maps.Values(c.bylaws)) {
		c.mutex.Lock()
		counts, settled := b.count(), c.tidy(b)
		if b.generator != nil {
			findings[b.name] = c.finding(b)
		}
		c.mutex.Unlock()
		if b.generator == nil && settled {
			errs = append(errs, c.forget(ctx, b))
			continue
		}
		errs = append(errs, c.save(ctx, b))
		if b.generator != nil && b.started {
			errs = append(errs, c.writeCounts(ctx, b, counts))
		}
	}
	c.contribution.Set(findings)
	return errors.Join(errs...)
}

// tidy trims the record of a bylaw that has nothing left of its earlier versions, and reports whether that is so.
func (c *Controller) tidy(b *bylaw) (settled bool) {
	if !b.started || b.pending.Len() > 0 {
		return false
	}
	objects := c.madeBy(b, byBylaw, b.name)
	if b.generator == nil {
		return len(objects) == 0
	}
	if len(b.record.Once) > 0 {
		var triggers []types.UID
		for _, trigger := range c.candidates(b, "") {
			triggers = append(triggers, trigger.GetUID())
		}
		b.record.forgetAllBut(triggers)
	}
	settled = !slices.ContainsFunc(objects, func(o *object) bool {
		return !slices.ContainsFunc(b.generator.Entries, func(e *admission.GenerateEntry) bool {
			return e.Name == o.origin.Entry && e.Kind.GroupKind() == o.ref.GroupKind()
		})
	})
	if settled && b.record.narrow(b.generator.Generator) {
		b.kinds = slices.DeleteFunc(slices.Clone(b.kinds), func(kind schema.Kind) bool { return !slices.Contains(b.record.Kinds, kind.GroupVersionKind) })
		c.reconfigure.Raise()
	}
	return settled
}

func (c *Controller) forget(ctx context.Context, b *bylaw) error {
	if err := errors.Join(c.patchCounts(ctx, b.name, nil), c.deleteRecord(ctx, b.name)); err != nil {
		return err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.bylaws, b.name)
	c.reconfigure.Raise()
	return nil
}

func (b *bylaw) count() []v1alpha1.GeneratedStatus {
	if b.generator == nil {
		return nil
	}
	counts, index := make([]v1alpha1.GeneratedStatus, len(b.generator.Entries)), map[string]int{}
	for i, entry := range b.generator.Entries {
		counts[i].Name, index[entry.Name] = entry.Name, i
	}
	for _, outcomes := range b.outcomes {
		for _, o := range outcomes {
			switch i, known := index[o.entry]; {
			case !known:
			case o.state == made:
				counts[i].Made++
			case o.state == conflict:
				counts[i].Conflicts++
			default:
				counts[i].Missing++
			}
		}
	}
	return counts
}

// finding returns the condition Generated. What one trigger lacks does not keep the bylaw from being Enforced.
func (c *Controller) finding(b *bylaw) enforce.Finding {
	f := enforce.Finding{Version: b.version, Reason: "Progressing"}
	if err := c.unready(b); err != nil {
		if f.Message = err.Error(); !errors.Is(err, errListing) {
			f.Reason = "KindUnavailable"
		}
		return f
	}
	// Times have whole seconds. Whatever is created once the condition is true must count as new.
	early := slices.ContainsFunc(b.generator.Entries, func(e *admission.GenerateEntry) bool {
		return cmp.Or(e.Triggers, v1alpha1.TriggersAll) != v1alpha1.TriggersAll && time.Since(b.record.Since[e.Name].Time) <= time.Second
	})
	if early || !b.started || b.pending.Len() > 0 {
		c.recount.Raise()
		f.Message = "making its objects"
		return f
	}
	worst, trigger, others := b.worst()
	f.Ready, f.Advisory, f.Reason, f.Message = worst.state <= waiting, true, "Generated", "every object that it calls for exists"
	if f.Ready {
		return f
	}
	f.Reason = map[state]string{missing: "Missing", conflict: "Conflict", failed: "Failed"}[worst.state]
	f.Message = fmt.Sprintf("%s: for %s: %s", worst.entry, trigger, worst.describe())
	if errors.Is(worst.cause, errLoop) {
		f.Reason = "Loop"
	}
	if worst.cause != nil {
		f.Message += ": " + worst.cause.Error()
	}
	if others > 0 {
		f.Message += fmt.Sprintf(" (and %d more)", others)
	}
	return f
}

// worst returns the outcome that most needs attention, of the first trigger that has one, and counts the others that need any.
func (b *bylaw) worst() (worst outcome, of replica.Ref, others int) {
	for trigger, outcomes := range b.outcomes {
		for _, o := range outcomes {
			if o.state > waiting {
				others++
			}
			if o.state > worst.state || o.state == worst.state && o.state > waiting && trigger.String() < of.String() {
				worst, of = o, trigger
			}
		}
	}
	return worst, of, others - 1
}

func (c *Controller) writeCounts(ctx context.Context, b *bylaw, counts []v1alpha1.GeneratedStatus) error {
	if slices.Equal(b.counts, counts) {
		return nil
	}
	err := c.patchCounts(ctx, b.name, counts)
	if err == nil {
		b.counts = counts
	}
	return err
}

func (c *Controller) patchCounts(ctx context.Context, name string, counts []v1alpha1.GeneratedStatus) error {
	patch, err := json.Marshal(map[string]map[string][]v1alpha1.GeneratedStatus{"status": {"generated": counts}})
	if err != nil {
		return err
	}
	target := &v1alpha1.ClusterBylaw{ObjectMeta: metav1.ObjectMeta{Name: name}}
	return client.IgnoreNotFound(c.client.Status().Patch(ctx, target, client.RawPatch(types.MergePatchType, patch)))
}
