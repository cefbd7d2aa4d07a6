package testcluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
)

// Process is a program that a test starts, stops and starts again. On Linux it dies with the
// test's own process, even one that panics or times out.
type Process struct {
	Path string
	Args []string
	// Env adds to the test's environment.
	Env []string
	// Log is the file that all its output is appended to.
	Log string
	// Ready, if set, is polled after a start until it returns nil.
	Ready func() error

	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts the program and waits until it is ready.
func (p *Process) Start(t testing.TB) {
	t.Helper()
	Must(t, p.start())
}

// Launch starts the program and does not wait.
func (p *Process) Launch(t testing.TB) {
	t.Helper()
	Must(t, p.launch())
}

// Restart kills the program, starts it again and waits until it is ready.
func (p *Process) Restart(t testing.TB) {
	t.Helper()
	p.Kill()
	p.Start(t)
}

func (p *Process) start() error {
	if err := p.launch(); err != nil || p.Ready == nil {
		return err
	}
	err := poll(func() error {
		if !p.Running() {
			return nil
		}
		return p.Ready()
	})
	if !p.Running() {
		err = errors.New(p.cmd.ProcessState.String())
	}
	if err != nil {
		return fmt.Errorf("%s is not ready: %w\n%s", p.Path, err, p.Tail())
	}
	return nil
}

func (p *Process) launch() error {
	if p.Running() {
		return fmt.Errorf("%s is running already", p.Path)
	}
	log, err := os.OpenFile(p.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.Path, p.Args...)
	cmd.Env = append(os.Environ(), p.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = dieWithParent()
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// To the kernel the parent is this thread, so it has to live as long as the child.
		runtime.LockOSThread()
		defer close(exited)
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	if err := <-started; err != nil {
		return err
	}
	p.cmd, p.exited = cmd, exited
	return nil
}

// Running reports whether the program was started and has not ended.
func (p *Process) Running() bool {
	if p == nil || p.cmd == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Kill ends the program at once, as a crash would. It does nothing to one that is not running.
func (p *Process) Kill() {
	if p.Running() {
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// Stop asks the program to end, as a kubelet would, and returns its exit status.
func (p *Process) Stop(t testing.TB) int {
	t.Helper()
	Must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	Eventually(t, func() error {
		if p.Running() {
			return fmt.Errorf("%s still runs after SIGTERM", p.Path)
		}
		return nil
	})
	return p.cmd.ProcessState.ExitCode()
}

// PID returns the process id of the latest start.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Usage is what a process has consumed.
type Usage struct {
	CPUSeconds float64
	// Resident is its memory now, and PeakResident the most that it ever held, in bytes.
	Resident, PeakResident uint64
	// Program is the part of Resident that is pages of its own file, which the kernel can drop and read again.
	Program uint64
}

// Usage reads the process's consumption from /proc, and skips the test where there is none.
func (p *Process) Usage(t testing.TB) Usage {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("measuring a process needs /proc")
	}
	proc, err := procfs.NewProc(p.PID())
	Must(t, err)
	stat, err := proc.Stat()
	Must(t, err)
	status, err := proc.NewStatus()
	Must(t, err)
	return Usage{CPUSeconds: stat.CPUTime(), Resident: status.VmRSS, PeakResident: status.VmHWM, Program: status.RssFile}
}

// Tail returns the last lines of the log.
func (p *Process) Tail() string {
	data, err := os.ReadFile(p.Log)
	if err != nil {
		return err.Error()
	}
	lines := strings.SplitAfter(string(data), "\n")
	return strings.Join(lines[max(0, len(lines)-40):], "")
}

// FreeAddress returns a loopback host:port that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	port, err := freePort()
	Must(t, err)
	return fmt.Sprintf("127.0.0.1:%d", port)
}

// claims holds a UDP socket on the number of each port that was handed out. A server binds its port
// late, and again after a restart, and meanwhile the claim keeps it from every test process.
var claims sync.Map

// freePort chooses below the ephemeral range, so that no outgoing connection takes the port
// while its server is starting or restarting.
func freePort() (port int, err error) {
	for range 100 {
		port = 10000 + rand.IntN(22000)
		if err = claim(port); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

func claim(port int) error {
	address := fmt.Sprintf("127.0.0.1:%d", port)
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	claims.Store(port, socket)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}
