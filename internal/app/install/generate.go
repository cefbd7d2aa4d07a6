package install

import (
	"context"
	"io"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// deleteRecords forgets what was generated, and leaves the objects. A later installation would
// take the bylaws on record for deleted ones, and prune.
func deleteRecords(ctx context.Context, c client.Client, _ *Options, _ io.Writer) error {
	return c.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(v1alpha1.SystemNamespace), client.MatchingLabels{v1alpha1.LabelPart: v1alpha1.PartGenerate})
}
