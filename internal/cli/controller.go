package cli

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bylaw-dev/bylaw/internal/ballast"
	"github.com/bylaw-dev/bylaw/internal/controller"
)

func newControllerCommand() *cobra.Command {
	var options controller.Options
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Run the controller, in a Pod or outside one",
		Long: `Run the controller, in a Pod or outside one.

It needs an installation, and takes from there each setting that no flag gives. Run by an administrator,
it impersonates the ServiceAccount bylaw in bylaw-system, whom the guards let through. It opens no port unless asked.`,
		Example: `  bylaw controller --log-format text
  bylaw controller --api-server https://api-1:6443 --api-server https://api-2:6443`,
		Args: noArguments,
	}
	cluster := addKubeconfigFlags(cmd)
	options.AddFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := cluster.config()
		if err != nil {
			return err
		}
		ballast.Drop()
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		return controller.Run(ctx, config, options, cmd.ErrOrStderr())
	}
	return cmd
}
