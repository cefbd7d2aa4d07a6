//go:build unix

// Command check measures `bylaw check` as a whole process, beside gator and the Kyverno CLI.
//
// Run it from the repository's root. The peers come from PATH, and one that is absent is left out.
// No tool is timed before all have found the same violations in the same files.
//
//	BYLAW_CORPUS=/path/to/corpus BYLAW_UPSTREAM=/path/to/libraries go run ./bench/check
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

var (
	corpus = flag.String("corpus", os.Getenv("BYLAW_CORPUS"), "the conformance corpus, which supplies policies and workloads")
	bylaw  = flag.String("bylaw", "", "the binary to measure (default: one built from ./cmd/bylaw)")
	runs   = flag.Int("runs", 3, "how often to time each tool; the median counts")
	scale  = flag.Float64("scale", 1, "a factor on the number of objects")
	only   = flag.String("only", "", "a comma-separated choice of gator, rego, kyverno, startup and growth")
	keep   = flag.String("keep", "", "a folder in which to leave the input files")
)

// scenarios run in this order.
var scenarios = []struct {
	name string
	run  func(*bench) error
}{
	{"gator", (*bench).againstGator},
	{"rego", (*bench).rego},
	{"kyverno", (*bench).againstKyverno},
	{"startup", (*bench).startup},
	{"growth", (*bench).growth},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && os.Args[1] == stopwatchArgument {
		stopwatch(os.Args[2:])
		return
	}
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if *corpus == "" {
		return errors.New("name the corpus with BYLAW_CORPUS or -corpus")
	}
	b := &bench{folder: *keep}
	if b.folder == "" {
		temporary, err := os.MkdirTemp("", "bylaw-bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(temporary)
		b.folder = temporary
	}
	if err := b.prepare(); err != nil {
		return err
	}

	fmt.Printf("%s/%s, %d processors, the median of %d runs\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *runs)
	fmt.Println("| Work | Tool | Time | CPU | Peak memory | Time over bylaw's |\n|---|---|---:|---:|---:|---:|")
	for _, scenario := range scenarios {
		if *only != "" && !slices.Contains(strings.Split(*only, ","), scenario.name) {
			continue
		}
		if err := scenario.run(b); err != nil {
			return fmt.Errorf("%s: %w", scenario.name, err)
		}
	}
	fmt.Printf("\n%s", strings.Join(b.notes, ""))
	return nil
}

// bench is one run of the benchmark.
type bench struct {
	folder    string
	workloads workloads
	notes     []string
}

func (b *bench) prepare() (err error) {
	if err := os.MkdirAll(b.folder, 0o777); err != nil {
		return err
	}
	if *bylaw == "" {
		*bylaw = filepath.Join(b.folder, "built")
		if output, err := exec.Command("go", "build", "-o", *bylaw, "./cmd/bylaw").CombinedOutput(); err != nil {
			return fmt.Errorf("building bylaw: %w\n%s", err, output)
		}
	}
	if err := b.copyTools(map[string]string{bylawCheck.name: *bylaw, gator.name: gator.name, kyverno.name: kyverno.name}); err != nil {
		return err
	}
	b.workloads, err = readWorkloads(filepath.Join(*corpus, "workloads"))
	return err
}

// copyTools leaves on the PATH only a fresh copy of each program that is there. How a file
// entered the page cache changes the peak memory of its process by up to 20 MiB.
func (b *bench) copyTools(programs map[string]string) error {
	for name, program := range programs {
		path, err := exec.LookPath(program)
		if err != nil {
			continue
		}
		data, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(filepath.Join(b.folder, name), data, 0o755)
		}
		if err != nil {
			return err
		}
	}
	folder, err := filepath.Abs(b.folder)
	return errors.Join(err, os.Setenv("PATH", folder))
}

func (b *bench) note(format string, args ...any) {
	b.notes = append(b.notes, "- "+fmt.Sprintf(format, args...)+"\n")
}

func scaled(objects int) int { return max(1, int(float64(objects)**scale)) }

func (b *bench) againstGator() error {
	return b.compare(gator, "constraints", constraints, 13, scaled(2000))
}

func (b *bench) againstKyverno() error {
	return b.compare(kyverno, "classic policies", classicPolicies, 58, scaled(400))
}

func (b *bench) startup() error {
	return errors.Join(b.compare(gator, "constraints", constraints, 50, 1), b.compare(kyverno, "classic policies", classicPolicies, 50, 1))
}

// growth times ten times the objects. It runs once at each size, since it is the longest by far.
func (b *bench) growth() error {
	var measured []measurement
	for _, objects := range []int{scaled(10_000), scaled(100_000)} {
		in, err := b.write("constraints", constraints, 13, objects)
		if err != nil {
			return err
		}
		m, err := measure(bylawCheck.command(in), 1)
		if err != nil {
			return err
		}
		measured = append(measured, m)
		printRow(in.title, bylawCheck.name, m, m)
	}
	b.note("Ten times the objects take %.1f times as long.", measured[1].Wall.Seconds()/measured[0].Wall.Seconds())
	return nil
}

// compare times bylaw and a peer on the same files, once they have agreed on them.
func (b *bench) compare(peer tool, what string, choose chooser, policies, objects int) error {
	in, err := b.write(what, choose, policies, objects)
	if err != nil {
		return err
	}
	tools := []tool{bylawCheck}
	if _, err := exec.LookPath(peer.name); err == nil {
		violations, err := agree(in, peer)
		if err != nil {
			return err
		}
		b.note("%s: bylaw and %s agree on all %d pairs of a policy and an object that violates it.", in.title, peer.name, violations)
		tools = append(tools, peer)
	} else {
		b.note("%s: %s is not on PATH, so there is nothing to compare with.", in.title, peer.name)
	}

	var measured []measurement
	for _, t := range tools {
		m, err := measure(t.command(in), *runs)
		if err != nil {
			return err
		}
		measured = append(measured, m)
		printRow(in.title, t.name, m, measured[0])
	}
	return nil
}

func printRow(work, tool string, m, base measurement) {
	fmt.Printf("| %s | %s | %.3f s | %.3f s | %d MiB | %.1f |\n",
		work, tool, m.Wall.Seconds(), m.CPU.Seconds(), m.PeakBytes>>20, m.Wall.Seconds()/base.Wall.Seconds())
}
