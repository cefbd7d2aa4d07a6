package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	inlineCode = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.+)$`)
	// notInAnchor is what GitHub drops from a heading to make its anchor.
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// prose returns a page without its blocks of code.
func prose(t *testing.T, page string) string {
	t.Helper()
	return fence.ReplaceAllString(readFile(t, page), "")
}

func anchorsOf(t *testing.T, page string) (anchors []string) {
	t.Helper()
	for _, h := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return anchors
}

func TestTheManualsLinksResolve(t *testing.T) {
	top, _ := filepath.Glob(filepath.Join(repository, "*.md"))
	docs, _ := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	for _, page := range slices.Concat(top, docs, []string{filepath.Join(repository, "examples", "README.md")}) {
		for _, found := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose(t, page), ""), -1) {
			if strings.Contains(found[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(found[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, found[1], err)
			} else if anchor != "" && !slices.Contains(anchorsOf(t, target), anchor) {
				t.Errorf("%s links to %s, and there is no such heading", page, found[1])
			}
		}
	}

	readme := readFile(t, filepath.Join(repository, "README.md"))
	for _, page := range docs {
		if !strings.Contains(readme, "(docs/"+filepath.Base(page)+")") {
			t.Errorf("the README does not link to %s", page)
		}
	}
}
