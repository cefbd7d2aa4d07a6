package repository

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// maxDeliveryDepth bounds the chain of Flux Kustomizations or Argo CD Applications that apply each other.
const maxDeliveryDepth = 8

// buildAll builds what Flux and Argo CD apply, and each other kustomization that none includes.
//
// The objects that say what is applied may come out of builds themselves, changed on the way. So it starts
// from those in the files, and builds again until they stay the same.
func (r *repository) buildAll() ([]*manifest.Object, diag.List) {
	if len(r.named) == 0 {
		return nil, nil
	}
	r.configMaps = sync.OnceValue(func() []*manifest.Object { return r.input.Select("ConfigMap") })
	written := r.input.Select(fluxKind, argoKind)
	roots, cache := r.roots(), map[string]*output{}
	deliveries := r.deliveries(written)
	var outputs []*output
	var used sets.Set[string]
	for range maxDeliveryDepth {
		outputs, used = r.buildRound(deliveries, roots, cache)
		applied := slices.DeleteFunc(slices.Clone(written), func(o *manifest.Object) bool { return used.Has(realPath(o.File)) })
		for _, out := range outputs {
			applied = append(applied, out.objects...)
		}
		next := r.deliveries(applied)
		if sets.KeySet(next).Equal(sets.KeySet(deliveries)) {
			break
		}
		deliveries = next
	}
	if len(used) > 0 {
		// The files that went into builds are not judged on their own.
		r.input.PassOver(func(name string) bool { return used.Has(realPath(name)) })
	}
	return distinct(outputs), r.notices(outputs)
}

// buildRound builds the deliveries, and the roots that those leave out. The cache holds earlier rounds' outputs.
func (r *repository) buildRound(deliveries map[string]*delivery, roots []*kustomization, cache map[string]*output) (outputs []*output, used sets.Set[string]) {
	used = sets.New[string]()
	add := func(key string, build func() *output) {
		if cache[key] == nil {
			cache[key] = build()
		}
		outputs = append(outputs, cache[key])
		used.Insert(cache[key].used...)
	}
	for _, key := range slices.Sorted(maps.Keys(deliveries)) {
		add(key, func() *output { return r.deliver(deliveries[key]) })
	}
	delivered := used.Clone()
	for _, k := range roots {
		if !delivered.Has(k.dir) {
			add(k.dir, func() *output { return r.build(k, nil) })
		}
	}
	return outputs, used
}

// roots returns the kustomizations that the user named, and those that no other includes.
func (r *repository) roots() (roots []*kustomization) {
	var all []*kustomization
	included, reached := sets.New[*kustomization](), sets.New[*kustomization]()
	for _, dir := range sets.List(sets.New(r.found...)) {
		if k := r.kustomizationIn(dir); k != nil {
			all = append(all, k)
			included.Insert(k.reachable()[1:]...)
		}
	}
	for _, k := range all {
		if !included.Has(k) || slices.ContainsFunc(r.named, func(f folder) bool { return f.real == k.dir }) {
			roots = append(roots, k)
			reached.Insert(k.reachable()...)
		}
	}
	// Those of a cycle all include each other. Building one reports it.
	for _, k := range all {
		if !reached.Has(k) {
			roots = append(roots, k)
			reached.Insert(k.reachable()...)
		}
	}
	return roots
}

// distinct returns the objects of the outputs by file. One that several builds leave the same is listed once.
func distinct(outputs []*output) (objects []*manifest.Object) {
	seen := sets.New[string]()
	for _, out := range outputs {
		for _, o := range out.objects {
			content, _ := json.Marshal(o.Object) // It came from JSON.
			if key := o.Position().String() + string(content); !seen.Has(key) {
				seen.Insert(key)
				objects = append(objects, o)
			}
		}
	}
	slices.SortStableFunc(objects, func(a, b *manifest.Object) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	return objects
}

// notices returns each fault once, and a line for each sort of thing that was left out.
func (r *repository) notices(outputs []*output) (notices diag.List) {
	var remote, unbuilt []omission
	for _, out := range outputs {
		for _, fault := range out.faults {
			if !slices.Contains(notices, fault) {
				notices = append(notices, fault)
			}
		}
		for _, o := range out.leftOut {
			if o.remote && !slices.Contains(remote, o) {
				remote = append(remote, o)
			} else if !o.remote && !slices.Contains(unbuilt, o) {
				unbuilt = append(unbuilt, o)
			}
		}
	}
	return slices.Concat(notices,
		r.omitted(remote, "not-fetched", "pass --remote to fetch what kustomizations name by URL"),
		r.omitted(unbuilt, "not-built", "bylaw runs no other program; to judge their objects, pipe in `kustomize build`"))
}

func (r *repository) omitted(all []omission, id, remedy string) diag.List {
	if len(all) == 0 {
		return nil
	}
	notice := diag.Diagnostic{ID: id, Severity: diag.Warning, Position: all[0].at, Message: "left out " + all[0].name, Remedy: remedy}
	if len(all) > 1 {
		var places []string
		for _, o := range all[1:] {
			places = append(places, o.at.String())
		}
		notice.Message += fmt.Sprintf(", and likewise at %s", manifest.Some(places))
	}
	if r.Policies {
		notice.Severity = diag.Unsupported
	}
	return diag.List{notice}
}
