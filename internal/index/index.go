package index

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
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
	// problem is why the objects are not known, if they are not.
	problem *Problem
}

// entry is all that a table keeps of an object.
type entry struct {
	Object
	// values holds the object's values in the key column.
	values []string
	row    string
}

// Object identifies an object of an index.
type Object struct {
	types.NamespacedName
	UID     types.UID
	Created time.Time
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

// Reset forgets the objects of a source. With a problem, its tables are unavailable until the next Reset.
func (x *Index) Reset(source Source, problem *Problem) {
	for _, t := range x.tables {
		if t.Source == source {
			t.entries, t.problem = map[types.NamespacedName]*entry{}, problem
		}
	}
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
	t.entries[name] = e
	return old == nil || old.UID != e.UID || old.row != e.row || !slices.Equal(old.values, e.values)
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
	identity := Object{NamespacedName: name, UID: object.GetUID(), Created: object.GetCreationTimestamp().Time}
	return &entry{Object: identity, values: values, row: t.Row.encode(object.Object, 0)}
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

// Claim is a value that must be unique, with the objects that hold it, the oldest first.
type Claim struct {
	Table   Table
	Value   string
	Holders []Object
}

// Claims returns the values of the unique tables.
func (x *Index) Claims() []Claim { return x.claims(1) }

// Duplicates returns the claims of more than one object.
func (x *Index) Duplicates() []Claim { return x.claims(2) }

func (x *Index) claims(leastHolders int) (claims []Claim) {
	for _, t := range x.tables {
		if !t.Unique {
			continue
		}
		for _, g := range t.groups() {
			if len(g.entries) < leastHolders {
				continue
			}
			d := Claim{Table: t.Table, Value: g.value}
			for _, e := range g.entries {
				d.Holders = append(d.Holders, e.Object)
			}
			slices.SortStableFunc(d.Holders, func(a, b Object) int { return a.Created.Compare(b.Created) })
			claims = append(claims, d)
		}
	}
	return claims
}
