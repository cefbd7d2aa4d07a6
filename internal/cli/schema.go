package cli

import (
	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/internal/app/jsonschema"
)

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print a JSON Schema of bylaws, for editors",
		Long: `Print a JSON Schema of bylaws, with which an editor completes fields, explains them and marks slips.

Name the file in the editor's settings, or in a comment at the top of a policy:

  # yaml-language-server: $schema=../../bylaw.schema.json`,
		Example: "  bylaw schema > bylaw.schema.json",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := jsonschema.Generate()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
}
