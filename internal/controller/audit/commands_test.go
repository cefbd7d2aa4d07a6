package audit_test

import (
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cli"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// says waits until a command gives an exit status, and prints each text in whatever columns.
func (f *fixture) says(user *testcluster.User, status int, command string, want ...string) {
	f.t.Helper()
	testcluster.Eventually(f.t, func() error {
		var out strings.Builder
		args := strings.Fields("bylaw " + strings.ReplaceAll(command, "NS", f.namespace) + " --kubeconfig " + user.Kubeconfig)
		got := cli.Run(f.t.Context(), args, nil, &out, &out)
		for _, text := range want {
			if got != status || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), strings.ReplaceAll(text, "NS", f.namespace)) {
				return fmt.Errorf("bylaw %s: want %d and %q, got %d and:\n%s", command, status, text, got, &out)
			}
		}
		return nil
	})
}

func commands(f *fixture) {
	f.apply(deployment("web", "web:latest", 1) + deployment("api", "api:1", 0) + pod("job", "job:latest") + `---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: NS, name: editor}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: User, name: editor}]`)
	f.declare("  action: Audit\n  severity: medium\n  category: Images\n  helpURL: https://example.com/tags" + noLatest)
	f.says(f.User, 0, "status", "NS Audit Active 2 ")

	editor := f.As(f.t, "editor")
	const finding = "NS/" + inTemplate + "web:latest is unpinned"
	f.says(editor, 0, "violations -n NS", "Deployment NS/web", finding+" [medium, Images] (see https://example.com/tags)", "Violations in 2 objects")
	f.says(f.User, 0, "violations -A --bylaw NS --owner pod --severity low -o json", `"name":"job"`, `"severity":"medium"`, `"warn":1}`)
	f.says(editor, 0, "violations -n NS --severity high", "The reports list no violation")
	f.says(editor, 2, "violations", "name a namespace of yours with -n")

	// An editor may not read ClusterBylaws.
	f.says(editor, 0, "explain deploy/web -n NS", finding)
	f.says(editor, 2, "explain deploy/api -n NS", "cannot know what else affects it", "ClusterBylaw")

	f.Delete(f.t, strings.ReplaceAll(pod("job", "job:latest"), "NS", f.namespace))
	f.says(f.User, 0, "status", "NS Audit Active 1 ")

	f.apply(f.bylaw() + "spec:\n  action: Enforce\n  helpURL: https://example.com/tags" + noLatest)
	testcluster.Eventually(f.t, func() error {
		_, err := f.Kubectl(f.t, "", "run", "-n", f.namespace, "probe", "--image=probe:latest", "--dry-run=server")
		return testcluster.Refusal(err, "probe:latest is unpinned (see https://example.com/tags)")
	})
}

func onlyTheRightsInUse(f *fixture) {
	controller := f.AsServiceAccount(f.t, v1alpha1.SystemNamespace, v1alpha1.ControllerName)
	list := func(resource string) authorizationv1.ResourceAttributes {
		return authorizationv1.ResourceAttributes{Verb: "list", Resource: resource}
	}
	controller.AwaitRight(f.t, list("persistentvolumeclaims"), false)
	f.declare(`
  action: Audit
  match: {kinds: [Secret, PersistentVolumeClaim], namespaces: [NS]}
  rules: [{name: team, field: metadata.labels.team, required: true}]`)
	controller.AwaitRight(f.t, list("persistentvolumeclaims"), true)
	controller.AwaitRight(f.t, list("secrets"), false)
	f.Delete(f.t, f.bylaw())
	controller.AwaitRight(f.t, list("persistentvolumeclaims"), false)
}
