// Package proof asks API servers what they have loaded, by dry runs, so that nothing need be
// guessed after a wait.
package proof

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

const (
	// reachTimeout is how long a discovered server has to answer before it counts as out of reach.
	reachTimeout = 3 * time.Second
	// silenceMemory is how long a server that never answered is left alone. Without it, a firewall
	// between the controller and the servers' own addresses would slow every proof.
	silenceMemory = 5 * time.Minute
)

// Server is one API server, reached with the controller's credentials.
type Server struct {
	URL string
	// Config makes further clients. It ignores the server's warnings.
	Config *rest.Config
	Client kubernetes.Interface
}

// Servers finds the API servers of a cluster. It is safe for concurrent use.
type Servers struct {
	fallback Server
	named    []Server

	mutex      sync.Mutex
	discovered map[string]*endpoint
}

type endpoint struct {
	Server
	answered    bool
	silentUntil time.Time
}

// NewServers returns a finder for the cluster. If there are URLs, they are its servers.
func NewServers(cluster *rest.Config, urls []string) (s *Servers, err error) {
	s = &Servers{}
	if s.fallback, err = connect(cluster, cluster.Host); err != nil {
		return nil, err
	}
	for _, address := range slices.Compact(slices.Sorted(slices.Values(urls))) {
		if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "https" || parsed.Host == "" {
			return nil, fmt.Errorf("--api-server: %q is not a URL such as https://api-1.example.com:6443", address)
		}
		server, err := connect(cluster, address)
		if err != nil {
			return nil, err
		}
		s.named = append(s.named, server)
	}
	return s, nil
}

func connect(cluster *rest.Config, address string) (Server, error) {
	config := rest.CopyConfig(cluster)
	config.Host, config.WarningHandlerWithContext = address, rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	return Server{URL: address, Config: config, Client: client}, err
}

// List returns the servers that must all answer a proof: those that were named, else those of the
// EndpointSlice `kubernetes` that can be reached, else the one in the kubeconfig. It also counts the
// servers of the slice that cannot be reached.
func (s *Servers) List(ctx context.Context) (servers []Server, unreachable int, err error) {
	if len(s.named) > 0 {
		return s.named, 0, nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := s.discover(ctx); err != nil {
		return nil, 0, fmt.Errorf("find the API servers: %w", err)
	}
	reached := make(chan Server, len(s.discovered))
	var tries sync.WaitGroup
	for _, e := range s.discovered {
		tries.Go(func() {
			if e.reachable(ctx) {
				reached <- e.Server
			}
		})
	}
	tries.Wait()
	close(reached)
	for server := range reached {
		servers = append(servers, server)
	}
	slices.SortFunc(servers, func(a, b Server) int { return strings.Compare(a.URL, b.URL) })
	if len(servers) == 0 {
		// The kubeconfig leads to one of those that could not be reached directly.
		return []Server{s.fallback}, max(0, len(s.discovered)-1), nil
	}
	return servers, len(s.discovered) - len(servers), nil
}

func (s *Servers) discover(ctx context.Context) error {
	slice, err := s.fallback.Client.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		s.discovered = nil
		return nil
	} else if err != nil {
		return err
	}
	// A server's certificate need not hold its own address, but does hold the name that clients use.
	cluster := rest.CopyConfig(s.fallback.Config)
	if known, _, err := rest.DefaultServerUrlFor(cluster); err == nil && cluster.ServerName == "" {
		cluster.ServerName = known.Hostname()
	}
	found := map[string]*endpoint{}
	for _, address := range addresses(slice) {
		if found[address] = s.discovered[address]; found[address] == nil {
			server, err := connect(cluster, address)
			if err != nil {
				return err
			}
			found[address] = &endpoint{Server: server}
		}
	}
	s.discovered = found
	return nil
}

func addresses(slice *discoveryv1.EndpointSlice) []string {
	var urls []string
	for _, port := range slice.Ports {
		for _, e := range slice.Endpoints {
			if port.Port != nil && ptr.Deref(port.Name, "") == "https" {
				urls = append(urls, "https://"+net.JoinHostPort(e.Addresses[0], strconv.Itoa(int(*port.Port))))
			}
		}
	}
	return urls
}

func (e *endpoint) reachable(ctx context.Context) bool {
	if time.Now().Before(e.silentUntil) {
		return false
	}
	brief, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	err := e.Client.Discovery().RESTClient().Get().AbsPath("/version").Do(brief).Error()
	var status apierrors.APIStatus
	switch {
	case err == nil || errors.As(err, &status):
		e.answered = true
		return true
	case brief.Err() == nil || ctx.Err() != nil:
		return false
	case !e.answered:
		e.silentUntil = time.Now().Add(silenceMemory)
	}
	// One that has answered before may only be slow, and so still be admitting requests.
	return e.answered
}
