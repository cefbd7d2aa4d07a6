package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/app/scaffold"
)

func newInitCommand() *cobra.Command {
	var namespace string
	cmd := &cobra.Command{
		Use:   "init [FOLDER]",
		Short: "Start a policy and its test suite",
		Long: `Start a policy and its test suite in a folder, by default the current one.

The policy is named after the folder, and its tests pass. No file is ever overwritten.`,
		Example: `  bylaw init policies/approved-images
  bylaw init -n shop policies/shop-images     # a Bylaw, for one namespace and its descendants`,
		Args: takes(0, 1, "one folder"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return startSuite(cmd, append(args, ".")[0], namespace)
		},
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "start a Bylaw in this `namespace`, instead of a ClusterBylaw")
	return cmd
}

func startSuite(cmd *cobra.Command, folder, namespace string) error {
	if extension := strings.ToLower(filepath.Ext(folder)); extension == ".yaml" || extension == ".yml" {
		return fmt.Errorf("init takes a folder and not a file; try %s", folder[:len(folder)-len(extension)])
	}
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	files, err := scaffold.Files(filepath.Base(absolute), namespace)
	if err != nil {
		return err
	}
	for _, file := range files {
		if _, err := os.Lstat(filepath.Join(folder, file.Name)); err == nil {
			return fmt.Errorf("%s is already there, so nothing was written", filepath.Join(folder, file.Name))
		}
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	for _, file := range files {
		if err := os.WriteFile(filepath.Join(folder, file.Name), file.Content, 0o666); err != nil {
			return err
		}
		cmd.Println("created", report.Printable(filepath.Join(folder, file.Name)))
	}
	cmd.PrintErrf("Edit them, and run: %s test %s\n", cmd.Root().DisplayName(), report.Printable(folder))
	return nil
}
