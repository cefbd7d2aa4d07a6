package install

import (
	"context"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// deleteReports deletes the reports that the controller wrote, which would otherwise go on
// naming violations that have been fixed, and the counts that follow from them.
func deleteReports(ctx context.Context, c client.Client, _ *Options, progress io.Writer) error {
	ours := client.MatchingLabels{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}
	for _, name := range []string{"Report", "ClusterReport"} {
		kind := schema.GroupVersionKind{Group: "openreports.io", Version: "v1alpha1", Kind: name}
		reports, err := listIfServed(ctx, c, kind, ours)
		if err != nil {
			return fmt.Errorf("look for %ss: %w", name, err)
		}
		namespaces := sets.New[string]()
		for _, report := range reports {
			namespaces.Insert(report.Namespace)
		}
		for namespace := range namespaces {
			if err := c.DeleteAllOf(ctx, named(kind, ""), client.InNamespace(namespace), ours); err != nil {
				return fmt.Errorf("delete %ss: %w", name, err)
			}
		}
		if len(reports) > 0 {
			fmt.Fprintf(progress, "%ss deleted: %d\n", name, len(reports))
		}
	}
	return patchStatuses(ctx, c, `{"status":{"violations":null}}`, "ClusterBylaw", "Bylaw")
}
