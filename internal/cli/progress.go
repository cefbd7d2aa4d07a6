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
