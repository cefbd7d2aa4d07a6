package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// misused points from a fault of the command line to the command's help.
func misused(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// takes bounds the number of a command's arguments. What says which it takes.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return misused(cmd, errors.New(cmd.Name()+" takes "+what))
		}
		return nil
	}
}

var noArguments = takes(0, 0, "no arguments")

// onlyHolds makes a command that only holds others show its help, and fail on a word that is none
// of them. Left to itself, cobra would answer that word with the help and the status 0.
func onlyHolds(cmd *cobra.Command) {
	cmd.RunE = func(*cobra.Command, []string) error { return cmd.Help() }
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		var names []string
		for _, below := range cmd.Commands() {
			names = append(names, below.Name())
		}
		return fmt.Errorf("%s has no command %q; choose among %s", cmd.CommandPath(), args[0], strings.Join(names, ", "))
	}
}

// addCompletion adds cobra's own command, with examples.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short = "Print the script that completes commands in a shell"
	completion.Example = "  source <(bylaw completion bash)"
	onlyHolds(completion)
	for _, shell := range completion.Commands() {
		shell.Example = "  bylaw completion " + shell.Name()
	}
}

// addHelp adds cobra's own command, with an example, and makes it fail on a command that does not exist.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Short = "Print the help of a command"
	help.Example = "  bylaw help tree create"
	help.Args = func(_ *cobra.Command, args []string) error {
		_, _, err := root.Find(args)
		return err
	}
}
