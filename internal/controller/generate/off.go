package generate

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
)

// SetupOff stands in for Setup where the feature is not installed, so that no bylaw is called enforced while it generates nothing.
func SetupOff(mgr manager.Manager, enforcer *enforce.Reconciler) error {
	contribution, err := enforcer.Contribute(contributor)
	if err != nil {
		return err
	}
	changed := enforcer.Subscribe()
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		changed.Listen(ctx, func() {
			findings, inForce := map[string]enforce.Finding{}, enforcer.InForce()[0]
			for _, b := range inForce.Bylaws {
				if contributor.Concerns(&b.Spec) {
					findings[b.Key()] = enforce.Finding{
						Version: inForce.Versions[b.Key()], Reason: "FeatureOff", Message: "nothing is generated; add generate to the --features of bylaw install",
					}
				}
			}
			contribution.Set(findings)
		})
		return nil
	}))
}
