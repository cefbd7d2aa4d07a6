// Package cli is bylaw's command line. It reads flags and files, calls the packages that do the
// work, and prints: results to stdout, diagnostics and progress to stderr.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/internal/app/report"
)

// The groups of commands in the help.
const (
	onFiles   = "files"
	onCluster = "cluster"
	other     = ""
)

// commands lists the commands in the order of the help.
var commands = []struct {
	group string
	build func() *cobra.Command
}{
	{onFiles, newInitCommand},
	{onFiles, newCheckCommand},
	{onFiles, newMutateCommand},
	{onFiles, newGenerateCommand},
	{onFiles, newTestCommand},
	{onFiles, newCompileCommand},
	{onFiles, newConvertCommand},
	{onFiles, newCRDCommand},
	{other, newSchemaCommand},
	{onCluster, newMigrateCommand},
	{onCluster, newInstallCommand},
	{onCluster, newStatusCommand},
	{onCluster, newViolationsCommand},
	{onCluster, newExplainCommand},
	{onCluster, newExceptionCommand},
	{onCluster, newTreeCommand},
	{onCluster, newControllerCommand},
	{onCluster, newUninstallCommand},
	{other, newVersionCommand},
}

// The exit statuses.
const (
	exitFine    = 0
	exitRefused = 1
	exitUndone  = 2
)

// A command returns one of these once it has printed why. Any other error is printed, and means exitUndone.
var (
	// errRefused means that something was refused or a test failed.
	errRefused = errors.New("refused")
	// errUndone means that the work could not be done.
	errUndone = errors.New("not done")
)

// Main runs the command line of the process, and exits.
func Main() {
	cobra.EnableCommandSorting = false
	os.Exit(Run(context.Background(), os.Args, os.Stdin, os.Stdout, os.Stderr))
}

// Run runs a command line, whose first word is the program's name, and returns the exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot(args[0], stdout)
	root.SetArgs(args[1:])
	if strings.HasPrefix(filepath.Base(args[0]), "kubectl_complete-") {
		// kubectl asks a program of this name to complete the arguments of a plugin.
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	}
	root.SetIn(stdin)
	root.SetErr(stderr)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return exitFine
	case errors.Is(err, errRefused):
		return exitRefused
	case !errors.Is(err, errUndone):
		report.Error(stderr, styleOf(stderr), err)
	}
	return exitUndone
}

func newRoot(program string, stdout io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "bylaw",
		Short: "Policy for shared Kubernetes clusters, enforced by the API server itself",
		Long: `Policy for shared Kubernetes clusters, enforced by the API server itself.

A path is a file, a folder, or - for standard input. The exit status is 0 when all is fine,
1 when something was refused or a test failed, and 2 when the work could not be done.`,
		Example: `  bylaw init policies/images                         # start a policy and its tests
  bylaw check -p policies manifests                  # judge manifests, with no cluster
  bylaw compile -p policies | kubectl apply -f -     # enforce, with nothing else running`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if strings.HasPrefix(filepath.Base(program), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl bylaw"}
	}
	root.SetFlagErrorFunc(misused)
	root.AddGroup(&cobra.Group{ID: onFiles, Title: "On files:"}, &cobra.Group{ID: onCluster, Title: "On a cluster:"})
	for _, command := range commands {
		cmd := command.build()
		cmd.GroupID = command.group
		root.AddCommand(cmd)
	}
	// The completion command takes its writer from the root when it is made.
	root.SetOut(stdout)
	addCompletion(root)
	addHelp(root)
	return root
}
