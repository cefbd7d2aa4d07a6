package convert

import (
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Origins says where the fields of a bylaw came from. The first is that of the whole bylaw.
type Origins []Origin

// Origin ties a field of a bylaw, and all below it, to a source. The empty field is the whole bylaw.
type Origin struct {
	Field  fieldpath.Path
	Source Source
}

// Add records where a field came from.
func (o *Origins) Add(field fieldpath.Path, source Source) { *o = append(*o, Origin{field, source}) }

// Locate returns the position of the source of the field, or of its nearest ancestor that has one.
func (o Origins) Locate(field fieldpath.Path) diag.Position {
	nearest := o[0]
	for _, origin := range o {
		if field.HasPrefix(origin.Field) && len(origin.Field) > len(nearest.Field) {
			nearest = origin
		}
	}
	return nearest.Source.Position()
}
