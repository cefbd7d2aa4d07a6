package manifest

import (
	"bytes"
	"errors"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/diag"
)

var (
	parserLine  = regexp.MustCompile(`^line (\d+): `)
	jsonComment = regexp.MustCompile(`(?s)^\s*(\{.*\s)?/[/*]`)
	// countsFromZero matches the errors of the library's parser. Those of its scanner count lines from 1.
	countsFromZero = regexp.MustCompile(`: did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
)

// failure describes why the document cannot be read or parsed.
func (d *document) failure(err error) diag.Diagnostic {
	fault := diag.Diagnostic{
		ID: "syntax", Severity: diag.Error, Position: diag.Position{File: d.file.name, Line: d.contentLine},
		Message: strings.TrimPrefix(err.Error(), "yaml: "),
	}
	if found := parserLine.FindStringSubmatch(fault.Message); found != nil {
		line, _ := strconv.Atoi(found[1])
		if countsFromZero.MatchString(fault.Message) {
			line++
		}
		last := bytes.Count(d.text, []byte("\n"))
		fault.Line, fault.Message = d.line+min(line, last)-1, fault.Message[len(found[0]):]
	}
	pathError, unreadable := errors.AsType[*fs.PathError](err)
	switch {
	case unreadable:
		fault.ID, fault.Message = "unreadable", pathError.Err.Error()
	case errors.Is(err, errNoFiles):
		fault.ID = "no-objects"
	case errors.Is(err, errTooLarge):
		fault.ID, fault.Remedy = "over-limit", "write a long List as separate documents"
	case errors.Is(err, errExpands), strings.Contains(fault.Message, "excessive aliasing"):
		fault.ID = "over-limit"
	case errors.Is(err, errTooDeep), strings.Contains(fault.Message, "exceeded max depth"):
		fault.ID, fault.Message = "over-limit", errTooDeep.Error()
	case d.err != nil:
		fault.ID = "unreadable"
	case d.file.inFolder && !d.resemblesObject():
		return d.skipped()
	case errors.Is(err, errTrailing):
		fault.Remedy = "put --- on a line of its own between objects, and end lines with LF or CRLF"
	case jsonComment.Match(d.text):
		fault.Remedy = "JSON has no comments; take them out, or write YAML"
	default:
		fault.Remedy = likelyRemedy(d.text, fault.Message)
	}
	return fault
}

// syntaxSigns lists what in a document is likely to be why it does not parse, since the parser's messages name no cause.
var syntaxSigns = []struct{ sign, remedy string }{
	{"\x00", "save the file as UTF-8, or as UTF-16 with a byte-order mark"},
	{"{{", "if this is a template, render it first, as `helm template` does"},
	{"\n\t", "indent with spaces, not tabs"},
	{"\u00a0", "replace the non-breaking spaces, which come from copying a web page, with plain ones"},
	{"```", "take out the ``` lines of Markdown"},
}

func likelyRemedy(text []byte, message string) string {
	for _, s := range syntaxSigns {
		if bytes.Contains(text, []byte(s.sign)) {
			return s.remedy
		}
	}
	if strings.Contains(message, "expected ','") || strings.Contains(message, "mapping values are not allowed") {
		return "check the indentation and brackets, and put quotes around a value that holds any of : ? [ ] { }"
	}
	return ""
}
