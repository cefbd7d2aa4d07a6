package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/diag"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// styleOf colours what goes to a terminal. NO_COLOR and FORCE_COLOR overrule that, in this order.
func styleOf(w io.Writer) report.Style {
	wanted := os.Getenv("FORCE_COLOR") != "" || isTerminal(w) && os.Getenv("TERM") != "dumb"
	return report.Style{Colour: wanted && os.Getenv("NO_COLOR") == ""}
}

// printDiagnostics writes diagnostics to stderr.
func printDiagnostics(cmd *cobra.Command, diagnostics diag.List) {
	report.Diagnostics(cmd.ErrOrStderr(), styleOf(cmd.ErrOrStderr()), diagnostics)
}

// printJSON writes a result to stdout.
func printJSON(cmd *cobra.Command, result any) error {
	return report.JSON(cmd.OutOrStdout(), result)
}
