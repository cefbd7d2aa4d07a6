// Package replica says what of an object belongs in a copy of it, and whether two objects say the same.
package replica

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// Digest stands for the content of an object.
type Digest [sha256.Size]byte

// Summary is enough of a stored object to tell whether it is up to date, and to replace or delete it.
type Summary struct {
	// ObjectMeta holds the identity, the deletion time and the finalizers.
	metav1.ObjectMeta
	Digest Digest
}

// Summarize returns the summary of an object, and its content as JSON: all but its status, with the
// given name, labels, annotations and owners as its metadata.
func Summarize(whole *unstructured.Unstructured, kept metav1.ObjectMeta) (Summary, []byte, error) {
	essence := maps.Clone(whole.Object)
	delete(essence, "status")
	essence["metadata"] = kept
	content, err := json.Marshal(essence)
	return Summary{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: whole.GetNamespace(), Name: whole.GetName(),
			UID: whole.GetUID(), ResourceVersion: whole.GetResourceVersion(),
			DeletionTimestamp: whole.GetDeletionTimestamp(), Finalizers: whole.GetFinalizers(),
		},
		Digest: sha256.Sum256(content),
	}, content, err
}

var (
	trackingKeys = []string{
		"app.kubernetes.io/instance",
		"applyset.kubernetes.io/part-of",
		"argocd.argoproj.io/installation-id",
		"argocd.argoproj.io/instance",
		"argocd.argoproj.io/tracking-id",
		"config.k8s.io/owning-inventory",
	}
	trackingPrefixes = []string{"helm.toolkit.fluxcd.io/", "kustomize.toolkit.fluxcd.io/", "meta.helm.sh/", "generate.kyverno.io/", v1alpha1.LabelGenerated}
)

// IsTracking reports whether a tool that deploys or generates objects knows its own objects by a label or annotation.
// On a copy it would make the tool report the copy, or prune it.
func IsTracking(key string) bool {
	return slices.Contains(trackingKeys, key) ||
		slices.ContainsFunc(trackingPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
