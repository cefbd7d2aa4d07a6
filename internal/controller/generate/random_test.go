package generate_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestRandomEditsAndKillsEndWithTheWantedObjects(t *testing.T) {
	c := install(t)
	w, random := world{t, c, "random"}, rand.New(rand.NewPCG(18, 1))
	controller := controllertest.Start(t, c)
	matched, own := map[string]bool{}, map[string]string{}
	var namespaces []string
	for i := range 6 {
		namespace := w.namespace(fmt.Sprint(i))
		namespaces, matched[namespace] = append(namespaces, namespace), true
	}
	for _, namespace := range namespaces[:2] {
		theirs := configMap(namespace, "made")
		w.must(c.Client.Create(t.Context(), theirs))
		own[namespace] = theirs.ResourceVersion
	}
	c.Namespace(t, "random-source", nil)
	version, source := 0, 0
	apply := func() {
		c.Apply(t, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: random-source, name: copied}, data: {value: "%d"}}
---
{apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: random}, spec: {action: Enforce,
  match: {kinds: [Namespace], objectSelector: {matchLabels: {scenario: random}}},
  generate: [%s, {name: copied, prune: true, copy: {kind: ConfigMap, namespace: random-source, name: copied}}]}}`, source, entry("made", fmt.Sprint(version), "prune: true")))
	}
	apply()
	w.await("Conflict")

	for range testcluster.Size(60, 600) {
		namespace := namespaces[random.IntN(len(namespaces))]
		target := configMap(namespace, []string{"copied", "made"}[random.IntN(2)])
		if own[namespace] != "" {
			target.Name = "copied"
		}
		var err error
		switch step := random.IntN(20); {
		case step == 0:
			controller.Kill()
			controller.Start(t)
		case step < 3:
			version++
			apply()
		case step < 6:
			source++
			apply()
		case step < 10:
			matched[namespace] = !matched[namespace]
			label := map[bool]string{true: `"random"`, false: "null"}[matched[namespace]]
			err = w.patch(c.User, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, `{"metadata":{"labels":{"scenario":`+label+`}}}`)
		case step < 15:
			err = w.patch(c.User, target, `{"data":{"value":"edited","more":"added"}}`)
		default:
			err = c.Client.Delete(t.Context(), target)
		}
		if !apierrors.IsNotFound(err) {
			w.must(err)
		}
		time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond) // It varies how far the controller has come. Nothing waits for it.
	}

	for _, namespace := range namespaces {
		for name, value := range map[string]int{"made": version, "copied": source} {
			switch {
			case name == "made" && own[namespace] != "":
			case matched[namespace]:
				w.awaitHolds(namespace, name, fmt.Sprint("synced value:", value))
			default:
				w.awaitHolds(namespace, name, absent)
			}
		}
	}
	for namespace, resourceVersion := range own {
		theirs := configMap(namespace, "made")
		if err := c.Client.Get(t.Context(), client.ObjectKeyFromObject(theirs), theirs); err != nil || theirs.ResourceVersion != resourceVersion {
			t.Errorf("the user's own object in %s was touched: %+v, %v", namespace, theirs, err)
		}
	}
}
