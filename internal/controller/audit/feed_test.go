package audit

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/controller/rights"
	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestASurveyThatOutlastsItsRulesStartsNoFeed(t *testing.T) {
	kind := &ownership.Kind{Kind: clusterReportKind}
	old := &rules{kinds: kinds{kind.GroupKind(): kind}, judged: []*ownership.Kind{kind}}
	all := &feeds{running: map[runtimeschema.GroupKind]map[string]*feed{}}
	all.serve(old)
	s := &survey{rules: all.current(), feeds: all}
	all.serve(&rules{})
	if _, err := s.run(t.Context()); err != nil || !s.early || len(all.running) > 0 {
		t.Errorf("got the error %v, early=%t and %d feeds; want a survey that is to be repeated, and no feed", err, s.early, len(all.running))
	}
}

func TestAFeedThatLacksTheLastWriteIsNotBelieved(t *testing.T) {
	c := testcluster.Shared(t, testcluster.Options{})
	cluster, err := live.Connect(c.Config)
	testcluster.Must(t, err)
	// ConfigMaps stand in for reports. The feed never hears of one without its label, as if it lagged.
	kind := schema.Kind{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Resource: "configmaps", Namespaced: true}
	all := &feeds{ctx: t.Context(), cluster: cluster, changed: func(string) {}}
	a := &Auditor{stored: map[string]*feed{reportKind.Kind: all.start(&feed{kind: &ownership.Kind{Kind: kind}, whole: true, selector: "fed"})}}
	write := func(labels map[string]string) {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "fed-", Labels: labels}}
		testcluster.Must(t, c.Client.Create(t.Context(), object))
		a.written.Store("default", object.ResourceVersion)
	}
	write(map[string]string{"fed": "yes"})
	testcluster.Eventually(t, func() error {
		stored, current := a.storedIn("default")
		if !current {
			return errors.New("the feed is behind")
		}
		if len(stored) != 1 {
			t.Errorf("the feed is believed, and holds %d objects; want 1", len(stored))
		}
		return nil
	})

	a.stored[reportKind.Kind].Stop()
	write(nil)
	if _, current := a.storedIn("default"); current {
		t.Error("the feed is believed without the last write")
	}
	if _, current := a.storedIn("other"); !current {
		t.Error("a write in one namespace holds up another")
	}
}

func TestFeedsHoldOnlyWhatIsGoverned(t *testing.T) {
	c := testcluster.Shared(t, testcluster.Options{})
	cluster, err := live.Connect(c.Config)
	testcluster.Must(t, err)
	c.Namespace(t, "governed", map[string]string{"governed": "yes"})
	c.Namespace(t, "bystander", nil)
	for _, namespace := range []string{"governed", "bystander"} {
		testcluster.Must(t, c.Client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "held"}}))
	}
	kind := &ownership.Kind{Kind: schema.Kind{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Resource: "configmaps", Namespaced: true}}
	all := &feeds{
		ctx: t.Context(), cluster: cluster, namespaces: c.Client, changed: func(string) {},
		role: rights.Of("absent", c.Client, c.Client), running: map[runtimeschema.GroupKind]map[string]*feed{},
	}
	tenants := &rules{
		kinds: kinds{kind.GroupKind(): kind}, judged: []*ownership.Kind{kind},
		bindings: []binding{{namespaces: labels.Set{"governed": "yes"}.AsSelector(), kinds: sets.New(kind.GroupKind())}},
	}
	all.serve(tenants)
	holdsOnlyGoverned := func(watches int) {
		t.Helper()
		f := all.of(tenants, kind, "governed", true)
		testcluster.Eventually(t, func() error {
			if own, found := f.Get("governed", "held"); !f.HasSynced() || !found || own.packed == nil {
				return errors.New("the governed object is not held")
			}
			return nil
		})
		if other, found := f.Get("bystander", "held"); found && other.packed != nil || len(all.running[kind.GroupKind()]) != watches {
			t.Errorf("the bystander's object is held, or there are %d watches", len(all.running[kind.GroupKind()]))
		}
	}
	holdsOnlyGoverned(1)
	if all.release("governed", nil); len(all.running) > 0 {
		t.Error("a feed outlives its use")
	}
	for i := range maxLocalFeeds + 1 {
		all.of(tenants, kind, fmt.Sprint("tenant-", i), true)
	}
	holdsOnlyGoverned(1)
	all.of(tenants, kind, "latecomer", true)
	holdsOnlyGoverned(2)
}
