package cli

import (
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/internal/app/install"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// kubeconfig finds a cluster as kubectl does. It does without cli-runtime's ConfigFlags, which links in
// kustomize and Go's plugin package: then the linker keeps all dead code, and every command starts slower.
type kubeconfig struct {
	loader    clientcmd.ClientConfig
	overrides *clientcmd.ConfigOverrides
	// as is the user to impersonate, if any.
	as rest.ImpersonationConfig

	// version is the cluster's, and namespace that of -n or else of the context. Both are set once the cluster has answered.
	version   expr.Version
	namespace string
}

// addKubeconfigFlags adds --kubeconfig and --context. kubectl's other flags are left out, since
// commands here give --server, --cluster and --as meanings of their own.
func addKubeconfigFlags(cmd *cobra.Command) *kubeconfig {
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	cmd.Flags().StringVar(&rules.ExplicitPath, "kubeconfig", "", "the kubeconfig `file` (default: that of KUBECONFIG, or ~/.kube/config)")
	cmd.Flags().StringVar(&overrides.CurrentContext, "context", "", "the `name` of the kubeconfig's context to use")
	return &kubeconfig{loader: clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides), overrides: overrides}
}

const contextNamespace = "the namespace (default: that of the kubeconfig's context)"

// addNamespaceFlag adds -n, and returns its value as it is given.
func (k *kubeconfig) addNamespaceFlag(cmd *cobra.Command, usage string) *string {
	cmd.Flags().StringVarP(&k.overrides.Context.Namespace, "namespace", "n", "", usage)
	return &k.overrides.Context.Namespace
}

func (k *kubeconfig) config() (*rest.Config, error) {
	config, err := k.loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; give --kubeconfig, or set KUBECONFIG")
	} else if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}

// reach returns the cluster's configuration, or an error if it does not answer or bylaw cannot
// run there. Commands start with it, so that all say the same of a cluster that is down.
func (k *kubeconfig) reach() (*rest.Config, error) {
	config, err := k.config()
	if err != nil {
		return nil, err
	}
	if k.namespace, _, err = k.loader.Namespace(); clientcmd.IsEmptyConfig(err) {
		k.namespace = metav1.NamespaceDefault
	} else if err != nil {
		return nil, err
	}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("reach the cluster: %w", err)
	}
	k.version, err = expr.ParseVersion(info.GitVersion)
	return config, err
}

// connect returns the cluster, for reading objects of any kind.
func (k *kubeconfig) connect() (*live.Cluster, error) {
	config, err := k.reach()
	if err != nil {
		return nil, err
	}
	if k.as.UserName != "" {
		config.Impersonate = k.as
	}
	return live.Connect(config)
}

// client returns a client that knows the built-in kinds, CRDs and bylaw's kinds.
func (k *kubeconfig) client() (client.Client, error) {
	config, err := k.reach()
	if err != nil {
		return nil, err
	}
	log.SetLogger(logr.Discard()) // Without one, controller-runtime prints a stack trace after 30 seconds.
	return client.New(config, client.Options{Scheme: install.Scheme()})
}

// withClient returns a RunE that does its work with such a client.
func (k *kubeconfig) withClient(work func(c client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		c, err := k.client()
		if err != nil {
			return err
		}
		return work(c, args)
	}
}

// suggestNamespace adds the way out to an error for want of the right to list all namespaces.
func suggestNamespace(err error, hasNamespace bool) error {
	if apierrors.IsForbidden(err) && !hasNamespace {
		return fmt.Errorf("%w; name a namespace of yours with -n", err)
	}
	return err
}

// printRefusal prints an error that is the API server's refusal, and returns errRefused for it. It returns any other as it is.
func printRefusal(cmd *cobra.Command, err error) error {
	reason, refused := live.Refusal(err)
	if !refused {
		return err
	}
	report.Error(cmd.ErrOrStderr(), styleOf(cmd.ErrOrStderr()), errors.New(reason))
	return errRefused
}
