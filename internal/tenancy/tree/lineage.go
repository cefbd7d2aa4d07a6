package tree

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

// Lineage is the way from a namespace up to its root.
type Lineage struct {
	// Names starts with the namespace. It ends at the root, or where the way breaks off.
	Names []string
	// Halt says why the way does not reach a root. It is nil if it does.
	Halt *metav1.Condition
}

// Root returns the last of the names.
func (l Lineage) Root() string { return l.Names[len(l.Names)-1] }

// Lineage follows the parents of a namespace.
func (f *Forest) Lineage(name string) Lineage {
	names := []string{name}
	halt := func(at int, reason, message string) Lineage {
		if at > 0 {
			reason, message = hnc.ReasonAncestorHalted, fmt.Sprintf("the ancestor %s is halted: %s", names[at], message)
		}
		return Lineage{Names: names, Halt: new(Condition(hnc.ConditionHalted, reason, message))}
	}
	for {
		last := len(names) - 1
		parent := f.parents[names[last]]
		switch at := slices.Index(names, parent); {
		case parent == "":
			return Lineage{Names: names}
		case at >= 0:
			return halt(at, hnc.ReasonInCycle, fmt.Sprintf("its parents form the cycle %s -> %s; give one of them another parent",
				strings.Join(names[at:], " -> "), parent))
		case !f.scope.Includes(parent):
			return halt(last, hnc.ReasonIllegalParent, fmt.Sprintf("its parent %q is excluded from trees; give it another parent", parent))
		case f.namespaces[parent] == nil:
			return halt(last, hnc.ReasonParentMissing, fmt.Sprintf("its parent %q does not exist; create that, or give it another parent", parent))
		}
		names = append(names, parent)
	}
}

// Awaited returns, in order, the names that namespaces give as a parent or ancestor although no
// namespace has them. Whoever makes a namespace of such a name governs those below it.
func (f *Forest) Awaited() []string {
	names := sets.New[string]()
	for name, namespace := range f.namespaces {
		if terminating(namespace) {
			continue
		}
		for _, ancestor := range append(Ancestors(namespace.Labels), f.parents[name]) {
			if ancestor != "" && f.namespaces[ancestor] == nil {
				names.Insert(ancestor)
			}
		}
	}
	return sets.List(names)
}

// Ancestors returns the ancestors that the labels of a namespace name, nearest first.
func Ancestors(labels map[string]string) []string {
	depths := depths(labels)
	maps.DeleteFunc(depths, func(_ string, depth int) bool { return depth == 0 })
	return slices.SortedFunc(maps.Keys(depths), func(a, b string) int {
		return cmp.Or(cmp.Compare(depths[a], depths[b]), cmp.Compare(a, b))
	})
}

// depths reads tree labels.
func depths(labels map[string]string) map[string]int {
	found := map[string]int{}
	for key, value := range labels {
		if name, ok := strings.CutSuffix(key, hnc.LabelTreeSuffix); ok {
			if depth, err := strconv.Atoi(value); err == nil && depth >= 0 {
				found[name] = depth
			}
		}
	}
	return found
}
