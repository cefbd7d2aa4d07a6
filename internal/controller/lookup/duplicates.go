package lookup

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/index"
)

// mostEvents bounds the events of one pass, for a bylaw that is new to a cluster with many duplicates.
const mostEvents, longestNote = 20, 1000

// duplicate is an object that holds a unique value which another held first.
type duplicate struct {
	source index.Source
	name   types.NamespacedName
	uid    types.UID
}

func duplicatesIn(s *index.Snapshot) sets.Set[duplicate] {
	all := sets.New[duplicate]()
	for _, claim := range s.Duplicates {
		for _, younger := range claim.Holders[1:] {
			all.Insert(duplicate{claim.Table.Source, younger.NamespacedName, younger.UID})
		}
	}
	return all
}

// Changed is raised when Stored may give something new. It is for one listener.
func (k *Keeper) Changed() follow.Signal { return k.changed }

// Stored returns the parameters by which to judge the objects that a cluster already holds. In them, a unique
// value is taken only by its first holder, so that the fault lies with the others. An index that is not filled yet is left out.
func (k *Keeper) Stored(indexes []admission.Index, now time.Time) (params []*unstructured.Unstructured) {
	for _, x := range indexes {
		if param := k.firstHolders(x.Plan, now); param != nil {
			params = append(params, param)
		}
	}
	return params
}

func (k *Keeper) firstHolders(plan index.Plan, now time.Time) *unstructured.Unstructured {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	// Compiled for the evaluator, a policy may have a clock in its plan that the API server does without.
	for _, clock := range []bool{plan.Clock, false} {
		if x := k.kept[index.Plan{Tables: plan.Tables, Clock: clock}.Name()]; x != nil && x.last != nil {
			return x.index.FirstHolders(plan, now).Param()
		}
	}
	if len(plan.Tables) == 0 {
		return index.New(plan).Snapshot(now).Param()
	}
	return nil
}

// announce puts an event on each new duplicate that breaks a rule. One may be exempt, or no longer exist.
func (r *reporter) announce(ctx context.Context, inForce enforce.InForce, states map[string]state) error {
	var errs []error
	announced := map[string]sets.Set[duplicate]{}
	for _, b := range inForce.Bylaws {
		s := states[b.Key()].snapshot
		if s == nil || len(s.Duplicates) == 0 {
			continue
		}
		all := duplicatesIn(s)
		announced[b.Key()] = all.Intersection(r.announced[b.Key()])
		fresh := all.Difference(r.announced[b.Key()]).UnsortedList()
		if len(fresh) == 0 {
			continue
		}
		evaluator := r.evaluatorFor(b, inForce.Options)
		for _, d := range fresh[:min(len(fresh), mostEvents)] {
			if err := r.judge(ctx, b, evaluator, inForce.Options, d); err != nil {
				errs = append(errs, err)
			} else {
				announced[b.Key()].Insert(d)
			}
		}
	}
	r.announced = announced
	return errors.Join(errs...)
}

func (r *reporter) evaluatorFor(b compile.Bylaw, options compile.Options) *eval.Evaluator {
	options.Offline, options.Cache = true, nil
	output, _ := compile.Compile([]compile.Bylaw{b}, options) // It is in force, and so compiles.
	return eval.New(output.Policies, eval.Context{Catalog: options.Catalog, Version: options.Version, Params: r.Stored(output.Indexes, time.Now())})
}

func (r *reporter) judge(ctx context.Context, b compile.Bylaw, evaluator *eval.Evaluator, options compile.Options, d duplicate) error {
	at := r.locate(d.source)
	if at.err != nil {
		return at.err
	}
	// The controller may list the kind, and not get it.
	found, err := r.dynamic.Resource(at.resource).Namespace(d.name.Namespace).List(ctx,
		metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, d.name.Name).String()})
	if err != nil || len(found.Items) == 0 {
		return err
	}
	request := eval.Request{Object: &found.Items[0]}
	request.Kind, _ = options.Catalog.Lookup(request.Object.GroupVersionKind())
	if d.name.Namespace != "" {
		request.Namespace = &corev1.Namespace{}
		if err := r.cache.Get(ctx, client.ObjectKey{Name: d.name.Namespace}, request.Namespace); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	for _, f := range evaluator.Judge(request).Findings {
		if f.Result == eval.Fail && slices.ContainsFunc(b.Spec.Rules, func(rule v1alpha1.Rule) bool { return rule.Name == f.Rule && rule.Unique != "" }) {
			r.events.Eventf(request.Object, nil, corev1.EventTypeWarning, "Duplicate", "Index", "%s", diag.Shorten(f.String(), longestNote))
			break
		}
	}
	return nil
}
