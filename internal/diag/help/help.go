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
		first, _, _ := strings.Cut(strings.Join(strings.Fields(e.Means), " "), ". ")
		text += fmt.Sprintf("%-24s %s\n", e.ID, strings.TrimSuffix(first, "."))
	}
	return text, true
}

// String returns the entry as `bylaw help` prints it.
func (e Entry) String() string {
	example := strings.ReplaceAll(strings.TrimSpace(e.Example), "\n", "\n  ")
	return fmt.Sprintf("%s: %s\n\nExample:\n  %s\n\nFix:\n  %s\n", e.ID, strings.TrimSpace(e.Means), example, strings.TrimSpace(e.Fix))
}

const preface = `# Diagnostics

<!-- Generated from internal/diag/help/*.yaml by: go test ./internal/diag/help -update -->

A diagnostic says what is wrong with an input, where, and how to fix it. Its id is stable, so scripts can rely on it.
` + "`bylaw help ID` prints a row of this table." + `

| ID | Meaning | Example | Fix |
|---|---|---|---|
`

// Reference returns the page of the manual that lists every id.
func Reference() string {
	prose := strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "$", `\$`)
	cell := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var page strings.Builder
	page.WriteString(preface)
	for _, e := range entries() {
		fmt.Fprintf(&page, "| `%s` | %s | `` %s `` | %s |\n",
			e.ID, prose.Replace(cell(e.Means)), strings.ReplaceAll(cell(e.Example), "|", `\|`), prose.Replace(cell(e.Fix)))
	}
	return page.String()
}
