package cli

import (
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/internal/app/install"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// kubeconfig finds a cluster as kubectl does. It does without cli-runtime's ConfigFlags, which links in
// kustomize and Go's plugin package: then the linker keeps all dead code, and every command starts slower.
type kubeconfig struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides *clientcmd.ConfigOverrides
	// Namespace is the value of -n as it was given, for a command that has the flag.
	Namespace *string
}

// addKubeconfigFlags adds --kubeconfig and --context. kubectl's other flags are left out, since
// commands here give --server, --cluster and --as meanings of their own.
func addKubeconfigFlags(cmd *cobra.Command) kubeconfig {
	k := kubeconfig{rules: clientcmd.NewDefaultClientConfigLoadingRules(), overrides: &clientcmd.ConfigOverrides{}}
	cmd.Flags().StringVar(&k.rules.ExplicitPath, "kubeconfig", "", "the kubeconfig `file` (default: that of KUBECONFIG, or ~/.kube/config)")
	cmd.Flags().StringVar(&k.overrides.CurrentContext, "context", "", "the `name` of the kubeconfig's context to use")
	return k
}

// withNamespace adds -n as well.
func (k kubeconfig) withNamespace(cmd *cobra.Command) kubeconfig {
	k.Namespace = &k.overrides.Context.Namespace
	cmd.Flags().StringVarP(k.Namespace, "namespace", "n", "", "the namespace (default: that of the kubeconfig's context)")
	return k
}

func (k kubeconfig) loader() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(k.rules, k.overrides)
}

// namespace returns the namespace of -n, or else of the context.
func (k kubeconfig) namespace() (string, error) {
	namespace, _, err := k.loader().Namespace()
	if clientcmd.IsEmptyConfig(err) {
		return metav1.NamespaceDefault, nil
	}
	return namespace, err
}

func (k kubeconfig) config() (*rest.Config, error) {
	config, err := k.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; give --kubeconfig, or set KUBECONFIG")
	} else if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}

// reach returns the cluster's configuration and version, or an error if it does not answer or bylaw
// cannot run there. Commands start with it, so that all say the same of a cluster that is down.
func (k kubeconfig) reach() (*rest.Config, expr.Version, error) {
	config, err := k.config()
	if err != nil {
		return nil, 0, err
	}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, 0, err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return nil, 0, fmt.Errorf("reach the cluster: %w", err)
	}
	version, err := expr.ParseVersion(info.GitVersion)
	return config, version, err
}

// client returns a client that knows the built-in kinds, CRDs and bylaw's kinds.
func (k kubeconfig) client() (client.Client, error) {
	config, _, err := k.reach()
	if err != nil {
		return nil, err
	}
	log.SetLogger(logr.Discard()) // Without one, controller-runtime prints a stack trace after 30 seconds.
	return client.New(config, client.Options{Scheme: install.Scheme()})
}
