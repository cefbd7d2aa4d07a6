package tree

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

func TestANewbornHasWhatItsPlaceWillGiveIt(t *testing.T) {
	f := plant("a a>b b?c")
	f.Hierarchy("b").Spec.Labels = []hnc.KeyValue{{Key: "env", Value: "prod"}}
	anchor := f.anchors["b"]["c"]
	anchor.Spec.Labels = []hnc.KeyValue{{Key: "env", Value: "test"}, {Key: "tier", Value: "web"}, {Key: "other", Value: "x"}}
	newborn := f.Newborn(anchor)
	want := map[string]string{
		hnc.LabelIncluded: "true", hnc.TreeLabel("a"): "2", hnc.TreeLabel("b"): "1", hnc.TreeLabel("c"): "0", "env": "prod", "tier": "web",
	}
	if diff := cmp.Diff(want, newborn.Labels); diff != "" {
		t.Error(diff)
	}
	f.Put(newborn)
	if diff := cmp.Diff(newborn, f.Place("c")); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTheKeysThatTheTreeSetAreTakenBack(t *testing.T) {
	f := plant("a a>b")
	f.Hierarchy("b").Spec.Labels = []hnc.KeyValue{{Key: "env", Value: "prod"}}
	f.settle()
	f.Namespace("b").Labels["tier"] = "own"
	f.Hierarchy("b").Spec.Labels = nil
	if labels := f.Place("b").Labels; labels["tier"] != "own" || labels["env"] != "" {
		t.Errorf("the labels are %v", labels)
	}
}

func TestAHaltedNamespaceKeepsItsLabels(t *testing.T) {
	f := plant("a a>b b/c").settle()
	f.sow("gone>b")
	for _, name := range []string{"b", "c"} {
		if have, want := f.Place(name).Labels, f.Namespace(name).Labels; !maps.Equal(have, want) {
			t.Errorf("%s: have %v, want %v", name, have, want)
		}
	}
}
