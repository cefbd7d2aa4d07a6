// Package testcluster runs a real control plane on loopback for tests: etcd, kube-apiserver and
// kube-controller-manager. There is no kubelet, so Pods stay Pending.
//
// A package that needs one cluster for all its tests calls Main from TestMain, and Shared from
// each test. A test that restarts or wrecks its cluster calls Start.
package testcluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// The versions of Kubernetes that `make test` installs.
const (
	// Newest is the default.
	Newest = "1.34.3"
	// Oldest is the oldest that bylaw supports.
	Oldest = "1.30.3"
)

// Options says what to start. The zero value is a whole control plane of the newest version.
type Options struct {
	Version string
	// NoControllerManager saves CPU where only admission matters. No namespace is then ever
	// deleted, nothing is garbage-collected, no role is aggregated and no Deployment makes Pods.
	NoControllerManager bool
	// APIServerFlags follow the usual flags of each API server, and so override them.
	APIServerFlags []string
}

// Cluster is a running control plane. Its own methods as a User are those of a cluster administrator.
type Cluster struct {
	*User
	// Etcd is the store that all its API servers share.
	Etcd *Process
	// APIServers starts with the one that every User talks to.
	APIServers []*APIServer

	options           Options
	bin, dir          string
	etcdURL           string
	authority         *authority
	controllerManager *Process
}

// Start starts a cluster that stops when the test ends. It skips the test under -short, and when
// the programs are not installed.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	cluster, err := start(options, programs(t, options.Version))
	Must(t, err)
	t.Cleanup(cluster.stop)
	return cluster
}

var shared struct {
	sync.Mutex
	inMain  bool
	cluster *Cluster
	err     error
	// idle holds the clusters that tests have borrowed and given back.
	idle []*Cluster
}

// Main runs the tests of a package, and then stops the cluster that they shared.
func Main(m *testing.M) {
	shared.inMain = true
	m.Run()
	if shared.cluster != nil {
		shared.cluster.stop()
	}
	for _, cluster := range shared.idle {
		cluster.stop()
	}
}

// Shared returns the package's cluster. The first call starts it, with that call's options.
func Shared(t testing.TB, options Options) *Cluster {
	t.Helper()
	bin := programs(t, options.Version)
	shared.Lock()
	defer shared.Unlock()
	if !shared.inMain {
		t.Fatal("testcluster.Shared needs a TestMain that calls testcluster.Main")
	}
	if shared.cluster == nil && shared.err == nil {
		shared.cluster, shared.err = start(options, bin)
	}
	Must(t, shared.err)
	return shared.cluster
}

// Borrow returns a cluster that no other test uses until this one ends. It is for parallel tests that
// each need a whole cluster and leave it in order. It needs Main, and the same options in every call.
func Borrow(t testing.TB, options Options) (cluster *Cluster, isNew bool) {
	t.Helper()
	bin := programs(t, options.Version)
	shared.Lock()
	if isNew = len(shared.idle) == 0; !isNew {
		cluster, shared.idle = shared.idle[0], shared.idle[1:]
	}
	shared.Unlock()
	if isNew {
		var err error
		cluster, err = start(options, bin)
		Must(t, err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			cluster.stop()
			return
		}
		shared.Lock()
		defer shared.Unlock()
		shared.idle = append(shared.idle, cluster)
	})
	return cluster, isNew
}

func start(options Options, bin string) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "bylaw-testcluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{options: options, bin: bin, dir: dir}
	for _, step := range []func() error{c.writeKeys, c.startEtcd, c.startAPIServer, c.logIn, c.startControllerManager} {
		if err := step(); err != nil {
			c.stop()
			return nil, fmt.Errorf("start a control plane: %w", err)
		}
	}
	return c, nil
}

