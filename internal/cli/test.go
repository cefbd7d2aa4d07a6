package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/app/suite"
)

type testFlags struct {
	targetFlags
	output  *string
	verbose bool
}

func newTestCommand() *cobra.Command {
	f := &testFlags{}
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run the test suites of policies",
		Long: `Run the test suites at the paths, or below the current folder. A suite is a folder with:

  policy.yaml    the policies, in any supported format
  context.yaml   Namespaces, CRDs and parameters that they depend on (optional)
  allow.yaml     objects that must break no rule
  deny.yaml      objects that must break a rule, whatever its action

An object is judged as a creation. A Case in its place can be an update or a deletion, name a
user, and say which findings it expects. Kyverno's and gator's own suite files are run too.`,
		Example: `  bylaw test policies
  bylaw test -o junit policies > policy-tests.xml`,
		RunE: f.run,
	}
	f.register(cmd, "default: the clock")
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "list the cases that pass too")
	f.output = outputFlag(cmd, report.TestFormats...)
	return cmd
}

func (f *testFlags) run(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	suites, faults := suite.Find(paths)
	results := suite.RunAll(suites, suite.Options{Version: f.version, Now: f.nowOrClock(), SkipUnsupported: f.skipUnsupported})
	diagnostics := slices.Clone(faults)
	for _, result := range results {
		diagnostics = append(diagnostics, result.Diagnostics...)
	}
	undone := f.diagnose(cmd, diagnostics)

	options := report.Options{Style: styleOf(cmd.OutOrStdout()), Verbose: f.verbose, SkipUnsupported: f.skipUnsupported}
	if err := report.Tests(cmd.OutOrStdout(), *f.output, results, faults, options); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	some := func(status suite.Status) bool {
		return slices.ContainsFunc(results, func(r suite.Result) bool { return r.Status == status })
	}
	switch {
	case undone != nil:
		return undone
	case !slices.ContainsFunc(results, func(r suite.Result) bool { return len(r.Cases) > 0 }):
		return errors.New("no suite has a case, so nothing was tested; add an allow.yaml or a deny.yaml")
	case some(suite.Failed):
		return errRefused
	case some(suite.Undecided):
		return errUndone
	}
	return nil
}
