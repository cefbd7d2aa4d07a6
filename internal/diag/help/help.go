// Package help explains the ids of diagnostics. Its YAML files, one for each area, are the table
// behind both `bylaw help ID` and docs/diagnostics.md.
package help

import (
	"cmp"
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"
)

// Entry explains one id.
type Entry struct {
	ID string `json:"id"`
	// Means says what is wrong, Example shows an input that gives the diagnostic, and Fix says what to do.
	Means   string `json:"means"`
	Example string `json:"example"`
	Fix     string `json:"fix"`
	// Details, if any, lists the exact limits or cases behind the id, in lines that fit a terminal.
	Details string `json:"details,omitempty"`
}

//go:embed *.yaml
var files embed.FS

// The files are part of the program, so a fault in one is a panic.
var entries = sync.OnceValue(func() (all []Entry) {
	areas, err := files.ReadDir(".")
	utilruntime.Must(err)
	for _, area := range areas {
		data, err := files.ReadFile(area.Name())
		utilruntime.Must(err)
		var some []Entry
		utilruntime.Must(yaml.UnmarshalStrict(data, &some))
		all = append(all, some...)
	}
	slices.SortFunc(all, func(a, b Entry) int { return cmp.Compare(a.ID, b.ID) })
	return all
})

// Entries returns all entries, by id. Do not change the result.
func Entries() []Entry { return entries() }

// Find returns the entry for an id.
func Find(id string) (Entry, bool) {
	if i := slices.IndexFunc(entries(), func(e Entry) bool { return e.ID == id }); i >= 0 {
		return entries()[i], true
	}
	return Entry{}, false
}

// Explain returns what `bylaw help` prints for an id, or for the topic "diagnostics", which lists them all.
func Explain(topic string) (text string, found bool) {
	if topic != "diagnostics" {
		entry, found := Find(topic)
		return entry.String(), found
	}
	for _, e := range entries() {
		text += fmt.Sprintf("%-24s %s\n", e.ID, e.summary())
	}
	return text, true
}

// summary returns the first sentence of the meaning, without its full stop.
func (e Entry) summary() string {
	first, _, _ := strings.Cut(strings.Join(strings.Fields(e.Means), " "), ". ")
	return strings.TrimSuffix(first, ".")
}

// String returns the entry as `bylaw help` prints it.
func (e Entry) String() string {
	section := func(title, text string) string {
		if text == "" {
			return ""
		}
		return "\n" + title + ":\n  " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
	}
	return e.ID + ": " + strings.TrimSpace(e.Means) + "\n" + section("Example", e.Example) + section("Fix", e.Fix) + section("Details", e.Details)
}

const preface = `# Diagnostics

<!-- Generated from internal/diag/help/*.yaml by: go test ./internal/diag/help -update -->

Every error and warning about an input ends with a stable id. ` + "`bylaw help ID`" + ` gives an example, the fix and any limits.

| ID | Meaning |
|---|---|
`

// Reference returns the page of the manual that lists every id.
func Reference() string {
	escape := strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "$", `\$`)
	page := preface
	for _, e := range entries() {
		page += fmt.Sprintf("| `%s` | %s. |\n", e.ID, escape.Replace(e.summary()))
	}
	return page
}
