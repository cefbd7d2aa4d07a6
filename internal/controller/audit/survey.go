package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bylaw-dev/bylaw/internal/controller/generate"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
)

// survey finds the violations in one namespace, or among the cluster-scoped objects.
type survey struct {
	*rules
	feeds *feeds
	// namespace is nil, and name is empty, for the cluster-scoped objects.
	namespace *corev1.Namespace
	name      string
	// lacks holds the generated objects that are missing or in conflict.
	lacks []generate.Lack

	// early is set once the survey has needed a feed that is still filling, or its rules are out of date. Its result is then wrong.
	early bool
	// unreadable holds the kinds that it needed and that cannot be listed.
	unreadable map[runtimeschema.GroupKind]bool
	// used holds the feeds that it needed, and whether for whole objects.
	used map[*feed]bool
}

// feed returns the feed of a kind. It returns nil for a kind of the other scope, or one that cannot be used now.
func (s *survey) feed(name runtimeschema.GroupKind, whole bool) *feed {
	kind := s.kinds[name]
	if kind == nil || kind.Namespaced != (s.namespace != nil) {
		return nil
	}
	f := s.feeds.of(s.rules, kind, s.name, whole)
	if f == nil {
		s.early = true
		return nil
	}
	switch s.used[f] = s.used[f] || whole; {
	case f.HasSynced():
		return f
	case f.Failure() != nil:
		s.unreadable[name] = true
	default:
		s.early = true
	}
	return nil
}

func (s *survey) find(kind runtimeschema.GroupKind, name string, whole bool) *record {
	if f := s.feed(kind, whole); f != nil {
		found, _ := f.Get(s.name, name)
		return found
	}
	return nil
}

// run returns the top owners that have violations.
func (s *survey) run(ctx context.Context) ([]ownership.Tree, error) {
	var records []*record
	var governed kindSet
	if s.namespace != nil {
		governed = s.governedIn(s.namespace.Labels)
	}
	for _, kind := range s.judged {
		if kind.Namespaced && !governed.Has(kind.GroupKind()) {
			continue
		}
		if f := s.feed(kind.GroupKind(), true); f != nil {
			records = append(records, f.In(s.name)...)
		}
	}
	if s.early {
		return nil, nil
	}
	version := s.versionFor(s.namespace)
	findings := map[*ownership.Object][]ownership.Finding{}
	// The feeds move on meanwhile. Each object must stay one value, or it would get two reports.
	seen := make(map[types.UID]*record, len(records))
	for _, r := range records {
		if err := cmp.Or(ctx.Err(), s.judge(r, version+s.indexes[r.object.GroupKind()])); err != nil {
			return nil, fmt.Errorf("judge %s: %w", r.object, err)
		}
		if seen[r.object.UID] = r; len(r.findings) > 0 {
			findings[r.object] = r.findings
		}
	}
	s.addLacks(seen, findings)
	trees := ownership.Fold(findings, func(_ *ownership.Object, reference metav1.OwnerReference) *ownership.Object {
		owner := s.find(runtimeschema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind(), reference.Name, false)
		if owner == nil {
			return nil
		}
		seen[owner.object.UID] = cmp.Or(seen[owner.object.UID], owner)
		return seen[owner.object.UID].object
	})
	return slices.DeleteFunc(trees, func(tree ownership.Tree) bool { return seen[tree.Top.UID].draining }), nil
}

// addLacks reports on each trigger what has not been generated for it.
func (s *survey) addLacks(seen map[types.UID]*record, findings map[*ownership.Object][]ownership.Finding) {
	for _, lack := range s.lacks {
		kind, uid := s.kinds[lack.Trigger.GroupVersionKind().GroupKind()], lack.Trigger.GetUID()
		if kind == nil {
			continue
		}
		seen[uid] = cmp.Or(seen[uid], &record{object: ownership.NewObject(kind, lack.Trigger)})
		for _, f := range lack.Findings {
			findings[seen[uid].object] = append(slices.Clip(findings[seen[uid].object]), unique.Make(f))
		}
	}
}

// judge brings a record's findings up to date.
func (s *survey) judge(r *record, version string) error {
	var workload *record
	if r.workload != nil {
		if workload = s.find(r.workload.kind, r.workload.name, true); workload != nil {
			version += workload.ResourceVersion
		}
	}
	if r.judged == version {
		return nil
	}
	object := &unstructured.Unstructured{}
	if err := r.unpack(&object.Object); err != nil {
		return err
	}
	if workload != nil {
		if err := borrowTemplate(object.Object, workload); err != nil {
			return err
		}
	}
	found := s.evaluator.Judge(eval.Request{Kind: r.object.Kind.Kind, Object: object, Namespace: s.namespace}).Findings
	r.findings, r.judged = make([]ownership.Finding, len(found)), version
	for i, f := range found {
		f.Path, f.Message = diag.Shorten(f.Path, maxText), diag.Shorten(f.Message, maxText)
		r.findings[i] = unique.Make(f)
	}
	return nil
}
