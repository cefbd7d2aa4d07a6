package policy

import (
	"errors"
	"slices"
	"strings"
)

// MessagePart is a run of plain text in a message, or the source of one ${…}.
type MessagePart struct {
	Text string
	CEL  bool
}

// SplitMessage takes a message template apart.
func SplitMessage(template string) ([]MessagePart, error) {
	var parts []MessagePart
	for template != "" {
		text, rest, found := strings.Cut(template, "${")
		if found && strings.HasSuffix(text, "$") {
			parts, template = append(parts, MessagePart{Text: text + "{"}), rest
			continue
		}
		if text != "" {
			parts = append(parts, MessagePart{Text: text})
		}
		if !found {
			break
		}
		end := closingBrace(rest)
		if end < 0 {
			return nil, errors.New("a ${ is never closed; to write those characters themselves, use $${")
		}
		parts, template = append(parts, MessagePart{Text: rest[:end], CEL: true}), rest[end+1:]
	}
	return parts, nil
}

// IsComputed reports whether a template holds CEL.
func IsComputed(template string) bool {
	parts, _ := SplitMessage(template)
	return slices.ContainsFunc(parts, func(part MessagePart) bool { return part.CEL })
}

// closingBrace finds the brace that ends an expression, passing over its maps, strings and comments.
func closingBrace(source string) int {
	depth := 0
	for i := 0; i < len(source); i++ {
		switch source[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth < 0 {
				return i
			}
		case '"', '\'':
			i = closingQuote(source, i)
		case '/':
			if line, _, ended := strings.Cut(source[i:], "\n"); ended && strings.HasPrefix(line, "//") {
				i += len(line)
			}
		}
	}
	return -1
}

// closingQuote returns the index of the last character of the CEL string that opens at start.
func closingQuote(source string, start int) int {
	quote := source[start : start+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(source[start:], triple) {
		quote = triple
	}
	raw := start > 0 && (source[start-1] == 'r' || source[start-1] == 'R')
	for i := start + len(quote); i < len(source); i++ {
		if source[i] == '\\' && !raw {
			i++
		} else if strings.HasPrefix(source[i:], quote) {
			return i + len(quote) - 1
		}
	}
	return len(source)
}
