package enforce

import (
	"context"
	"maps"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/rollout"
	"github.com/bylaw-dev/bylaw/internal/index"
)

// InForce is some bylaws as they are enforced: a broken one is replaced by its last good version, or
// left out. Compiling them with the options gives the policies. Nobody may change it.
type InForce struct {
	// Part is v1alpha1.PartBylaws, or that of a Supplier.
	Part   string
	Bylaws []compile.Bylaw
	// Versions holds, by key, a text that changes with each edit of a bylaw or its parameters.
	Versions map[string]string
	// Indexes holds, by key, the plan of each index that the policies read.
	Indexes map[string]index.Plan
	Options compile.Options
}

// InForce returns the bylaws of each part, starting with the ClusterBylaws and Bylaws. It is nil until
// the first pass, and safe for concurrent use.
func (r *Reconciler) InForce() []InForce {
	r.published.Lock()
	defer r.published.Unlock()
	return r.published.inForce
}

// Subscribe returns a signal that is raised when InForce may have changed: after an edit, an
// expiry or a change of the CRDs.
func (r *Reconciler) Subscribe() follow.Signal {
	r.published.Lock()
	defer r.published.Unlock()
	changed := follow.NewSignal()
	r.published.subscribers = append(r.published.subscribers, changed)
	return changed
}

func (r *Reconciler) publish(inForce []InForce) {
	r.published.Lock()
	defer r.published.Unlock()
	r.published.inForce = inForce
	for _, subscriber := range r.published.subscribers {
		subscriber.Raise()
	}
}

// Supplier has bylaws enforced that are not API objects. They are compiled apart from all others,
// keep their last good versions, and count against no cap.
type Supplier struct {
	// Part labels and names their policies.
	Part string
	// Bylaws returns them all, given the ClusterBylaws and Bylaws in force. After an error they stay as
	// they were, and it is called again soon.
	Bylaws func(ctx context.Context, declared InForce) ([]compile.Bylaw, error)
	// Changed, unless nil, says when to call Bylaws again.
	Changed follow.Signal
	// Observe, unless nil, is told after each pass how they stand, by key. It must not block.
	Observe func(map[string]Outcome)
}

// Outcome is how a supplied bylaw stands.
type Outcome struct {
	// Spec is what the conditions speak of.
	Spec v1alpha1.BylawSpec
	// Accepted is empty until it has been compiled.
	Accepted, Enforced metav1.Condition
	// Inherited is true while a new controller has yet to repeat a proof, and has found nothing against
	// it. What an earlier controller attested for this Spec may then stand.
	Inherited bool
}

// Supply adds a supplier. Call it before the manager starts.
func (r *Reconciler) Supply(supplier Supplier) error {
	r.suppliers = append(r.suppliers, supplier)
	return r.controller.Watch(supplier.Changed.Source(func() { r.stale.Store(true) }))
}

// Contributor is a feature that does a part of what some bylaws ask for. It finds them in InForce.
// Each gets a condition from it, and is not Enforced unless that is true.
type Contributor struct {
	// Condition is the type of the condition.
	Condition string
	// Concerns reports whether a bylaw needs the feature.
	Concerns func(*v1alpha1.BylawSpec) bool
	// Indexes stands instead of Concerns, for the feature that writes InForce.Indexes. The policies
	// that read an index are written only once a Finding says that it exists, ready or not.
	Indexes bool
}

// Finding is what a contributor has to say of one bylaw.
type Finding struct {
	// Version is the one in InForce.Versions that it speaks of.
	Version string
	Ready   bool
	// Advisory keeps the bylaw Enforced although the condition is false, as when a tenant is the cause.
	Advisory bool
	// Reason and Message are those of the condition.
	Reason, Message string
	// Index names the index that it speaks of, which a new CRD can change. Unwritten is true if that does not exist.
	Index     string
	Unwritten bool
}

// Contribution takes the findings of one contributor.
type Contribution struct {
	Contributor
	findings atomic.Pointer[map[string]Finding]
	changed  follow.Signal
}

// Contribute adds a contributor. Call it before the manager starts.
func (r *Reconciler) Contribute(contributor Contributor) (*Contribution, error) {
	c := &Contribution{Contributor: contributor, changed: follow.NewSignal()}
	c.findings.Store(&map[string]Finding{})
	r.contributions = append(r.contributions, c)
	return c, r.controller.Watch(c.changed.Source(func() {}))
}

// Set replaces all findings with a copy of these, by the key of the bylaw. It never blocks, and is safe
// for concurrent use.
func (c *Contribution) Set(findings map[string]Finding) {
	findings = maps.Clone(findings)
	if before := c.findings.Swap(&findings); !maps.Equal(*before, findings) {
		c.changed.Raise()
	}
}

// findings is what all contributors have said at one moment.
type findings []contributed

type contributed struct {
	Contributor
	byKey map[string]Finding
}

func (r *Reconciler) findings() findings {
	all := make(findings, len(r.contributions))
	for i, c := range r.contributions {
		all[i] = contributed{c.Contributor, *c.findings.Load()}
	}
	return all
}

func (f contributed) concerns(c *candidate) bool {
	return c.Part == v1alpha1.PartBylaws && c.inForce != nil && (f.Indexes && c.indexName != "" || !f.Indexes && f.Concerns(&c.inForce.Spec))
}

// on returns the finding for the candidate's version in force, if there is one yet.
func (f contributed) on(c *candidate) (Finding, bool) {
	finding, found := f.byKey[c.id().Key]
	return finding, found && (f.Indexes && finding.Index == c.indexName || !f.Indexes && finding.Version == c.inForce.hash)
}

// early returns the bylaws whose policies must wait for a contributor.
func (all findings) early(candidates []*candidate) sets.Set[id] {
	early := sets.New[id]()
	for _, f := range all {
		for _, c := range candidates {
			if !f.Indexes || !f.concerns(c) {
				continue
			}
			if finding, found := f.on(c); !found || finding.Unwritten {
				early.Insert(c.id())
			}
		}
	}
	return early
}

// qualify returns the state of a bylaw whose policies are proven.
func (all findings) qualify(c *candidate, proven rollout.State) rollout.State {
	for _, f := range all {
		if !f.concerns(c) {
			continue
		}
		if finding, found := f.on(c); !found {
			proven = rollout.State{Reason: rollout.Pending, Message: "waiting for the condition " + f.Condition, Inherited: proven.Inherited}
		} else if !finding.Ready && !finding.Advisory {
			return rollout.State{Reason: reasonNotReady, Message: finding.Message}
		}
	}
	return proven
}
