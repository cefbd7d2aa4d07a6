package hierarchy_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// repository is a whole tree. One subnamespace has only an anchor, and one is declared as a Namespace too.
const repository = `
{apiVersion: v1, kind: Namespace, metadata: {name: X}}
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: X, name: shared}}
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {namespace: X, name: X-team}}
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {namespace: X-team, name: X-app}, spec: {labels: [{key: env, value: prod}]}}
{apiVersion: v1, kind: Namespace, metadata: {name: X-app, annotations: {hnc.x-k8s.io/subnamespace-of: X-team}}}
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {namespace: X-app, name: hierarchy}, spec: {allowCascadingDeletion: true}}
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {namespace: X-app, name: X-preview}}
{apiVersion: v1, kind: Namespace, metadata: {name: X-db}}
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {namespace: X-db, name: hierarchy}, spec: {parent: X-team}}`

// A GitOps tool sends every object, in an order of its own, and tries again until none fails.
func TestAWholeTreeIsAppliedAndPrunedInAnyOrder(t *testing.T) {
	w := start(t)
	for order := range uint64(4) {
		w.run(fmt.Sprint("order ", order), func(w world) {
			root := fmt.Sprint("git", order)
			documents := strings.Split(strings.ReplaceAll(strings.TrimSpace(repository), "X", root), "\n")
			random := rand.New(rand.NewPCG(order, 0))
			syncAll := func(send func(document string) error) {
				random.Shuffle(len(documents), func(i, j int) { documents[i], documents[j] = documents[j], documents[i] })
				pending := slices.Clone(documents)
				w.eventually(func() (errs error) {
					pending = slices.DeleteFunc(pending, func(document string) bool {
						err := send(document)
						errs = errors.Join(errs, err)
						return err == nil
					})
					return errs
				})
			}
			apply := func(document string) error { return w.TryApply(w, document) }

			syncAll(apply)
			w.awaitAnchor(root+"-app", root+"-preview", hnc.AnchorOk)
			w.awaitAncestors(root+"-preview", root+"-app", root+"-team", root)
			for _, name := range []string{"-preview", "-db"} {
				w.awaitCopy(role(root+name, "shared"), root)
				w.awaitReasons(root + name)
			}
			for _, document := range documents {
				w.must(apply(document))
			}
			w.awaitAncestors(root+"-app", root+"-team", root)

			syncAll(func(document string) error {
				if err := w.delete(testcluster.Objects(w, document)[0]); !apierrors.IsNotFound(err) {
					return err
				}
				return nil
			})
			var all []client.Object
			for _, name := range []string{"", "-team", "-app", "-preview", "-db"} {
				all = append(all, namespace(root+name))
			}
			w.awaitGone(all...)
			w.absent(all...)
		})
	}
}
