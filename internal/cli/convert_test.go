package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var conversionExample = regexp.MustCompile("```yaml\n([^`]*)```\n\nbecomes\n\n```yaml\n([^`]*)```")

func TestTheMigrationPagesShowWhatConvertPrints(t *testing.T) {
	for _, page := range []string{"from-gatekeeper.md", "from-kyverno.md"} {
		t.Run(page, func(t *testing.T) {
			path := filepath.Join("..", "..", "docs", page)
			text, err := os.ReadFile(path)
			example := conversionExample.FindStringSubmatch(string(text))
			if err != nil || example == nil {
				t.Fatalf("the page has no example: %v", err)
			}
			var stdout, stderr bytes.Buffer
			if status := Run(t.Context(), []string{"bylaw", "convert", "-"}, strings.NewReader(example[1]), &stdout, &stderr); status != exitFine {
				t.Fatalf("the exit status is %d: %s", status, &stderr)
			}
			diff := cmp.Diff(example[2], stdout.String())
			if *update {
				err = os.WriteFile(path, bytes.Replace(text, []byte(example[2]), stdout.Bytes(), 1), 0o600)
				diff = ""
			}
			if err != nil || diff != "" {
				t.Errorf("%v (-page +printed):\n%s", err, diff)
			}
		})
	}
}
