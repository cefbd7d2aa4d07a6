package index

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

const (
	// MaxBytes is the most that a ConfigMap holds.
	MaxBytes = corev1.MaxSecretSize
	// A table has about mostBuckets buckets, unless they would be smaller than smallestBucket.
	mostBuckets, smallestBucket = 64, 1024
	// AnnotationPlan holds the plan of an index, so that the controller can go on keeping it.
	AnnotationPlan = "bylaw.dev/plan"
)

// Snapshot is an index at one moment.
type Snapshot struct {
	ConfigMap *corev1.ConfigMap
	// Objects counts the objects in the tables, and Bytes the size of the ConfigMap's data.
	Objects, Bytes int
	Problems       []Problem
	// Duplicates holds the claims of more than one object.
	Duplicates []Claim
}

// Snapshot packs the index into a ConfigMap. What does not fit is left out so that reading it is
// an error: the largest namespaces of a table that is read by namespace, or else the whole table.
func (x *Index) Snapshot(now time.Time) Snapshot { return x.snapshot(x.Plan, now, false) }

// FirstHolders is a Snapshot in which each unique value has only the object that held it first.
// It is for a plan with the same tables, which may differ in its clock.
func (x *Index) FirstHolders(plan Plan, now time.Time) Snapshot { return x.snapshot(plan, now, true) }

func (x *Index) snapshot(plan Plan, now time.Time, firstHolders bool) Snapshot {
	s := Snapshot{ConfigMap: &corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: v1alpha1.SystemNamespace, Name: plan.Name(),
			Labels:      map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy, v1alpha1.LabelIndex: "true"},
			Annotations: map[string]string{AnnotationPlan: plan.JSON()},
		},
		Data: map[string]string{},
	}}
	// The API server drops an empty `data`, and the error on reading that would explain nothing.
	s.ConfigMap.Data[keyTables] = strconv.Itoa(len(x.tables))
	if plan.Clock {
		s.ConfigMap.Data[keyNow] = now.UTC().Format(time.RFC3339)
	}
	var tables []*packed
	objects := map[Source]int{}
	for i, t := range x.tables {
		if t.problem != nil {
			s.Problems = append(s.Problems, *t.problem)
			continue
		}
		groups := t.groups()
		s.Duplicates = append(s.Duplicates, t.claims(groups, 2)...)
		for j := 0; firstHolders && t.Unique && j < len(groups); j++ {
			groups[j].entries = []*entry{slices.MinFunc(groups[j].entries, bySeniority)}
		}
		tables = append(tables, (&packed{table: t, number: i, groups: groups}).pack())
		objects[t.Source] = max(objects[t.Source], len(t.entries))
	}
	for _, count := range objects {
		s.Objects += count
	}
	fit(tables, MaxBytes-sizeOf(s.ConfigMap.Data))
	for _, p := range tables {
		maps.Copy(s.ConfigMap.Data, p.data)
		s.Problems = append(s.Problems, p.problems()...)
	}
	s.Problems, s.Bytes = slices.Compact(s.Problems), sizeOf(s.ConfigMap.Data)
	return s
}

// Param returns the ConfigMap as the evaluator takes a parameter.
func (s Snapshot) Param() *unstructured.Unstructured {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s.ConfigMap)
	utilruntime.Must(err)
	return &unstructured.Unstructured{Object: content}
}

func sizeOf(data map[string]string) (size int) {
	for key, value := range data {
		size += len(key) + len(value)
	}
	return size
}

// group is the entries under one key.
type group struct {
	key, value string
	entries    []*entry
}

func (g group) size() int {
	size := len(keyStart) + len(g.key)
	for _, e := range g.entries {
		size += len(rowSeparator) + len(e.row)
	}
	return size
}

// groups returns the entries by key, in order.
func (t *table) groups() []group {
	singles := make([]group, 0, len(t.entries))
	for _, e := range t.entries {
		for _, value := range e.values {
			singles = append(singles, group{t.key(e, value), value, []*entry{e}})
		}
	}
	slices.SortFunc(singles, func(a, b group) int {
		if order := strings.Compare(a.key, b.key); order != 0 {
			return order
		}
		return byName(a.entries[0].Object, b.entries[0].Object)
	})
	groups := singles[:0]
	for _, g := range singles {
		if last := len(groups) - 1; last < 0 || groups[last].key != g.key {
			groups = append(groups, g)
		} else if held := groups[last].entries; held[len(held)-1] != g.entries[0] {
			groups[last].entries = append(groups[last].entries, g.entries[0])
		}
	}
	return groups
}

