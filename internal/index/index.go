package index

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Index holds the rows of a plan's tables. It is not safe for concurrent use.
type Index struct {
	Plan   Plan
	tables []*table
}

type table struct {
	Table
	selector labels.Selector
	pattern  *regexp.Regexp
	entries  map[types.NamespacedName]*entry
	turns    int
	// problem is why the objects are not known, if they are not.
	problem *Problem
}

// entry is all that a table keeps of an object.
type entry struct {
	Object
	// values holds the object's values in the key column.
	values []string
	row    string
	// turn counts the changes to the table up to the one that gave the object its values.
	turn    int
	created time.Time
	version string
}

// Object identifies an object of an index.
type Object struct {
	types.NamespacedName
	UID types.UID
}

func byName(a, b Object) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Problem is why requests that need a table cannot be judged.
type Problem struct {
	// Reason is fit for a status condition.
	Reason  string
	Message string
}

// ReasonFull is the reason of the problem that an index has outgrown its ConfigMap.
const ReasonFull = "IndexFull"

// New returns an index without objects.
func New(plan Plan) *Index {
	x := &Index{Plan: plan}
	for _, planned := range plan.Tables {
		t := &table{Table: planned, entries: map[types.NamespacedName]*entry{}}
		utilruntime.Must(t.parse())
		x.tables = append(x.tables, t)
	}
	return x
}

func (t *table) parse() (err error) {
	if t.selector, err = labels.Parse(t.Selector); err == nil && t.Where != nil && t.Where.Pattern != "" {
		t.pattern, err = regexp.Compile(t.Where.Pattern)
	}
	return err
}

// Build returns the index of some objects. Of two with one name, the later one holds.
func Build(plan Plan, objects func(Source) []*unstructured.Unstructured) *Index {
	x := New(plan)
	for _, source := range plan.Sources() {
		for _, object := range objects(source) {
			x.Put(source, object)
		}
	}
	return x
}

// Put adds or replaces an object of a source, and reports whether that changed the index.
func (x *Index) Put(source Source, object *unstructured.Unstructured) (changed bool) {
	if source.IsSecret() {
		object = withoutSecrets(object)
	}
	name := types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
	for _, t := range x.tables {
		if t.Source == source {
			changed = t.set(name, t.project(name, object)) || changed
		}
	}
	return changed
}

// Delete removes an object of a source, and reports whether that changed the index.
func (x *Index) Delete(source Source, name types.NamespacedName) (changed bool) {
	for _, t := range x.tables {
		changed = t.Source == source && t.set(name, nil) || changed
	}
	return changed
}

// Replace takes the objects of a source from another index of the same plan, which must not be used again.
// The order in which they were put there says nothing of who held a value first.
func (x *Index) Replace(source Source, listed *Index) {
	for i, t := range x.tables {
		if t.Source != source {
			continue
		}
		for name, e := range listed.tables[i].entries {
			if e.turn = 0; e.holdsTheSame(t.entries[name]) {
				e.turn = t.entries[name].turn
			} else if len(t.entries) > 0 {
				e.turn = t.turns + 1
			}
		}
		t.entries, t.problem, t.turns = listed.tables[i].entries, nil, t.turns+1
	}
}

// Clear forgets the objects of a source, and reports whether that changed the index. With a
// problem, its tables are unavailable until they are replaced.
func (x *Index) Clear(source Source, problem *Problem) (changed bool) {
	for _, t := range x.tables {
		if t.Source == source {
			changed = changed || len(t.entries) > 0 || !reflect.DeepEqual(t.problem, problem)
			t.entries, t.problem = map[types.NamespacedName]*entry{}, problem
		}
	}
	return changed
}

// withoutSecrets returns a Secret without its data, and without the copy of that which kubectl keeps.
func withoutSecrets(secret *unstructured.Unstructured) *unstructured.Unstructured {
	secret = secret.DeepCopy()
	delete(secret.Object, "data")
	delete(secret.Object, "stringData")
	unstructured.RemoveNestedField(secret.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	return secret
}

func (t *table) set(name types.NamespacedName, e *entry) (changed bool) {
	old := t.entries[name]
	if e == nil {
		delete(t.entries, name)
		return old != nil
	}
	if t.entries[name] = e; e.holdsTheSame(old) {
		e.turn = old.turn
		return old.row != e.row
	}
	t.turns++
	e.turn = t.turns
	return true
}

func (e *entry) holdsTheSame(old *entry) bool {
	return old != nil && old.UID == e.UID && slices.Equal(old.values, e.values)
}

// bySeniority orders entries by when they came to hold their values, as far as that is known.
// Timestamps have only seconds, so the resource version decides between objects made together.
func bySeniority(a, b *entry) int {
	later, _ := resourceversion.CompareResourceVersion(a.version, b.version) // Objects from files have none, and are equal.
	return cmp.Or(cmp.Compare(a.turn, b.turn), a.created.Compare(b.created), later)
}

// project returns nil for an object that is not in the table.
func (t *table) project(name types.NamespacedName, object *unstructured.Unstructured) *entry {
	if t.Namespace != "" && t.Namespace != name.Namespace || t.Name != "" && t.Name != name.Name ||
		!t.selector.Matches(labels.Set(object.GetLabels())) || t.Where != nil && !slices.ContainsFunc(t.Where.Values(object.Object), t.passes) {
		return nil
	}
	values := []string{""}
	if t.Key != nil {
		if values = t.Key.Values(object.Object); len(values) == 0 {
			return nil
		}
	}
	return &entry{
		Object: Object{name, object.GetUID()}, values: values, row: t.Row.encode(object.Object, 0),
		created: object.GetCreationTimestamp().Time, version: object.GetResourceVersion(),
	}
}

func (t *table) passes(value string) bool {
	return slices.Contains(t.Where.OneOf, value) || t.pattern != nil && t.pattern.MatchString(value)
}

// key returns the key under which an entry has one of its values.
func (t *table) key(e *entry, value string) string {
	key := ""
	if t.Key != nil {
		key = sortKey(value)
	}
	if t.ByNamespace {
		return e.Namespace + namespaceEnd + key
	}
	return key
}

// Claim is a value that must be unique, with the objects that hold it, starting with the one that held it first.
type Claim struct {
	Table   Table
	Value   string
	Holders []Object
}

// Claims returns the values of the unique tables.
func (x *Index) Claims() (claims []Claim) {
	for _, t := range x.tables {
		if t.Unique {
			claims = append(claims, t.claims(t.groups(), 1)...)
		}
	}
	return claims
}

func (t *table) claims(groups []group, leastHolders int) (claims []Claim) {
	for _, g := range groups {
		if !t.Unique || len(g.entries) < leastHolders {
			continue
		}
		claim := Claim{Table: t.Table, Value: g.value}
		for _, e := range slices.SortedStableFunc(slices.Values(g.entries), bySeniority) {
			claim.Holders = append(claim.Holders, e.Object)
		}
		claims = append(claims, claim)
	}
	return claims
}
