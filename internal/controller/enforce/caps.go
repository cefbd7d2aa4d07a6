package enforce

// Caps bounds what the tenants of one tree of namespaces can make every API server hold.
type Caps struct {
	// Bylaws is the most Bylaws, and Bytes the most JSON in them and their parameters.
	Bylaws, Bytes int
}

// apply refuses the candidates that their trees have no room for. Room goes first to what is in force,
// so that no newcomer, move or lower cap displaces a rule, and then to the oldest.
func (limit Caps) apply(candidates []*candidate, places map[string]place, lastGood func(*version) *version) {
	used := map[string]Caps{}
	for _, c := range candidates {
		root := places[c.Namespace].root
		used[root] = used[root].plus(lastGood(c.version), 1)
	}
	for _, c := range candidates {
		if c.Namespace == "" || !c.accepted() {
			continue
		}
		root := places[c.Namespace].root
		before := used[root]
		switch after := before.plus(lastGood(c.version), -1).plus(c.version, 1); {
		case after.Bylaws > max(limit.Bylaws, before.Bylaws):
			c.refuse(overCap, "", "the tree of %s may hold %d Bylaws, and is full; merge or delete some", root, limit.Bylaws)
		case after.Bytes > max(limit.Bytes, before.Bytes):
			c.refuse(overCap, "", "the Bylaws in the tree of %s may hold %d bytes with their parameters, and this one would make it %d", root, limit.Bytes, after.Bytes)
		default:
			used[root] = after
		}
	}
}

func (limit Caps) plus(v *version, sign int) Caps {
	if v == nil {
		return limit
	}
	return Caps{Bylaws: limit.Bylaws + sign, Bytes: limit.Bytes + sign*v.size}
}
