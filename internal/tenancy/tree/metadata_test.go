package tree

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

func TestANewbornHasWhatItsPlaceWillGiveIt(t *testing.T) {
	f := plant("a a>b b?c")
	f.Hierarchy("b").Spec.Labels = []hnc.KeyValue{{Key: "env", Value: "prod"}}
	anchor := f.anchors["b"]["c"]
	anchor.Spec.Labels = []hnc.KeyValue{{Key: "env", Value: "test"}, {Key: "tier", Value: "web"}, {Key: "other", Value: "x"}}
	newborn := f.Newborn(anchor)
	want := map[string]string{
		hnc.LabelIncluded: "true", hnc.TreeLabel("a"): "2", hnc.TreeLabel("b"): "1", hnc.TreeLabel("c"): "0", "env": "prod", "tier": "web",
		v1alpha1.LabelSubnamespace: "true",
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

func TestPodSecurityLabelsFollowTheParentUnlessSomeoneSetThem(t *testing.T) {
	const enforce, warn = podSecurityPrefix + "enforce", podSecurityPrefix + "warn"
	f := plant("a a/older older?new").settle()
	levels := func(name string) string {
		return f.settle().Namespace(name).Labels[enforce] + "," + f.Namespace(name).Labels[warn]
	}
	expect := func(name, want string) {
		t.Helper()
		if have := levels(name); have != want {
			t.Errorf("%s has the levels %q, want %q", name, have, want)
		}
	}
	maps.Copy(f.Namespace("a").Labels, map[string]string{enforce: "baseline", warn: "baseline"})
	f.Put(f.Newborn(f.anchors["older"]["new"]))
	expect("new", "baseline,baseline")
	expect("older", ",")

	f.Namespace("new").Labels[warn] = "privileged"
	maps.Copy(f.Namespace("a").Labels, map[string]string{enforce: "restricted", warn: "restricted"})
	expect("new", "restricted,privileged")
	maps.DeleteFunc(f.Namespace("a").Labels, func(key, _ string) bool { return key == enforce || key == warn })
	expect("new", ",privileged")
}

func TestASubnamespaceIsSelectedAsItsParentsUpToTheFirstOrdinaryOne(t *testing.T) {
	f := plant("org org>team team/a a/b").settle()
	f.Namespace("org").Labels["stage"], f.Namespace("team").Labels["owner"] = "prod", "ann"
	const name = "kubernetes.io/metadata.name="
	for namespace, want := range map[string]string{"team": "", "b": "," + name + "team,owner=ann," + name + "a,"} {
		if have := f.Place(namespace).Annotations[v1alpha1.AnnotationSelectedAs]; have != want {
			t.Errorf("%s: have %q, want %q", namespace, have, want)
		}
	}
}

func TestOnlyARootThatAnEarlierReleaseGaveChildrenIsOpened(t *testing.T) {
	f := plant("old old>a a/b new new/c lone")
	for _, name := range []string{"old", "a"} {
		f.Namespace(name).Annotations = map[string]string{MarkChildren: "x"}
	}
	open := func() (names []string) {
		for _, name := range slices.Sorted(slices.Values(f.settle().settle().Names())) {
			if n := f.Namespace(name); n.Labels[v1alpha1.LabelSelfService] == "true" || n.Annotations[MarkSelfService] == SelfServiceInherited {
				names = append(names, name)
			}
		}
		return names
	}
	if diff := cmp.Diff([]string{"a", "b", "old"}, open()); diff != "" {
		t.Error(diff)
	}
	delete(f.Namespace("old").Labels, v1alpha1.LabelSelfService)
	if names := open(); len(names) > 0 {
		t.Errorf("after the root was closed, %v are open", names)
	}
}
