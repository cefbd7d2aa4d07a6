package install_test

import (
	"testing"

	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

func TestTheControllerStartsOnAnInstallationAndStopsCleanly(t *testing.T) {
	c := testcluster.Shared(t, testcluster.Options{})
	controllertest.Install(t, c)
	health := testcluster.FreeAddress(t)
	controller := controllertest.Start(t, c, "--leader-elect", "--health-address="+health)
	testcluster.Eventually(t, func() error { _, err := testcluster.Get("http://" + health + "/readyz"); return err })
	if status := controller.Stop(t); status != 0 {
		t.Errorf("exit status = %d; want 0", status)
	}
}
