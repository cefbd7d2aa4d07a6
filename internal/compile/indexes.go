package compile

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/admission"
)

// listIndexes adds the bylaws' indexes to the output, each once.
func (r *run) listIndexes() {
	for _, e := range r.sound {
		if e.job.index.IsZero() {
			continue
		}
		i := slices.IndexFunc(r.output.Indexes, func(x admission.Index) bool { return x.Name() == e.job.policy.Reference.Name })
		if i < 0 {
			i, r.output.Indexes = len(r.output.Indexes), append(r.output.Indexes, admission.Index{Plan: e.job.index})
		}
		r.output.Indexes[i].Bylaws = append(r.output.Indexes[i].Bylaws, e.Key())
	}
}
