package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// release is set by the linker in a release build.
var release string

// version returns the release, or else the version that the Go tool gave the module.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of bylaw, and those of Kubernetes that it compiles for",
		Example: "  bylaw version",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "bylaw %s (%s, %s/%s)\ncompiles for Kubernetes %s and later, by default %s\n",
				version(), runtime.Version(), runtime.GOOS, runtime.GOARCH, expr.OldestVersion, expr.DefaultVersion)
			return err
		},
	}
}
