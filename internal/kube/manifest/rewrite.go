package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/delta"
)

var errUneditable = errors.New("the document is written in a way that cannot be edited without changing its meaning")

// Edit is new content for an object that Parse returned.
type Edit struct {
	Object *Object
	Fields map[string]any
}

// Rewrite returns the text of a file with some of its objects edited. The lines that hold no change
// stay as they are, and so do comments, the order of keys, line ends and the encoding. A document in
// which an alias would carry a change elsewhere is written anew, with its aliases spelt out.
func Rewrite(data []byte, edits []Edit) ([]byte, error) {
	if len(edits) == 0 {
		return data, nil
	}
	codec := encodingOf(data)
	text, err := codec.NewDecoder().Bytes(data)
	if err != nil {
		return nil, err
	}
	byDocument := map[*document][]Edit{}
	for _, e := range edits {
		byDocument[e.Object.source] = append(byDocument[e.Object.source], e)
	}
	var splices []splice
	for d, edits := range byDocument {
		own, err := d.rewrite(edits)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", edits[0].Object.Position(), err)
		}
		for _, s := range own {
			splices = append(splices, splice{s.from + d.line - 1, s.to + d.line - 1, s.lines})
		}
	}
	lineEnd := "\n"
	if bytes.Contains(text, []byte("\r\n")) {
		lineEnd = "\r\n"
	}
	return codec.NewEncoder().Bytes(apply(text, splices, lineEnd))
}

func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte("\uFEFF")):
		return unicode.UTF8BOM
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return encoding.Nop
}

// splice replaces the lines from one up to another, counted from 0.
type splice struct {
	from, to int
	lines    []string
}

// apply makes splices that do not overlap. Those that insert at one line keep their order.
func apply(text []byte, splices []splice, lineEnd string) []byte {
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) })
	lines := slices.Collect(strings.Lines(string(text)))
	var out bytes.Buffer
	done := 0
	for _, s := range splices {
		out.WriteString(strings.Join(lines[done:max(done, s.from)], ""))
		if out.Len() > 0 && !bytes.HasSuffix(out.Bytes(), []byte("\n")) {
			out.WriteString(lineEnd)
		}
		if s.from < s.to && strings.HasPrefix(lines[s.from], "--- ") {
			out.WriteString("---" + lineEnd)
		}
		for _, line := range s.lines {
			out.WriteString(line + lineEnd)
		}
		done = s.to
	}
	out.WriteString(strings.Join(lines[done:], ""))
	return out.Bytes()
}

// rewrite returns the splices for a document. It reads each attempt back, and so never changes more than it was asked to.
func (d *document) rewrite(edits []Edit) ([]splice, error) {
	before, _, err := d.value()
	if err != nil {
		return nil, err
	}
	after := runtime.DeepCopyJSONValue(before)
	for _, e := range edits {
		written := after
		for _, step := range e.Object.within {
			if items, ok := written.([]any); ok {
				written = items[step.Index]
			} else {
				written = written.(map[string]any)[step.Key]
			}
		}
		// The items of a typed list need no apiVersion and kind, and gain none.
		fields := written.(map[string]any)
		carried := delta.Carry(fields, e.Object.Object, e.Fields).(map[string]any)
		if !reflect.DeepEqual(fields, carried) {
			clear(fields)
			maps.Copy(fields, carried)
		}
	}
	if d.tree() == nil {
		return nil, errUneditable
	}
	e := newEditor(d)
	for _, attempt := range []func(before, after any) []splice{e.inPlace, e.anew} {
		splices := attempt(before, after)
		result := &document{text: apply(d.text, splices, "\n"), isJSON: d.isJSON}
		if value, _, err := result.value(); err == nil && reflect.DeepEqual(value, after) {
			return splices, nil
		}
	}
	return nil, errUneditable
}

// Text is a whole file, with the objects in it.
type Text struct {
	Name        string
	Data        []byte
	Objects     []*Object
	Diagnostics diag.List
}

// Texts reads the files one by one, for Rewrite.
func (in *Input) Texts() iter.Seq[Text] {
	return func(yield func(Text) bool) {
		for _, f := range in.files {
			text := Text{Name: f.name}
			stream, err := f.open()
			if err == nil {
				text.Data, err = io.ReadAll(stream)
				err = errors.Join(err, stream.Close())
			}
			text.Objects, text.Diagnostics = collect(func(yield func(*document) bool) {
				if err != nil {
					yield(&document{file: f, err: err})
				} else {
					split(f, bytes.NewReader(text.Data), yield)
				}
			})
			if !yield(text) {
				return
			}
		}
	}
}
