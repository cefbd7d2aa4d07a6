package testcluster

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/api"
)

// User is someone who talks to a cluster, with credentials of their own.
type User struct {
	// Client has no cache and no rate limit. It knows the built-in kinds, CRDs and bylaw's kinds.
	Client client.WithWatch
	Config *rest.Config
	// Kubeconfig is the path of a file that holds Config.
	Kubeconfig string

	cluster     *Cluster
	credentials *clientcmdapi.AuthInfo
}

// As returns a user who has no rights until a test grants some.
func (c *Cluster) As(t testing.TB, name string, groups ...string) *User {
	t.Helper()
	user, err := c.certifiedUser(name, groups...)
	Must(t, err)
	return user
}

// AsServiceAccount returns a user with a token of a ServiceAccount, which must exist.
func (c *Cluster) AsServiceAccount(t testing.TB, namespace, name string) *User {
	t.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	Must(t, c.Client.SubResource("token").Create(t.Context(), account, request))
	user, err := c.newUser(c.APIServers[0], &clientcmdapi.AuthInfo{Token: request.Status.Token})
	Must(t, err)
	return user
}

// Via returns the same user, talking to another API server.
func (u *User) Via(t testing.TB, server *APIServer) *User {
	t.Helper()
	user, err := u.cluster.newUser(server, u.credentials)
	Must(t, err)
	return user
}

// Kubectl runs the cluster's own version of kubectl as the user, and returns its standard output.
// An error holds its standard error.
func (u *User) Kubectl(t testing.TB, stdin string, args ...string) (string, error) {
	t.Helper()
	flags := []string{"--kubeconfig=" + u.Kubeconfig, "--cache-dir=" + t.TempDir()}
	cmd := exec.CommandContext(t.Context(), filepath.Join(u.cluster.bin, "kubectl"), append(flags, args...)...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return string(stdout), err
}

func (c *Cluster) certifiedUser(name string, groups ...string) (*User, error) {
	certificate, err := c.authority.issue(name, groups...)
	if err != nil {
		return nil, err
	}
	return c.newUser(c.APIServers[0], &clientcmdapi.AuthInfo{ClientCertificateData: certificate, ClientKeyData: c.authority.keyPEM})
}

func (c *Cluster) newUser(server *APIServer, credentials *clientcmdapi.AuthInfo) (u *User, err error) {
	// Without a logger, controller-runtime prints a stack trace once a test has run for 30 seconds.
	// Only the first call has an effect, so a test may set its own before it starts a cluster.
	log.SetLogger(logr.Discard())

	u = &User{cluster: c, credentials: credentials, Kubeconfig: c.path(rand.Text() + ".kubeconfig")}
	file := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: server.URL, CertificateAuthorityData: c.authority.certPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": credentials},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}
	if err := clientcmd.WriteToFile(file, u.Kubeconfig); err != nil {
		return nil, err
	}
	if u.Config, err = clientcmd.BuildConfigFromFlags("", u.Kubeconfig); err != nil {
		return nil, err
	}
	u.Config.QPS = -1
	u.Config.WarningHandlerWithContext = warningRecorder{}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, api.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	u.Client, err = client.NewWithWatch(u.Config, client.Options{Scheme: scheme})
	return u, err
}
