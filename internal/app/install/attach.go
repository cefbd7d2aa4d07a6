package install

import (
	"context"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// nameClosedRoutes tells of the routes that nothing will reopen now. They and the copies of offered
// policies are left as they are, since removing bylaw must not expose a route.
func nameClosedRoutes(ctx context.Context, c client.Client, _ *Options, progress io.Writer) error {
	for _, kind := range []string{offer.HTTPRouteKind.Kind, offer.GRPCRouteKind.Kind} {
		routes, err := listIfServed(ctx, c, schema.GroupVersionKind{Group: offer.GatewayGroup, Version: "v1", Kind: kind})
		if err != nil {
			return fmt.Errorf("look for closed routes: %w", err)
		}
		for _, route := range routes {
			if metav1.HasAnnotation(route.ObjectMeta, v1alpha1.AnnotationClosedBy) {
				fmt.Fprintf(progress, "%s %s/%s stays closed; to reopen it, apply its manifest again with `kubectl replace`\n", kind, route.Namespace, route.Name)
			}
		}
	}
	return nil
}
