package controller

import (
	"context"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/internal/app/install"
)

// Options says how to run the controller. AddFlags fills it in.
type Options struct {
	install.Settings

	APIServers     []string
	LeaderElection bool
	// MetricsAddress and HealthAddress are where to listen. Empty means nowhere.
	MetricsAddress, HealthAddress string
	LogFormat                     string
	Verbosity                     int

	flags *pflag.FlagSet
}

// AddFlags sets the defaults, and binds each option to a flag.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	o.flags = flags
	o.Settings.AddFlags(flags)
	flags.StringArrayVar(&o.APIServers, "api-server", nil, "the URL of an API server that must give proof; repeat it for each (default: all that can be found)")
	flags.BoolVar(&o.LeaderElection, "leader-elect", true, "act only while holding the lease, so that several replicas can run")
	flags.StringVar(&o.MetricsAddress, "metrics-address", "", "serve /metrics on this address, such as :8080")
	flags.StringVar(&o.HealthAddress, "health-address", "", "serve /healthz and /readyz on this address, such as :8081")
	flags.StringVar(&o.LogFormat, "log-format", "json", "json or text")
	flags.IntVarP(&o.Verbosity, "verbosity", "v", 0, "how much to log: 1 adds every write, and higher levels add Kubernetes' own detail")
}

// load takes the settings that no flag gave from the installation, and completes that.
func (o *Options) load(ctx context.Context, cluster *rest.Config) error {
	reader, err := client.New(cluster, client.Options{})
	if err != nil {
		return err
	}
	if err := o.Load(ctx, reader, o.flags.Changed); err != nil {
		return err
	}
	if err := install.RestrictNamespace(ctx, reader); err != nil {
		log.FromContext(ctx).Error(err, "cannot give the namespace its Pod Security label")
	}
	return o.Validate()
}
