package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const repository = "../.."

var (
	fence = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// fileName is the first line of a yaml block that is a file of its page's examples.
	fileName = regexp.MustCompile(`^# ([\w./-]+\.yaml)\n`)
	// needsMore finds the commands that cannot run here, with nothing but bylaw and a shell.
	needsMore = regexp.MustCompile(`(?m)^\$ .*(\b(kubectl|helm|go|make|git) |--cluster|--server|bylaw (install|uninstall|controller|status|explain|tree|migrate|violations|exception))`)
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// workspace returns a folder that holds a copy of the examples.
func workspace(t *testing.T) string {
	t.Helper()
	folder := t.TempDir()
	if err := os.CopyFS(filepath.Join(folder, "examples"), os.DirFS(filepath.Join(repository, "examples"))); err != nil {
		t.Fatal(err)
	}
	return folder
}

// shell runs a script in a folder, with this package's bylaw on the PATH.
func shell(t *testing.T, folder, script string) (output string, status int) {
	t.Helper()
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no sh")
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = folder
	text, _ := cmd.CombinedOutput()
	return string(text), cmd.ProcessState.ExitCode()
}

// TestTheManual follows each page as a reader would. A yaml block that starts with "# NAME.yaml" is
// saved under that name. In a console block each line after "$ " is run, and must print the lines
// below it, where a line "..." stands for any, and "…" for any part of one. Every command line of bylaw
// must at least parse.
func TestTheManual(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	readmes, _ := filepath.Glob(filepath.Join(repository, "README.md"))
	for _, page := range append(readmes, pages...) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			folder := workspace(t)
			for _, block := range fence.FindAllStringSubmatch(readFile(t, page), -1) {
				followBlock(t, folder, block[1], block[2])
			}
		})
	}
}

func followBlock(t *testing.T, folder, language, text string) {
	t.Helper()
	switch name := fileName.FindStringSubmatch(text); {
	case language == "yaml" && name != nil:
		path := filepath.Join(folder, name[1])
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	case language == "console" && !needsMore.MatchString(text):
		for _, step := range consoleSteps(text) {
			if err := step.run(t, folder); err != nil {
				t.Error(err)
			}
		}
	case language == "console" || language == "sh":
		parseCommands(t, language, text)
	}
}

// step is a command of a console block, with what the page says that it prints.
type step struct{ command, want string }

func consoleSteps(text string) (steps []step) {
	for _, lines := range strings.Split("\n"+strings.TrimSuffix(text, "\n"), "\n$ ")[1:] {
		command, want, _ := strings.Cut(lines, "\n")
		steps = append(steps, step{command, want})
	}
	return steps
}

func (s step) run(t *testing.T, folder string) error {
	t.Helper()
	if got, _ := shell(t, folder, s.command); !fits(got, s.want) {
		return fmt.Errorf("$ %s\n%s\nbut the page says:\n%s", s.command, got, s.want)
	}
	return nil
}

func parseCommands(t *testing.T, language, text string) {
	t.Helper()
	for line := range strings.Lines(text) {
		// The value of a flag may be one that only a shell can work out.
		if language == "console" && !strings.HasPrefix(line, "$ ") || strings.Contains(line, "$(") {
			continue
		}
		for _, command := range invocation.FindAllStringSubmatch(line, -1) {
			if err := parses(command[1]); err != nil {
				t.Errorf("bylaw %s: %v", command[1], err)
			}
		}
	}
}

func fits(got, want string) bool {
	pattern := regexp.MustCompile(`(?m)^ *(\\\.\\\.\\\.|…)\n`).ReplaceAllLiteralString(regexp.QuoteMeta(strings.TrimSpace(want)+"\n"), `(?s:.*)`)
	return regexp.MustCompile(`^` + strings.ReplaceAll(pattern, "…", ".*") + `$`).MatchString(strings.TrimSpace(got) + "\n")
}

// repositoryOfAUser returns a folder with the folders policies and manifests, one of which is refused.
func repositoryOfAUser(t *testing.T) string {
	t.Helper()
	folder := workspace(t)
	if output, status := shell(t, folder, "mv examples/library policies; mv examples/manifests manifests"); status != 0 {
		t.Fatal(output)
	}
	return folder
}

func TestThePreCommitHooks(t *testing.T) {
	var hooks []struct {
		ID, Entry string
		Args      []string
	}
	if err := yaml.Unmarshal([]byte(readFile(t, filepath.Join(repository, ".pre-commit-hooks.yaml"))), &hooks); err != nil {
		t.Fatal(err)
	}
	folder, want := repositoryOfAUser(t), map[string]int{"bylaw-check": exitRefused, "bylaw-test": exitFine}
	for _, hook := range hooks {
		if output, status := shell(t, folder, hook.Entry+" "+strings.Join(hook.Args, " ")); status != want[hook.ID] {
			t.Errorf("%s gave the status %d:\n%s", hook.ID, status, output)
		}
	}
	if len(hooks) != len(want) {
		t.Errorf("there are %d hooks, want %d", len(hooks), len(want))
	}
}

func TestTheExampleWorkflowReportsBeforeItFails(t *testing.T) {
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Name, Run string } }
	}
	if err := yaml.Unmarshal([]byte(readFile(t, filepath.Join(repository, "examples/ci/github-workflow.yaml"))), &workflow); err != nil {
		t.Fatal(err)
	}
	folder, steps := repositoryOfAUser(t), workflow.Jobs["bylaw"].Steps
	for i, step := range steps {
		if !strings.HasPrefix(step.Run, "bylaw ") {
			continue
		}
		want := exitFine
		if i == len(steps)-1 {
			want = exitRefused
		}
		if output, status := shell(t, folder, step.Run); status != want {
			t.Errorf("%s gave the status %d, want %d:\n%s", step.Name, status, want, output)
		}
	}
	for _, report := range []string{"bylaw.sarif", "bylaw.html"} {
		if !strings.Contains(readFile(t, filepath.Join(folder, report)), "approved-registries") {
			t.Errorf("%s lacks the violation", report)
		}
	}
}
