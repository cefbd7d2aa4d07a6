package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bylaw-dev/bylaw/internal/diag"
)

// document is the text between two separators.
type document struct {
	file *file
	text []byte
	// line is the line of the file on which the text starts, and contentLine its first that is not blank or a comment.
	line, contentLine int
	// isJSON is true if the content starts as a JSON object does.
	isJSON bool
	// err says why the file could not be read from here on.
	err error
	// shift turns the lines of a pipe into those of the template that Helm names as the source.
	shift int

	// made and notices stand instead of a text for what was added to an input.
	made    *Object
	notices diag.List

	parseTree sync.Once
	root      *yamlv3.Node
}

// split cuts a stream into documents, and leaves out those without content. It stands in for
// apimachinery's YAMLReader, which counts no lines and has no limit. It reports whether to go on.
func split(from *file, stream io.Reader, yield func(*document) bool) bool {
	lines := bufio.NewScanner(transform.NewReader(stream, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, MaxDocumentBytes)
	lines.Split(scanLinesOnce())
	current, text := &document{file: from, line: 1}, []byte(nil)
	flush := func(nextLine int) bool {
		done := current
		done.text = cloneAsUTF8(text)
		current, text = &document{file: from, line: nextLine}, text[:0]
		return done.contentLine == 0 || yield(done)
	}
	for number := 1; len(text) <= MaxDocumentBytes && lines.Scan(); number++ {
		// Files that were joined bring their byte-order marks along.
		line := bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))
		rest, separates := cutSeparator(line)
		if (separates || current.isJSON && startsNextJSON(text, line)) && !flush(number) {
			return false
		}
		if current.contentLine == 0 {
			rest = current.noteContent(rest, number)
		}
		text = append(append(text, rest...), '\n')
	}
	if current.err = lines.Err(); len(text) > MaxDocumentBytes || errors.Is(current.err, bufio.ErrTooLong) {
		current.err = errTooLarge
	}
	if current.err != nil {
		return yield(current)
	}
	return flush(0)
}

// cloneAsUTF8 replaces the bytes that are not UTF-8, as kubectl's decoder does. That is slow, and seldom needed.
func cloneAsUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return bytes.Clone(text)
	}
	valid, _ := unicode.UTF8.NewDecoder().Bytes(text) // It replaces, and never fails.
	return valid
}

// scanLinesOnce is bufio.ScanLines, which searches a line from its start after every read. On minified JSON that takes minutes.
func scanLinesOnce() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

// cutSeparator returns what follows the marker on a line that starts or ends a document, or else the line.
func cutSeparator(line []byte) (rest []byte, found bool) {
	marked := bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("..."))
	if marked && (len(line) == 3 || line[3] == ' ' || line[3] == '\t' || line[3] == '#') {
		return bytes.TrimSpace(line[3:]), true
	}
	return line, false
}

// startsNextJSON finds the seam between JSON objects that follow each other, as jq prints them.
func startsNextJSON(before, line []byte) bool {
	return bytes.HasPrefix(line, []byte("{")) && bytes.HasSuffix(bytes.TrimSpace(before), []byte("}"))
}

// otherLineBreaks end a comment in YAML, though kubectl cuts no stream at them.
const otherLineBreaks = "\r\u0085\u2028\u2029"

// noteContent records the line if the content starts on it, and returns what to keep of it.
func (d *document) noteContent(line []byte, number int) []byte {
	content := bytes.TrimSpace(line)
	if source, found := bytes.CutPrefix(content, []byte("# Source: ")); found && d.file.piped {
		d.file, d.shift = &file{input: d.file.input, name: string(source)}, number
		d.line -= number
	}
	remark := bytes.HasPrefix(content, []byte("#")) || bytes.HasPrefix(line, []byte("%YAML"))
	if len(content) == 0 || remark && !bytes.ContainsAny(content, otherLineBreaks) {
		return nil
	}
	d.contentLine, d.isJSON = number-d.shift, content[0] == '{'
	return line
}
