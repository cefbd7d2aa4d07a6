package enforce

import (
	"context"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

// Caps bounds what the tenants of one tree of namespaces can make every API server hold.
type Caps struct {
	// Bylaws is the most Bylaws, and Bytes the most JSON in them and their parameters.
	Bylaws, Bytes int
}

// apply refuses the candidates that their trees have no room for, and reports whether there were any.
// Room goes first to what is in force, so that no newcomer, move or lower cap displaces a rule, and
// then to the oldest.
func (limit Caps) apply(ctx context.Context, namespaces client.Reader, candidates []*candidate, lastGood func(*version) *version) (over bool, err error) {
	roots, used := map[string]string{}, map[string]Caps{}
	for _, c := range candidates {
		if c.Namespace == "" {
			continue
		}
		var namespace corev1.Namespace
		if err := namespaces.Get(ctx, client.ObjectKey{Name: c.Namespace}, &namespace); client.IgnoreNotFound(err) != nil {
			return false, err
		}
		root := rootOf(c.Namespace, namespace.Labels)
		roots[c.Namespace], used[root] = root, used[root].plus(lastGood(c.version), 1)
	}
	for _, c := range candidates {
		root, ok := roots[c.Namespace]
		if !ok || !c.accepted() {
			continue
		}
		before := used[root]
		switch after := before.plus(lastGood(c.version), -1).plus(c.version, 1); {
		case after.Bylaws > max(limit.Bylaws, before.Bylaws):
			c.refuse(overCap, "", "the tree of %s may hold %d Bylaws, and is full; merge or delete some", root, limit.Bylaws)
		case after.Bytes > max(limit.Bytes, before.Bytes):
			c.refuse(overCap, "", "the Bylaws in the tree of %s may hold %d bytes with their parameters, and this one would make it %d", root, limit.Bytes, after.Bytes)
		default:
			used[root] = after
		}
		over = over || !c.accepted()
	}
	return over, nil
}

func (limit Caps) plus(v *version, sign int) Caps {
	if v == nil {
		return limit
	}
	return Caps{Bylaws: limit.Bylaws + sign, Bytes: limit.Bytes + sign*v.size}
}

// rootOf returns the farthest ancestor that a namespace's tree labels name.
func rootOf(namespace string, labels map[string]string) string {
	root, farthest := namespace, 0
	for key, value := range labels {
		ancestor, isTreeLabel := strings.CutSuffix(key, hnc.LabelTreeSuffix)
		if depth, _ := strconv.Atoi(value); isTreeLabel && depth > farthest {
			root, farthest = ancestor, depth
		}
	}
	return root
}
