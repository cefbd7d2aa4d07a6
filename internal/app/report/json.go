package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
)

// JSON writes a value as an indented document.
func JSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// compactJSON returns a value as JSON on one line.
func compactJSON(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

// stream writes a JSON document piece by piece. A list has one item to a line.
type stream struct {
	out     *bufio.Writer
	started bool
	err     error
}

func (s *stream) raw(text string) { fmt.Fprint(s.out, text) }

func (s *stream) value(value any) {
	text, err := compactJSON(value)
	s.raw(text)
	s.err = cmp.Or(s.err, err)
}

// item adds to the list that is open.
func (s *stream) item(value any) {
	if s.started {
		s.raw(",")
	}
	s.raw("\n  ")
	s.value(value)
	s.started = true
}

func (s *stream) closeList() {
	if s.started {
		s.raw("\n")
	}
	s.raw("]")
	s.started = false
}

// jsonFormat lists every object, in input order.
type jsonFormat struct{ stream }

func newJSON(out *bufio.Writer, _ Options) format {
	j := &jsonFormat{stream{out: out}}
	j.raw(`{"objects": [`)
	return j
}

func (j *jsonFormat) add(object check.Object) { j.item(object) }

func (j *jsonFormat) finish(tally Tally, diagnostics diag.List) error {
	j.closeList()
	j.raw(`, "diagnostics": [`)
	for _, d := range diagnostics {
		j.item(d)
	}
	j.closeList()
	j.raw(`, "summary": `)
	j.value(Tally{eval.Allow: tally[eval.Allow], eval.Warn: tally[eval.Warn], eval.Deny: tally[eval.Deny], eval.Unknown: tally[eval.Unknown]})
	j.raw("}\n")
	return j.err
}
