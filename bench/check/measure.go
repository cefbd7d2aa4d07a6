//go:build unix

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// measurement is what one run of a process took.
type measurement struct {
	Wall, CPU time.Duration
	PeakBytes int64
}

// stopwatchArgument makes this program a stopwatch for the command after it. The peak memory of
// a process starts from that of its parent, so the parent must be fresh and small.
const stopwatchArgument = "stopwatch"

// measure returns the run of a command that has the median time.
func measure(command []string, runs int) (measurement, error) {
	self, err := os.Executable()
	if err != nil {
		return measurement{}, err
	}
	all := make([]measurement, max(runs, 1))
	for i := range all {
		timer := exec.Command(self, append([]string{stopwatchArgument}, command...)...)
		timer.Stderr = os.Stderr
		output, err := timer.Output()
		if err == nil {
			err = json.Unmarshal(output, &all[i])
		}
		if err != nil {
			return measurement{}, fmt.Errorf("timing %s: %w", strings.Join(command, " "), err)
		}
	}
	slices.SortFunc(all, func(a, b measurement) int { return cmp.Compare(a.Wall, b.Wall) })
	return all[len(all)/2], nil
}

// stopwatch runs a command, drops its output, and prints what it took.
func stopwatch(command []string) {
	process := exec.Command(command[0], command[1:]...)
	start := time.Now()
	if err := process.Run(); !finished(process) {
		log.Fatal(err)
	}
	m := measurement{Wall: time.Since(start), CPU: process.ProcessState.UserTime() + process.ProcessState.SystemTime()}
	m.PeakBytes = process.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		m.PeakBytes <<= 10
	}
	if err := json.NewEncoder(os.Stdout).Encode(m); err != nil {
		log.Fatal(err)
	}
}

// finished reports whether a tool did its work. Each of them exits with 1 when it finds a violation.
func finished(process *exec.Cmd) bool {
	status := process.ProcessState.ExitCode()
	return status == 0 || status == 1
}
