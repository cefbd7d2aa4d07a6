// Package ownership decides where the violations of live objects are reported: each once, on the
// top of its chain of owners.
package ownership

import (
	"cmp"
	"slices"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bylaw-dev/bylaw/internal/eval"
)

// Finding is a finding that is stored once, however many Pods have it.
type Finding = unique.Handle[eval.Finding]

// Violation is a finding and the object that has it.
type Violation struct {
	Finding
	In *Object
}

// Tree is an object that has no owner, with the violations of its own and of all that it owns.
type Tree struct {
	Top        *Object
	Violations []Violation
}

// Lookup returns the object with the kind and name of a reference, in the namespace of the object
// that holds the reference. It returns nil if there is none.
type Lookup func(holder *Object, owner metav1.OwnerReference) *Object

// maxDepth is far more owners than any real object has above it.
const maxDepth = 32

// Fold gathers findings on the tops of their objects' chains, oldest top first. It leaves out a
// finding that an object only repeats from the template it was made from, or from another Pod of
// the same owner, and the findings of what an owner keeps as history.
func Fold(findings map[*Object][]Finding, lookup Lookup) []Tree {
	var members []member
	for object := range findings {
		if chain := chainOf(object, lookup); !isHistory(chain) {
			members = append(members, member{chain, sourceOf(chain)})
		}
	}
	// An owner comes before what it owns, and so keeps the violation. After that the oldest
	// does, which changes least as Pods come and go.
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(older(a.top(), b.top()), cmp.Compare(len(a.chain), len(b.chain)), older(a.chain[0], b.chain[0]))
	})

	var trees []Tree
	for len(members) > 0 {
		top := members[0].top()
		end := slices.IndexFunc(members, func(m member) bool { return m.top() != top })
		if end < 0 {
			end = len(members)
		}
		trees = append(trees, Tree{Top: top, Violations: distinct(members[:end], findings)})
		members = members[end:]
	}
	return trees
}

// member is an object, followed by its owners.
type member struct {
	chain []*Object
	// source is the object whose pod template the first one was made from, or else the first one itself.
	source *Object
}

func (m member) top() *Object { return m.chain[len(m.chain)-1] }

func older(a, b *Object) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
}

// chainOf returns an object and its owners. In a cycle of owners, the oldest is the top.
func chainOf(object *Object, lookup Lookup) []*Object {
	chain := []*Object{object}
	for owner := ownerOf(object, lookup); owner != nil && len(chain) < maxDepth; owner = ownerOf(owner, lookup) {
		if start := slices.Index(chain, owner); start >= 0 {
			return chain[:slices.Index(chain, slices.MinFunc(chain[start:], older))+1]
		}
		chain = append(chain, owner)
	}
	return chain
}

// ownerOf checks the UID, since a name may have passed to another object or been made up.
func ownerOf(object *Object, lookup Lookup) *Object {
	for _, reference := range object.Owners {
		if owner := lookup(object, reference); owner != nil && owner.UID == reference.UID {
			return owner
		}
	}
	return nil
}

// isHistory reports whether an object, or an owner of it below the top, has had its turn.
func isHistory(chain []*Object) bool {
	return slices.ContainsFunc(chain[:len(chain)-1], func(object *Object) bool { return object.Spent })
}

func sourceOf(chain []*Object) *Object {
	i := 0
	for i+1 < len(chain) && (chain[i].isPod() || len(chain[i].templates) > 0 && len(chain[i+1].templates) > 0) {
		i++
	}
	return chain[i]
}

// fault is what the copies of one violation have in common. They may differ in the message, which
// can quote a name, and in indexes, which shift when a webhook injects a container.
type fault struct {
	source                    types.UID
	owner, policy, rule, path string
	result                    eval.Outcome
}

// distinct returns each fault as often as the member that has it most often.
func distinct(members []member, findings map[*Object][]Finding) []Violation {
	var violations []Violation
	reported := map[fault]int{}
	for _, m := range members {
		object, own := m.chain[0], map[fault]int{}
		for _, handle := range findings[object] {
			f := handle.Value()
			key := fault{m.source.UID, f.Owner, f.Policy, f.Rule, object.podPath(f.Path), f.Result}
			if own[key]++; own[key] > reported[key] {
				reported[key]++
				violations = append(violations, Violation{handle, object})
			}
		}
	}
	return violations
}