func (c *Cluster) stop() {
	c.controllerManager.Kill()
	for _, server := range c.APIServers {
		server.Kill()
	}
	c.Etcd.Kill()
	_ = os.RemoveAll(c.dir)
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) process(program, log string, ready func() error, args ...string) *Process {
	return &Process{Path: filepath.Join(c.bin, program), Args: args, Log: c.path(log + ".log"), Ready: ready}
}

func (c *Cluster) startEtcd() error {
	clientPort, clientErr := freePort()
	peerPort, peerErr := freePort()
	if err := errors.Join(clientErr, peerErr); err != nil {
		return err
	}
	c.etcdURL = fmt.Sprintf("http://127.0.0.1:%d", clientPort)
	peerURL := fmt.Sprintf("http://127.0.0.1:%d", peerPort)
	c.Etcd = c.process("etcd", "etcd", func() error { return c.authority.get(c.etcdURL + "/health") },
		"--data-dir="+c.path("etcd"),
		"--listen-client-urls="+c.etcdURL,
		"--advertise-client-urls="+c.etcdURL,
		"--listen-peer-urls="+peerURL,
		"--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster=default="+peerURL,
		"--unsafe-no-fsync",
	)
	return c.Etcd.start()
}

// APIServer is one kube-apiserver. It keeps its URL through a restart.
type APIServer struct {
	*Process
	URL string
}

// AddAPIServer starts another API server on the same etcd. It stops when the test ends.
func (c *Cluster) AddAPIServer(t testing.TB) *APIServer {
	t.Helper()
	Must(t, c.startAPIServer())
	added := c.APIServers[len(c.APIServers)-1]
	t.Cleanup(func() {
		added.Kill()
		c.APIServers = slices.DeleteFunc(c.APIServers, func(server *APIServer) bool { return server == added })
	})
	return added
}

func (c *Cluster) startAPIServer() error {
	port, err := freePort()
	if err != nil {
		return err
	}
	url := fmt.Sprintf("https://127.0.0.1:%d", port)
	flags := []string{
		"--etcd-servers=" + c.etcdURL,
		"--bind-address=127.0.0.1",
		fmt.Sprintf("--secure-port=%d", port),
		// A loopback address cannot be published as an endpoint, and tests must reach no other.
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=" + c.path(servingCertFile),
		"--tls-private-key-file=" + c.path(keyFile),
		"--client-ca-file=" + c.path(authorityFile),
		"--service-account-key-file=" + c.path(keyFile),
		"--service-account-signing-key-file=" + c.path(keyFile),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--authorization-mode=RBAC",
		"--allow-privileged",
	}
	if c.options.NoControllerManager {
		// Nothing would create the default ServiceAccount that this plugin demands of every Pod.
		flags = append(flags, "--disable-admission-plugins=ServiceAccount")
	}
	ready := func() error { return c.authority.get(url + "/readyz") }
	process := c.process("kube-apiserver", fmt.Sprintf("kube-apiserver-%d", port), ready, append(flags, c.options.APIServerFlags...)...)
	c.APIServers = append(c.APIServers, &APIServer{Process: process, URL: url})
	return process.start()
}

func (c *Cluster) logIn() (err error) {
	c.User, err = c.certifiedUser("admin", "system:masters")
	return err
}

func (c *Cluster) startControllerManager() error {
	if c.options.NoControllerManager {
		return nil
	}
	user, err := c.certifiedUser("system:kube-controller-manager")
	if err != nil {
		return err
	}
	flags := []string{
		"--kubeconfig=" + user.Kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--use-service-account-credentials",
		"--service-account-private-key-file=" + c.path(keyFile),
		"--root-ca-file=" + c.path(authorityFile),
		"--flex-volume-plugin-dir=" + c.path("flex"),
		"--kube-api-qps=500",
		"--kube-api-burst=1000",
	}
	ready := func() error { return errors.Join(c.hasDefaultAccount("default"), c.hasAggregatedRoles()) }
	c.controllerManager = c.process("kube-controller-manager", "kube-controller-manager", ready, flags...)
	return c.controllerManager.start()
}
