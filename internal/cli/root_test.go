package cli

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func everyCommand(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, below := range cmd.Commands() {
		all = append(all, everyCommand(below)...)
	}
	return all
}

// invocation finds the words after "bylaw" in a line of shell, up to a pipe, a redirection or a comment.
var invocation = regexp.MustCompile(`(?m)(?:^|[|(])\s*(?:\$ )?(?:kubectl )?bylaw ([^|<>#)\\\n]+)`)

// parses reports whether a command line names a command, and only flags that it has.
func parses(words string) error {
	root := newRoot("bylaw", io.Discard)
	cmd, rest, err := root.Find(strings.Fields(words))
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	return cmd.ParseFlags(rest)
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for _, cmd := range everyCommand(newRoot("bylaw", io.Discard)) {
		examples := invocation.FindAllStringSubmatch(cmd.Example, -1)
		if len(examples) == 0 || cmd.Short == "" {
			t.Errorf("%s lacks a summary or an example", cmd.CommandPath())
		}
		for _, example := range examples {
			if err := parses(example[1]); err != nil {
				t.Errorf("%s: bylaw %s: %v", cmd.CommandPath(), example[1], err)
			}
		}
	}
}
