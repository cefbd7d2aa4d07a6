package tree

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

func scopeOf(settings Settings) *Scope {
	scope, err := settings.Scope()
	if err != nil {
		panic(err)
	}
	return scope
}

var testScope = scopeOf(Settings{ExcludedNamespaces: []string{"outside"}, ManagedLabels: []string{"env|tier"}})

// plant builds a forest from words. "a" is a root, "a/b" a subnamespace with its anchor, "a>c" an
// ordinary child, and "a?d" an anchor without a namespace. "+a" allows a cascade, "-a" begins to delete
// a namespace, "-a/b" begins to delete an anchor, and "!a/b" removes one.
func plant(words string) *Forest {
	f := NewForest(testScope)
	for word := range strings.FieldsSeq(words) {
		f.sow(word)
	}
	return f
}

func (f *Forest) sow(word string) {
	parts := strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune("/>?+-!", r) })
	parent, name := parts[0], parts[len(parts)-1]
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	hierarchy := &hnc.HierarchyConfiguration{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: hnc.HierarchyName}}
	anchor := &hnc.SubnamespaceAnchor{ObjectMeta: metav1.ObjectMeta{Namespace: parent, Name: name, Finalizers: []string{hnc.FinalizerAnchor}}}
	switch {
	case word[0] == '+':
		hierarchy.Spec = hnc.HierarchyConfigurationSpec{Parent: f.parents[name], AllowCascadingDeletion: true}
		hierarchy.Finalizers = []string{hnc.FinalizerHierarchy}
		f.Put(hierarchy)
	case word[0] == '!':
		f.Remove(anchor)
	case word[0] == '-' && len(parts) == 2:
		f.anchors[parent][name].DeletionTimestamp = new(metav1.Now())
	case word[0] == '-':
		f.namespaces[name].DeletionTimestamp = new(metav1.Now())
	case strings.Contains(word, "?"):
		f.Put(anchor)
	case strings.Contains(word, "/"):
		namespace.Annotations, anchor.Status.State = map[string]string{hnc.AnnotationSubnamespaceOf: parent}, hnc.AnchorOk
		f.Put(namespace)
		f.Put(anchor)
	case strings.Contains(word, ">"):
		hierarchy.Spec.Parent = parent
		f.Put(hierarchy)
		if f.namespaces[name] == nil {
			f.Put(namespace)
		}
	default:
		f.Put(namespace)
	}
}

// settle writes the labels and marks, as the controller would.
func (f *Forest) settle() *Forest {
	for _, name := range f.Names() {
		f.Put(f.Place(name))
		if anchor := f.Anchor(name); anchor != nil {
			anchor.Status = f.PlanAnchor(anchor).Status
		}
	}
	return f
}

func TestLineage(t *testing.T) {
	for _, test := range []struct{ forest, names, reason string }{
		{"a a/b b>x", "x b a", ""},
		{"gone>x", "x", hnc.ReasonParentMissing},
		{"gone>a a/x", "x a", hnc.ReasonAncestorHalted},
		{"outside outside>x", "x", hnc.ReasonIllegalParent},
		{"x>x", "x", hnc.ReasonInCycle},
		{"b>a a>x x>b", "x a b", hnc.ReasonInCycle},
		{"b>a a>b a/x", "x a b", hnc.ReasonAncestorHalted},
	} {
		lineage, reason := plant(test.forest).Lineage("x"), ""
		if lineage.Halt != nil {
			reason = lineage.Halt.Reason
		}
		if names := strings.Join(lineage.Names, " "); names != test.names || reason != test.reason {
			t.Errorf("%s: have %q %q, want %q %q", test.forest, names, reason, test.names, test.reason)
		}
	}
}

func TestANamespaceThatIsBeingDeletedStaysInItsTreeWithoutItsHierarchyObject(t *testing.T) {
	f := plant("a a>b b/c").settle()
	f.sow("-b")
	f.Remove(f.Hierarchy("b"))
	if names := f.Lineage("c").Names; !slices.Equal(names, []string{"c", "b", "a"}) {
		t.Errorf("the lineage is %v", names)
	}
}

func TestTheNamesOfMissingAncestorsAreAwaited(t *testing.T) {
	f := plant("a a>b b>c never>d").settle()
	f.Remove(f.Namespace("a"))
	if names := f.Awaited(); !slices.Equal(names, []string{"a", "never"}) {
		t.Errorf("awaited: %v", names)
	}
}

// Watches of different kinds arrive in no order, and the index must not depend on it.
func TestTheOrderOfEventsDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom(strings.Fields("a b c d e"))
		word := rapid.Custom(func(t *rapid.T) string {
			return name.Draw(t, "parent") + rapid.SampledFrom([]string{"/", ">", "?"}).Draw(t, "link") + name.Draw(t, "child")
		})
		history := plant(strings.Join(rapid.SliceOfN(word, 1, 12).Draw(t, "words"), " "))
		var objects []metav1.Object
		for _, name := range slices.Sorted(slices.Values(history.Names())) {
			objects = append(objects, history.Namespace(name))
			if hierarchy := history.Hierarchy(name); hierarchy != nil {
				objects = append(objects, hierarchy)
			}
		}
		afresh := NewForest(testScope)
		for _, object := range rapid.Permutation(objects).Draw(t, "order") {
			afresh.Put(object)
		}
		for _, name := range history.Names() {
			if !slices.Equal(history.Lineage(name).Names, afresh.Lineage(name).Names) || named(history.Descendants(name)) != named(afresh.Descendants(name)) {
				t.Fatalf("%s stands elsewhere", name)
			}
		}
	})
}
