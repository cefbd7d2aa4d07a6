package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/internal/diag/help"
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

// addHelp adds cobra's own command, and makes it explain diagnostics too, and fail on what is neither.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	cmd, _, _ := root.Find([]string{"help"})
	cmd.Use, cmd.Short = "help [COMMAND | ID]", "Print the help of a command, or explain a diagnostic"
	cmd.Long = cmd.Short + ".\n\n`bylaw help diagnostics` lists the ids."
	cmd.Example = "  bylaw help tree create\n  bylaw help quantity-as-text"
	ofCommand := cmd.Run
	cmd.Run, cmd.RunE = nil, func(cmd *cobra.Command, args []string) error {
		_, _, err := root.Find(args)
		if err == nil {
			ofCommand(cmd, args)
			return nil
		}
		text, found := help.Explain(args[0])
		if found {
			_, err = io.WriteString(cmd.OutOrStdout(), text)
		}
		return err
	}
}
