package hierarchy_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/cli"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// bylaw runs a command as the user, and returns its standard output. It fails the test unless
// the command ends with the status, and has the texts on its standard error.
func (w world) bylaw(status int, command string, texts ...string) string {
	w.Helper()
	var stdout, stderr bytes.Buffer
	args := append(strings.Fields("bylaw "+command), "--kubeconfig", w.Kubeconfig)
	if actual := cli.Run(w.Context(), args, nil, &stdout, &stderr); actual != status {
		w.Fatalf("bylaw %s: status %d, want %d\n%s%s", command, actual, status, &stdout, &stderr)
	}
	for _, text := range texts {
		if !strings.Contains(stderr.String(), text) {
			w.Fatalf("bylaw %s: no %q in %q", command, text, &stderr)
		}
	}
	return stdout.String()
}

func TestTheTreeCommands(t *testing.T) {
	w := start(t)
	w.grow("acme", "acme-billing", "acme-taken")
	w.banLabel("acme")
	w.open("acme")
	w.bylaw(0, "tree create acme-shop -n acme --label env=prod")
	tenant := w.tenant("ada", "admin", "acme-shop")
	tenant.bylaw(0, "tree create acme-web --parent acme-shop")
	w.eventually(func() error { return tenant.get(hierarchyOf("acme-web")) })
	tenant.bylaw(0, "tree create acme-preview -n acme-web")
	tenant.bylaw(1, "tree create acme-taken -n acme-shop", "a namespace of this name exists")
	w.awaitGone(anchor("acme-shop", "acme-taken"))
	tenant.bylaw(1, "tree create acme-x -n acme", "forbidden")

	w.bylaw(2, "tree move acme-billing", "--parent")
	w.bylaw(2, "tree move acme-billing --parent acme-typo", "not found")
	w.bylaw(0, "tree move acme-billing --parent acme-web")
	w.bylaw(1, "tree move acme --parent acme-billing", "cannot be its parent")
	w.eventually(func() error { return tenant.get(hierarchyOf("acme-billing")) })
	// Until admission has the new labels, the tenant may call the move off.
	w.eventually(func() error { return testcluster.Refusal(w.tryBanned("acme-billing", "acme"), "banned by acme") })
	tenant.bylaw(1, "tree move acme-billing --root", "admin of the root")

	shows := func(who world, command, wanted string) {
		w.Helper()
		w.eventually(func() error {
			// The ClusterBylaws of other tests come first.
			_, drawing, _ := strings.Cut(who.bylaw(0, command), "acme")
			if diff := cmp.Diff(wanted, "acme"+drawing); diff != "" {
				return fmt.Errorf("%s (-want +have):\n%s", command, diff)
			}
			return nil
		})
	}
	shows(w, "tree acme", `acme (open)
├── bylaw ban: Enforce
└── acme-shop (subnamespace)
    └── acme-web (subnamespace)
        ├── acme-billing
        └── acme-preview (subnamespace)
`)
	shows(tenant, "tree -n acme-web", `acme-web (subnamespace, below acme-shop < acme)
├── acme-billing
└── acme-preview (subnamespace)
`)
	tenant.bylaw(2, "tree acme", "forbidden")
	w.bylaw(2, "tree acme-typo", `no namespace "acme-typo"`)
	var outline tree.Outline
	w.must(json.Unmarshal([]byte(w.bylaw(0, "tree acme-web -o json")), &outline))
	if top := outline.Trees[0]; len(top.Children) != 2 || fmt.Sprint(top.Bylaws) != "[{acme ban Enforce true}]" {
		t.Errorf("the outline is %+v", top)
	}

	w.comesToRefuse(namespace("acme-web"), "acme-billing")
	tenant.bylaw(1, "tree delete acme-web --cascade", "acme-billing")
	w.bylaw(1, "tree delete acme-shop --cascade", "acme-billing")
	await(w, hierarchyOf("acme-shop"), "no cascade", func(h *hnc.HierarchyConfiguration) bool { return !h.Spec.AllowCascadingDeletion })
	tenant.bylaw(0, "tree move acme-billing --parent acme-shop")
	await(w, namespace("acme-web"), "one child", func(n *corev1.Namespace) bool { return n.Annotations[tree.MarkChildren] == "acme-preview" })
	tenant.bylaw(1, "tree delete acme-web", "acme-preview", "--cascade")
	tenant.bylaw(0, "tree delete acme-web --cascade")
	w.awaitGone(namespace("acme-web"), namespace("acme-preview"))
	w.alive("acme-billing")
}
