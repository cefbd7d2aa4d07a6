package index

import (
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
	"k8s.io/apimachinery/pkg/util/sets"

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
// an error: the objects of the largest namespaces, or all of a table that is one list.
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
		tables = append(tables, (&packed{table: t, number: i, groups: groups}).pack(0))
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

// pack writes the data without the omitted namespaces. Their filter takes at most largestFilter bytes.
func (p *packed) pack(largestFilter int) *packed {
	omitted := sets.New(p.omitted...)
	if p.data = nil; omitted.Has("") {
		return p
	}
	var lostKeys []string
	kept, total, lost := make([]group, 0, len(p.groups)), 0, 0
	isOmitted := func(e *entry) bool { return omitted.Has(e.Namespace) }
	for _, g := range p.groups {
		if slices.ContainsFunc(g.entries, isOmitted) {
			lost, lostKeys = lost+g.size(), append(lostKeys, g.key)
			g.entries = slices.DeleteFunc(slices.Clone(g.entries), isOmitted)
		}
		if len(g.entries) > 0 {
			total, kept = total+g.size(), append(kept, g)
		}
	}
	p.data = map[string]string{}
	bounds, prefixes := []string{""}, []string{}
	for rest := kept; len(rest) > 0 || len(prefixes) == 0; {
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
	boundsKey := keyBounds
	if !p.ByNamespace && lost > 0 {
		boundsKey = keyPartialBounds
		maps.Copy(p.data, filter(p.number, lostKeys, min(lost/2, largestFilter)))
	}
	p.data[dataKey(p.number, boundsKey)] = strings.Join(bounds, keyStart)
	p.data[dataKey(p.number, keyPrefixes)] = strings.Join(prefixes, keyStart)
	if p.ByNamespace || lost > 0 {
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
