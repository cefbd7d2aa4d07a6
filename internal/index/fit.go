package index

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// share is the bytes that one namespace takes in a table. With no namespace it is all of a table that cannot be divided.
type share struct {
	table     *packed
	namespace string
	size      int
}

func (p *packed) shares() (shares []share) {
	sizes := map[string]int{}
	for _, g := range p.groups {
		for _, e := range g.entries {
			namespace := e.Namespace
			if p.Key == nil && !p.ByNamespace {
				namespace = "" // Every read needs every row.
			}
			sizes[namespace] += group{key: g.key, entries: []*entry{e}}.size()
		}
	}
	for namespace, size := range sizes {
		shares = append(shares, share{p, namespace, size})
	}
	return shares
}

// fit leaves out the largest shares until the tables fit in the room, so that one tenant's objects cost the others nothing.
func fit(tables []*packed, room int) {
	excess := func() int {
		total := -room
		for _, p := range tables {
			total += sizeOf(p.data)
		}
		return total
	}
	if excess() <= 0 {
		return
	}
	var shares []share
	for _, p := range tables {
		shares = append(shares, p.shares()...)
	}
	slices.SortStableFunc(shares, func(a, b share) int {
		return cmp.Or(cmp.Compare(b.size, a.size), cmp.Compare(a.namespace, b.namespace))
	})
	for over := excess(); over > 0; over = excess() {
		if len(shares) == 0 { // Even the names of the namespaces are too many.
			slices.MaxFunc(tables, func(a, b *packed) int { return cmp.Compare(sizeOf(a.data), sizeOf(b.data)) }).data = nil
			continue
		}
		for ; over > 0 && len(shares) > 0; shares = shares[1:] {
			s := shares[0]
			over, s.table.omitted = over-s.size, append(s.table.omitted, s.namespace)
		}
		for _, p := range tables {
			p.pack(largestFilters / len(tables))
		}
	}
}

func (p *packed) problems() []Problem {
	const advice, mostNamed = "narrow the lookup with a selector, or read fewer fields", 5
	switch {
	case p.data == nil:
		return []Problem{{ReasonFull, fmt.Sprintf("the %d %s do not fit in the index's 1 MiB; %s", len(p.entries), p.Source, advice)}}
	case len(p.omitted) > 0:
		return []Problem{{ReasonFull, fmt.Sprintf("the index's 1 MiB has no room for the %s of %d namespaces, the largest being %s; %s",
			p.Source, len(p.omitted), strings.Join(p.omitted[:min(len(p.omitted), mostNamed)], ", "), advice)}}
	}
	return nil
}
