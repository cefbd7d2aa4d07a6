package proof

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func sharedCluster(t *testing.T) *testcluster.Cluster {
	return testcluster.Shared(t, testcluster.Options{NoControllerManager: true})
}

func TestServersAreThoseNamedElseThoseFoundElseTheKubeconfigs(t *testing.T) {
	c := sharedCluster(t)
	// An EndpointSlice cannot hold loopback addresses, so the dialler stands in for a network: one
	// address leads to the server, one is refused, and one never answers. None is really dialled.
	const open, refused, silent = "192.0.2.1", "192.0.2.2", "192.0.2.3"
	own, silentDials := strings.TrimPrefix(c.Config.Host, "https://"), make(chan struct{}, 100)
	config := rest.CopyConfig(c.Config)
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		switch address {
		case own, open + ":6443":
			return (&net.Dialer{}).DialContext(ctx, network, own)
		case silent + ":6443":
			silentDials <- struct{}{}
			<-t.Context().Done()
		}
		return nil, errors.New("connection refused")
	}
	finder, err := NewServers(config, nil)
	testcluster.Must(t, err)
	check := func(wantUnreachable int, want ...string) {
		t.Helper()
		servers, unreachable, err := finder.List(t.Context())
		testcluster.Must(t, err)
		var got []string
		for _, server := range servers {
			got = append(got, server.URL)
		}
		if !cmp.Equal(got, want) || unreachable != wantUnreachable {
			t.Errorf("List = %v, %d unreachable; want %v, %d", got, unreachable, want, wantUnreachable)
		}
	}
	publish := func(addresses ...string) {
		c.Apply(t, `{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: kubernetes}, addressType: IPv4,
  ports: [{name: https, port: 6443}], endpoints: [{addresses: [`+strings.Join(addresses, "]}, {addresses: [")+"]}]}")
	}

	check(0, c.Config.Host)
	publish(refused)
	check(0, c.Config.Host)
	publish(open, refused, silent)
	check(2, "https://"+open+":6443")
	check(2, "https://"+open+":6443")
	if len(silentDials) != 1 {
		t.Errorf("the silent address was dialled %d times; want it remembered after the first", len(silentDials))
	}

	finder, err = NewServers(config, []string{c.Config.Host, c.Config.Host})
	testcluster.Must(t, err)
	check(0, c.Config.Host)
	_, err = NewServers(config, []string{"api-1:6443"})
	testcluster.Must(t, testcluster.Refusal(err, "--api-server", "is not a URL"))
}

func TestOnlyASentinelWhosePolicyAndBindingAreBothLoadedIsProof(t *testing.T) {
	c := sharedCluster(t)
	c.Namespace(t, "bylaw-system", nil)
	servers := named(t, c)
	c.ApplyObjects(t, Sentinel("FIRST")[0], Sentinel("SECOND")[1])
	c.WaitForPolicies(t)
	for _, half := range []string{"FIRST", "SECOND"} {
		if err := AwaitSentinel(t.Context(), servers, half, time.Second); err == nil {
			t.Errorf("%s counts as proven, with only half of its sentinel loaded", half)
		}
	}
	c.ApplyObjects(t, Sentinel("SECOND")[0])
	testcluster.Must(t, AwaitSentinel(t.Context(), servers, "SECOND", testcluster.Patience))
}

func TestANonceShowsThatAServerHasStoppedFollowingConfigMaps(t *testing.T) {
	c := sharedCluster(t)
	c.Namespace(t, "bylaw-system", nil)
	servers, echo := named(t, c), Echo()
	quotes := func(nonce string) error {
		testcluster.Must(t, c.Client.Apply(t.Context(), Nonce(nonce), client.FieldOwner("test")))
		c.ApplyObjects(t, echo[0], echo[1])
		c.WaitForPolicies(t)
		return AwaitNonce(t.Context(), servers, nonce, 5*time.Second)
	}
	testcluster.Must(t, quotes("FIRST"))

	// There is no keeper here.
	testcluster.Must(t, c.Client.Delete(t.Context(), echo[1]))
	c.WaitForPolicies(t)
	if err := quotes("SECOND"); !errors.Is(err, ErrNotShown) || !strings.Contains(err.Error(), c.Config.Host) {
		t.Errorf("AwaitNonce = %v; want ErrNotShown, naming the server", err)
	}
}

func named(t *testing.T, c *testcluster.Cluster) []Server {
	finder, err := NewServers(c.Config, []string{c.Config.Host})
	testcluster.Must(t, err)
	servers, _, err := finder.List(t.Context())
	testcluster.Must(t, err)
	return servers
}
