package cli

import (
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/install"
)

// kubeconfig finds a cluster as kubectl does. It is a genericclioptions.RESTClientGetter too.
type kubeconfig struct {
	*genericclioptions.ConfigFlags
}

// addKubeconfigFlags adds --kubeconfig and --context. kubectl's other flags are left out, since
// commands here give --server, --cluster and --as meanings of their own.
func addKubeconfigFlags(cmd *cobra.Command) kubeconfig {
	k := kubeconfig{&genericclioptions.ConfigFlags{KubeConfig: ptr.To(""), Context: ptr.To("")}}
	k.AddFlags(cmd.Flags())
	k.WithDiscoveryBurst(300)
	return k
}

// withNamespace adds -n as well.
func (k kubeconfig) withNamespace(cmd *cobra.Command) kubeconfig {
	k.Namespace = cmd.Flags().StringP("namespace", "n", "", "the namespace (default: that of the kubeconfig's context)")
	return k
}

// namespace returns the namespace of -n, or else of the context.
func (k kubeconfig) namespace() (string, error) {
	namespace, _, err := k.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

func (k kubeconfig) config() (*rest.Config, error) {
	// ConfigFlags itself would fall back on localhost:8080, and fail later with a puzzle.
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = *k.KubeConfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: *k.Context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; give --kubeconfig, or set KUBECONFIG")
	} else if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}

// client returns a client that knows the built-in kinds, CRDs and bylaw's kinds.
func (k kubeconfig) client() (client.WithWatch, error) {
	config, err := k.config()
	if err != nil {
		return nil, err
	}
	log.SetLogger(logr.Discard()) // Without one, controller-runtime prints a stack trace after 30 seconds.
	return client.NewWithWatch(config, client.Options{Scheme: install.Scheme()})
}

// serverVersion returns the version of the cluster, or an error if bylaw cannot run there.
func (k kubeconfig) serverVersion() (expr.Version, error) {
	config, err := k.config()
	if err != nil {
		return 0, err
	}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return 0, err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return 0, fmt.Errorf("reach the cluster: %w", err)
	}
	return expr.ParseVersion(info.GitVersion)
}
