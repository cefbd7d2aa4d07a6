package cli

import (
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
)

// progress counts objects on stderr, once a run has taken long enough for someone to wonder.
type progress struct {
	bar   *progressbar.ProgressBar
	after time.Time
	done  int
}

// newProgress shows nothing unless stderr is a terminal, and one that no findings are streaming to.
func newProgress(cmd *cobra.Command) *progress {
	if !isTerminal(cmd.ErrOrStderr()) || isTerminal(cmd.OutOrStdout()) {
		return &progress{}
	}
	return &progress{after: time.Now().Add(time.Second), bar: progressbar.NewOptions(-1,
		progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionSetDescription("checking"),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("objects"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish())}
}

// step and end drop errors, since a terminal that has gone is no reason to stop.
func (p *progress) step() {
	if p.done++; p.bar != nil && time.Now().After(p.after) {
		_ = p.bar.Set(p.done)
	}
}

func (p *progress) end() {
	if p.bar != nil && time.Now().After(p.after) {
		_ = p.bar.Finish()
	}
}

// progressBar shows how much of a known number of objects is done, if stderr is a terminal.
// Nothing else may print until it is cleared.
type progressBar struct{ bar *progressbar.ProgressBar }

func newProgressBar(cmd *cobra.Command) progressBar {
	if !isTerminal(cmd.ErrOrStderr()) {
		return progressBar{}
	}
	return progressBar{progressbar.NewOptions(1,
		progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionSetDescription("checking"),
		progressbar.OptionShowCount())}
}

func (p progressBar) show(done, total int) {
	if p.bar != nil && total > 0 {
		p.bar.ChangeMax(total)
		_ = p.bar.Set(done)
	}
}

func (p progressBar) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
