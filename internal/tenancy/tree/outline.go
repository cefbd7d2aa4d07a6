package tree

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

// Outline is some trees as people want to see them. It is what `bylaw tree -o json` prints.
type Outline struct {
	ClusterBylaws []Policy `json:"clusterBylaws"`
	Trees         []*Node  `json:"trees"`
}

// Node is a namespace, or an anchor that has none.
type Node struct {
	Name string `json:"name"`
	// Ancestors is set on the top of a subtree, nearest first.
	Ancestors    []string `json:"ancestors,omitempty"`
	Subnamespace bool     `json:"subnamespace"`
	// SelfService is true if the namespace was opened, which holds for those below it too.
	SelfService            bool `json:"selfService,omitempty"`
	AllowCascadingDeletion bool `json:"allowCascadingDeletion,omitempty"`
	Deleting               bool `json:"deleting,omitempty"`
	// Anchor is the status of the anchor, if there is one.
	Anchor     *hnc.SubnamespaceAnchorStatus `json:"anchor,omitempty"`
	Conditions []metav1.Condition            `json:"conditions,omitempty"`
	// Bylaws holds those of the namespace, and on the top of a subtree those of its ancestors too.
	Bylaws   []Policy `json:"bylaws,omitempty"`
	Children []*Node  `json:"children,omitempty"`
}

// Policy is a bylaw in brief.
type Policy struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Action    string `json:"action"`
	// Enforced is true if its current generation is proven to be in force.
	Enforced bool `json:"enforced"`
}

// Outline describes the subtrees of some namespaces, or without any, every tree.
func (f *Forest) Outline(policies []Policy, tops ...string) Outline {
	o := outliner{Forest: f, policies: map[string][]Policy{}, seen: sets.New[string]()}
	for _, policy := range policies {
		o.policies[policy.Namespace] = append(o.policies[policy.Namespace], policy)
	}
	outline := Outline{ClusterBylaws: append([]Policy{}, o.policies[""]...), Trees: []*Node{}}
	for _, name := range tops {
		o.seen.Clear()
		top := o.node(name)
		top.Ancestors = f.Lineage(name).Names[1:]
		for _, ancestor := range top.Ancestors {
			top.Bylaws = slices.Concat(o.policies[ancestor], top.Bylaws)
		}
		outline.Trees = append(outline.Trees, top)
	}
	if len(tops) > 0 {
		return outline
	}
	for _, name := range slices.Sorted(maps.Keys(f.namespaces)) {
		// A cycle has no root, and is drawn from wherever its lineage ends.
		if root := f.Lineage(name).Root(); !o.seen.Has(root) && f.scope.Includes(root) {
			outline.Trees = append(outline.Trees, o.node(root))
		}
	}
	slices.SortFunc(outline.Trees, byName)
	return outline
}

type outliner struct {
	*Forest
	policies map[string][]Policy
	seen     sets.Set[string]
}

func (o outliner) node(name string) *Node {
	o.seen.Insert(name)
	node := &Node{Name: name, Bylaws: o.policies[name], Deleting: o.deletionRequested(name), SelfService: o.isOpened(name)}
	if namespace := o.namespaces[name]; namespace != nil {
		node.Subnamespace = SubnamespaceOf(namespace) != ""
	}
	if anchor := o.Anchor(name); anchor != nil {
		node.Anchor = &anchor.Status
	}
	if hierarchy := o.hierarchies[name]; hierarchy != nil {
		node.AllowCascadingDeletion, node.Conditions = hierarchy.Spec.AllowCascadingDeletion, hierarchy.Status.Conditions
	}
	for child := range o.children[name] {
		if !o.seen.Has(child) {
			node.Children = append(node.Children, o.node(child))
		}
	}
	for child, anchor := range o.anchors[name] {
		if o.Anchor(child) != anchor {
			node.Children = append(node.Children, &Node{Name: child, Subnamespace: true, Anchor: &anchor.Status, Deleting: terminating(anchor)})
		}
	}
	slices.SortStableFunc(node.Children, byName)
	return node
}

func byName(a, b *Node) int { return cmp.Compare(a.Name, b.Name) }
