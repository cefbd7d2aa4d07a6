// Package fieldpath reads and writes paths into objects, such as
// spec.containers[1].image, containers[*].env[*] and metadata.labels["a.b/c"].
package fieldpath

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// MaxSteps is the length of the longest path that Parse accepts.
const MaxSteps = 64

// Kind tells the three sorts of step apart.
type Kind int

// The kinds of step.
const (
	// Key leads to a field of an object or an entry of a map.
	Key Kind = iota
	// Index leads to one item of a list.
	Index
	// Each leads to every item of a list or every entry of a map.
	Each
)

// Step is one part of a path.
type Step struct {
	Kind  Kind
	Key   string
	Index int
}

// Path leads from an object to values in it. The empty path is the object itself.
type Path []Step

// Of returns the path through the given keys.
func Of(keys ...string) Path { return Path(nil).Key(keys...) }

// Key returns a copy of the path that goes on through the given keys.
func (p Path) Key(keys ...string) Path {
	longer := slices.Clip(p)
	for _, key := range keys {
		longer = append(longer, Step{Key: key})
	}
	return longer
}

// Index returns a copy of the path that goes on to an item of a list.
func (p Path) Index(i int) Path { return append(slices.Clip(p), Step{Kind: Index, Index: i}) }

// Each returns a copy of the path that goes on to every item or entry.
func (p Path) Each() Path { return append(slices.Clip(p), Step{Kind: Each}) }

// HasPrefix reports whether the path starts with the steps of another.
func (p Path) HasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// PlainKey is the pattern of the keys that are written without brackets.
const PlainKey = `[A-Za-z0-9_-]+`

var (
	plainKey = regexp.MustCompile(`^` + PlainKey)
	bracket  = regexp.MustCompile(`^\[(?:(\*)|([0-9]{1,9})|("(?:[^"\\]|\\.)*")|'([^']*)')\]`)
)

// String returns the text that Parse reads back as the same path.
func (p Path) String() string {
	var text strings.Builder
	for i, step := range p {
		switch {
		case step.Kind == Each:
			text.WriteString("[*]")
		case step.Kind == Index:
			fmt.Fprintf(&text, "[%d]", step.Index)
		case step.Key == "" || plainKey.FindString(step.Key) != step.Key:
			fmt.Fprintf(&text, "[%q]", step.Key)
		case i == 0:
			text.WriteString(step.Key)
		default:
			text.WriteString("." + step.Key)
		}
	}
	return text.String()
}

// Parse reads a path. A leading dot, as kubectl's JSONPath has it, is allowed.
func Parse(text string) (Path, error) {
	var path Path
	for rest := text; rest != ""; {
		if len(path) == MaxSteps {
			return nil, fmt.Errorf("the path has more than %d steps", MaxSteps)
		}
		step, length, err := nextStep(rest, len(path) == 0)
		if err != nil {
			return nil, fmt.Errorf("at %q: %w", rest, err)
		}
		path, rest = append(path, step), rest[length:]
	}
	return path, nil
}

func nextStep(text string, first bool) (step Step, length int, err error) {
	if text[0] != '[' {
		rest, dotted := strings.CutPrefix(text, ".")
		key := plainKey.FindString(rest)
		if key == "" || !dotted && !first {
			return Step{}, 0, errors.New(`expected a field name; write a key with other characters as ["a.b/c"]`)
		}
		return Step{Key: key}, len(text) - len(rest) + len(key), nil
	}
	found := bracket.FindStringSubmatch(text)
	switch {
	case found == nil:
		return Step{}, 0, errors.New(`expected [*], [0] or ["key"]`)
	case found[1] != "":
		step.Kind = Each
	case found[2] != "":
		step.Kind = Index
		step.Index, err = strconv.Atoi(found[2])
	case found[3] != "":
		step.Key, err = strconv.Unquote(found[3])
	default:
		step.Key = found[4]
	}
	return step, len(found[0]), err
}
