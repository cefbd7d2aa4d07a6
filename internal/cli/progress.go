package cli

import (
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
)

// progress counts objects on stderr, once a run has taken long enough for someone to wonder.
// Nothing else may print until it is cleared. It drops errors: a terminal that has gone is no reason to stop.
type progress struct {
	bar   *progressbar.ProgressBar
	after time.Time
}

// unknownTotal makes a progress a spinner instead of a bar.
const unknownTotal = -1

// newProgress shows nothing unless stderr is a terminal.
func newProgress(cmd *cobra.Command) progress {
	if !isTerminal(cmd.ErrOrStderr()) {
		return progress{}
	}
	return progress{after: time.Now().Add(time.Second), bar: progressbar.NewOptions(unknownTotal,
		progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionSetDescription("checking"),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("objects"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0))}
}

func (p progress) due() bool { return p.bar != nil && time.Now().After(p.after) }

func (p progress) show(done, total int) {
	if !p.due() {
		return
	}
	if total > 0 {
		p.bar.ChangeMax(total)
	}
	_ = p.bar.Set(done)
}

func (p progress) clear() {
	if p.due() {
		_ = p.bar.Clear()
	}
}