// packed is a table as keys of the ConfigMap.
type packed struct {
	*table
	number  int
	groups  []group
	omitted []string
	// data is nil if there is no room for the table.
	data map[string]string
}

func (p *packed) pack() *packed {
	total := 0
	for _, g := range p.groups {
		total += g.size()
	}
	p.data = map[string]string{}
	bounds, prefixes := []string{""}, []string{}
	for rest := p.groups; len(rest) > 0 || len(prefixes) == 0; {
		count := 0
		for size := 0; count < len(rest); count++ {
			if size += rest[count].size(); count > 0 && size > max(total/mostBuckets, smallestBucket) {
				break
			}
		}
		prefix, text := bucket(rest[:count])
		p.data[dataKey(p.number, strconv.Itoa(len(prefixes)))], prefixes = text, append(prefixes, prefix)
		if rest = rest[count:]; len(rest) > 0 {
			bounds = append(bounds, rest[0].key)
		}
	}
	p.data[dataKey(p.number, keyBounds)] = strings.Join(bounds, keyStart)
	p.data[dataKey(p.number, keyPrefixes)] = strings.Join(prefixes, keyStart)
	if p.ByNamespace {
		p.data[dataKey(p.number, keyOmitted)] = strings.Join(slices.Concat([]string{""}, p.omitted, []string{""}), ",")
	}
	return p
}

// bucket returns what the keys of some sorted groups start with, and the rest of the groups as text.
func bucket(groups []group) (prefix, text string) {
	if len(groups) == 0 {
		return "", ""
	}
	first, last := groups[0].key, groups[len(groups)-1].key
	length := 0
	for length < min(len(first), len(last)) && first[length] == last[length] {
		length++
	}
	for length < len(first) && !utf8.RuneStart(first[length]) {
		length--
	}
	var b strings.Builder
	for _, g := range groups {
		b.WriteString(keyStart)
		b.WriteString(g.key[length:])
		separator := rowsStart
		for _, e := range g.entries {
			b.WriteString(separator)
			b.WriteString(e.row)
			separator = rowSeparator
		}
	}
	return first[:length], b.String()
}

// fit shrinks the largest table until all fit in the room.
func fit(tables []*packed, room int) {
	for {
		excess := -room
		for _, p := range tables {
			excess += sizeOf(p.data)
		}
		if excess <= 0 {
			return
		}
		slices.MaxFunc(tables, func(a, b *packed) int { return cmp.Compare(sizeOf(a.data), sizeOf(b.data)) }).shrink(excess)
	}
}

// shrink leaves out the largest namespaces, so that one tenant's objects cost the others nothing.
func (p *packed) shrink(excess int) {
	if !p.ByNamespace || len(p.groups) == 0 {
		p.data = nil
		return
	}
	sizes := map[string]int{}
	for _, g := range p.groups {
		sizes[g.entries[0].Namespace] += g.size()
	}
	largestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) }
	for _, namespace := range slices.SortedFunc(maps.Keys(sizes), largestFirst) {
		if excess > 0 {
			excess, p.omitted = excess-sizes[namespace], append(p.omitted, namespace)
			delete(sizes, namespace)
		}
	}
	p.groups = slices.DeleteFunc(p.groups, func(g group) bool { return sizes[g.entries[0].Namespace] == 0 })
	p.pack()
}

func (p *packed) problems() []Problem {
	const advice, mostNamed = "narrow the lookup with a selector, or read fewer fields", 5
	switch {
	case p.data == nil:
		return []Problem{{ReasonFull, fmt.Sprintf("the %d %s do not fit in the index's 1 MiB; %s", len(p.entries), p.Source, advice)}}
	case len(p.omitted) > 0:
		return []Problem{{ReasonFull, fmt.Sprintf("the index's 1 MiB has no room for the %s of %d namespaces, the largest being %s; %s",
			p.Source, len(p.omitted), strings.Join(p.omitted[:min(len(p.omitted), mostNamed)], ", "), advice)}}
	}
	return nil
}
