package settings

import (
	"regexp"
	"slices"
	"strings"
)

const wildcard = "*"

// Kind is a kind as Kyverno writes it, in a match or in resourceFilters. Each part is a glob.
type Kind struct{ Group, Version, Kind, Subresource string }

var versionName = regexp.MustCompile(`^(v\d((alpha|beta)\d)?|\*)$`)

// ParseKind reads [[group/]version/]Kind[/subresource], where a dot may stand for the last slash.
func ParseKind(text string) (Kind, bool) {
	parts := strings.Split(text, "/")
	parts = append(parts[:len(parts)-1], strings.Split(parts[len(parts)-1], ".")...)
	versioned := versionName.MatchString(parts[0])
	switch {
	case slices.Contains(parts[1:], "") || len(parts) > 4 || text == "":
		return Kind{}, false
	case len(parts) == 1:
		parts = []string{wildcard, wildcard, parts[0], ""}
	case len(parts) == 2 && (!versioned || parts[0] == wildcard && strings.ToLower(parts[1]) == parts[1]):
		parts = []string{wildcard, wildcard, parts[0], parts[1]}
	case len(parts) < 4 && versioned:
		parts = slices.Concat([]string{wildcard}, parts, []string{""})
	}
	parts = append(parts, "")
	return Kind{parts[0], parts[1], parts[2], parts[3]}, true
}
