package enforce

import "github.com/bylaw-dev/bylaw/internal/tenancy/tree"

// Caps bounds what the tenants of one tree of namespaces can make every API server hold.
type Caps struct {
	// Bylaws is the most Bylaws, and Bytes the most JSON in them and their parameters.
	Bylaws, Bytes int
}

// apply refuses the candidates that their trees have no room for. Room goes first to what is in force,
// so that no newcomer, move or lower cap displaces a rule, and then to the oldest. The Bylaws of deeper
// namespaces take none of a candidate's room.
func (limit Caps) apply(candidates []*candidate, places map[string]place, lastGood func(*version) *version) {
	count, bytes := tree.Usage{}, tree.Usage{}
	charge := func(level tree.Level, v *version, sign int) {
		if v != nil {
			count[level] += sign
			bytes[level] += sign * v.size
		}
	}
	for _, c := range candidates {
		charge(places[c.Namespace], lastGood(c.version), 1)
	}
	for _, c := range candidates {
		if c.Namespace == "" || !c.accepted() {
			continue
		}
		level, old := places[c.Namespace], lastGood(c.version)
		grows := c.size
		if old != nil {
			grows -= old.size
		}
		switch {
		case old == nil && count.At(level) >= limit.Bylaws:
			c.refuse(overCap, "", "the tree of %s may hold %d Bylaws, and is full; merge or delete some", level.Root, limit.Bylaws)
		case grows > 0 && bytes.At(level)+grows > limit.Bytes:
			c.refuse(overCap, "", "the Bylaws in the tree of %s may hold %d bytes with their parameters, and this one would make it %d",
				level.Root, limit.Bytes, bytes.At(level)+grows)
		default:
			charge(level, old, -1)
			charge(level, c.version, 1)
		}
	}
}
