package report

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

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

// stream writes a JSON document piece by piece. A list has one item to a line.
type stream struct {
	out     *bufio.Writer
	buffer  bytes.Buffer
	started bool
	err     error
}

func (s *stream) raw(text string) { fmt.Fprint(s.out, text) }

func (s *stream) value(value any) {
	s.buffer.Reset()
	encoder := json.NewEncoder(&s.buffer)
	encoder.SetEscapeHTML(false)
	s.err = cmp.Or(s.err, encoder.Encode(value))
	_, err := s.out.Write(bytes.TrimSuffix(s.buffer.Bytes(), []byte("\n")))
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
