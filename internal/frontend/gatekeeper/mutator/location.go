package mutator

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// step is a part of a location: a field, or the items of a list that have a value under a key.
type step struct {
	field  string
	isItem bool
	// value is a string or an int64. It is nil for *.
	value any
}

const word = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\w-]+`

var (
	fieldStep = regexp.MustCompile(`^\s*(` + word + `)\s*(?:\[\s*(` + word + `)\s*:\s*(\*|` + word + `)\s*\]\s*)?(\.|$)`)
	escaped   = regexp.MustCompile(`\\(.)`)
)

// parseLocation reads a path such as spec.containers[name: *].image.
func parseLocation(text string) (steps []step, err error) {
	for rest, more := text, true; more; {
		found := fieldStep.FindStringSubmatch(rest)
		if found == nil {
			return nil, fmt.Errorf("%q is not a location such as spec.containers[name: *].image", text)
		}
		steps = append(steps, step{field: unquote(found[1])})
		if item := (step{field: unquote(found[2]), isItem: true}); found[2] != "" {
			if number, err := strconv.ParseInt(found[3], 10, 64); err == nil {
				item.value = number
			} else if found[3] != "*" {
				item.value = unquote(found[3])
			}
			steps = append(steps, item)
		}
		rest, more = rest[len(found[0]):], found[4] != ""
	}
	if last := steps[len(steps)-1]; last.isItem && last.value == nil {
		return nil, errors.New("a location cannot end in *")
	}
	return steps, nil
}

func unquote(word string) string {
	if !strings.HasPrefix(word, `"`) && !strings.HasPrefix(word, "'") {
		return word
	}
	return escaped.ReplaceAllString(word[1:len(word)-1], "$1")
}
