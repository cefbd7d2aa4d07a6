package migrate_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/bylaw-dev/bylaw/internal/app/migrate"
	"github.com/bylaw-dev/bylaw/internal/cli"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

type world struct {
	*testcluster.Cluster
	reader *testcluster.User
	folder string
}

func start(t *testing.T) world {
	c := testcluster.Start(t, testcluster.Options{NoControllerManager: true})
	for _, crd := range []testcluster.CRD{
		{Group: "kyverno.io", Kind: "ClusterPolicy", Plural: "clusterpolicies", Scope: "Cluster"},
		{Group: "kyverno.io", Version: "v2", Kind: "PolicyException", Plural: "policyexceptions"},
		{Group: "wgpolicyk8s.io", Version: "v1alpha2", Kind: "PolicyReport", Plural: "policyreports"},
		{Group: "templates.gatekeeper.sh", Kind: "ConstraintTemplate", Plural: "constrainttemplates", Scope: "Cluster"},
		{Group: "constraints.gatekeeper.sh", Version: "v1beta1", Kind: "TeamLabel", Plural: "teamlabel", Scope: "Cluster", Status: true},
	} {
		c.Apply(t, crd.YAML())
	}
	c.Namespace(t, "shop", nil)
	c.Namespace(t, "kyverno", nil)
	c.Namespace(t, "tools", map[string]string{"admission.gatekeeper.sh/ignore": "yes"})
	objects, err := os.ReadFile("testdata/cluster.yaml")
	testcluster.Must(t, err)
	c.Apply(t, string(objects))
	w := world{c, c.As(t, "reader"), t.TempDir()}
	w.reader.AwaitRight(t, authorizationv1.ResourceAttributes{Verb: "list", Resource: "pods"}, true)
	return w
}

// report publishes Kyverno's results, each given as NAMESPACE/POD=RESULT.
func (w world) report(t *testing.T, at time.Time, results ...string) {
	t.Helper()
	for _, text := range results {
		pod, result, _ := strings.Cut(text, "=")
		namespace, name, _ := strings.Cut(pod, "/")
		w.Apply(t, fmt.Sprintf(`{apiVersion: wgpolicyk8s.io/v1alpha2, kind: PolicyReport, metadata: {namespace: %s, name: %s},
			scope: {apiVersion: v1, kind: Pod, namespace: %[1]s, name: %[2]s},
			results: [{source: kyverno, policy: tags, rule: no-latest, result: %s, timestamp: {seconds: %d, nanos: 0}}]}`, namespace, name, result, at.Unix()))
	}
}

// audit publishes Gatekeeper's violations, each given as NAMESPACE/POD.
func (w world) audit(t *testing.T, at time.Time, total int, pods ...string) {
	t.Helper()
	var violations []string
	for _, pod := range pods {
		namespace, name, _ := strings.Cut(pod, "/")
		violations = append(violations, fmt.Sprintf(`{"version":"v1","kind":"Pod","namespace":%q,"name":%q}`, namespace, name))
	}
	_, err := w.Kubectl(t, "", "patch", "teamlabel", "teams", "--subresource=status", "--type=merge", "-p",
		fmt.Sprintf(`{"status":{"auditTimestamp":%q,"totalViolations":%d,"violations":[%s]}}`, at.Format(time.RFC3339), total, strings.Join(violations, ",")))
	testcluster.Must(t, err)
}

func (w world) run(t *testing.T, status int, more ...string) string {
	t.Helper()
	var out, errs bytes.Buffer
	args := append([]string{"bylaw", "migrate", "--force", "--out", w.folder, "--kubeconfig", w.reader.Kubeconfig}, more...)
	if got := cli.Run(t.Context(), args, nil, &out, &errs); got != status {
		t.Fatalf("exit status %d, not %d\n%s\n%s", got, status, &errs, &out)
	}
	return out.String()
}

// expect compares a line for each thing that the plan holds against the cluster.
func (w world) expect(t *testing.T, safe bool, want ...string) (plan migrate.Plan) {
	t.Helper()
	testcluster.Must(t, json.Unmarshal([]byte(w.run(t, map[bool]int{true: 0, false: 1}[safe], "-o", "json")), &plan))
	var got []string
	for label, differences := range map[string][]migrate.Difference{"differs": plan.Differences, "stale": plan.Stale} {
		for _, d := range differences {
			got = append(got, fmt.Sprintf("%s: %s, %s: %s, %s", label, d.Policy, d.Object, d.Old, d.New))
		}
	}
	for label, notes := range map[string][]migrate.Note{"keep": plan.Keep, "unreported": plan.Unreported, "unchecked": plan.Unchecked} {
		for _, n := range notes {
			got = append(got, label+": "+n.Policy)
		}
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" || plan.Safe != safe {
		t.Errorf("safe is %t\n%s\n%s", plan.Safe, diff, w.run(t, map[bool]int{true: 0, false: 1}[plan.Safe]))
	}
	return plan
}

func TestMigration(t *testing.T) {
	w := start(t)
	later, earlier := time.Now().Add(time.Hour), time.Now().Add(-time.Hour)
	agree := func(t *testing.T) {
		w.report(t, later, "shop/good=pass", "shop/bad=fail", "shop/legacy=skip", "tools/exempt=fail")
		w.audit(t, later, 2, "shop/bad", "tools/exempt")
	}
	t.Run("without reports it is not safe", func(t *testing.T) {
		if plan := w.expect(t, false, "unreported: tags", "unreported: teams"); len(plan.Steps) > 0 {
			t.Errorf("there are steps: %v", plan.Steps)
		}
	})
	t.Run("a difference is named, and so is what the old engine must keep", func(t *testing.T) {
		w.report(t, later, "shop/good=fail", "shop/legacy=skip")
		w.audit(t, later, 1, "tools/exempt")
		w.expect(t, false, "differs: tags, Pod shop/bad: none, fail", "differs: tags, Pod shop/good: fail, pass", "differs: teams, Pod shop/bad: pass, fail",
			"keep: kyverno/legacy", "keep: shop/ignored-by-kyverno", "keep: tags", "keep: teamlabel", "keep: teams")
	})
	t.Run("a result that is older than its object is stale", func(t *testing.T) {
		agree(t)
		w.report(t, earlier, "shop/good=fail")
		w.expect(t, true, "stale: tags, Pod shop/good: fail, pass")
	})
	t.Run("a status that lists only some violations still counts them", func(t *testing.T) {
		agree(t)
		w.audit(t, later, 2, "tools/exempt")
		w.expect(t, true, "unchecked: teams")
		w.Apply(t, `{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: a}, spec: {containers: [{name: a, image: "a:1"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: b}, spec: {containers: [{name: a, image: "a:1"}]}}`)
		w.expect(t, false, "differs: teams, objects that the status does not list: pass, fail", "keep: teamlabel", "keep: teams")
		_, err := w.Kubectl(t, "", "delete", "pods", "-n", "shop", "a", "b")
		testcluster.Must(t, err)
	})
	t.Run("a policy that cannot move stays, and the others have steps", func(t *testing.T) {
		agree(t)
		const signed = `{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: signed},
			spec: {rules: [{name: verify, match: {any: [{resources: {kinds: [Pod]}}]}, verifyImages: [{imageReferences: ["*"]}]}]}}`
		w.Apply(t, signed)
		if steps := fmt.Sprint(w.expect(t, false, "keep: signed").Steps); !strings.Contains(steps, "/tags") || strings.Contains(steps, "signed") || strings.Contains(steps, "Uninstall") {
			t.Errorf("the steps are %s", steps)
		}
		w.Delete(t, signed)
	})
	t.Run("where all agree it is safe, and the steps leave no gap", func(t *testing.T) {
		agree(t)
		if text := w.run(t, 0); !strings.HasSuffix(text, "Safe to switch off: every policy moves, and no verdict differs.\n") {
			t.Errorf("got\n%s", text)
		}
		controllertest.Install(t, w.Cluster, "--features=enforce")
		controllertest.Start(t, w.Cluster)
		w.follow(t, w.expect(t, true))
	})
}

// follow runs the commands of the plan. After each, the old policies must exist or bylaw must refuse what they would.
func (w world) follow(t *testing.T, plan migrate.Plan) {
	t.Chdir(t.TempDir())
	refused := func(metadata, image string) bool {
		_, err := w.DryRun(t, testcluster.Objects(t, fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: new, %s}, spec: {containers: [{name: a, image: %q}]}}", metadata, image))[0])
		return err != nil
	}
	check := func(command string) (oldIsOn bool) {
		_, err := w.Kubectl(t, "", "get", "clusterpolicy/tags", "teamlabel/teams")
		if err != nil && (!refused("namespace: shop, labels: {team: a}", "a:latest") || !refused("namespace: shop", "a:1")) {
			t.Fatalf("after %q, a violator is admitted", command)
		}
		if refused("namespace: shop, labels: {team: a}", "a:1") || refused("namespace: tools", "a:latest") {
			t.Fatalf("after %q, a good or an exempt Pod is refused", command)
		}
		return err == nil
	}
	for _, way := range []struct {
		steps   []migrate.Step
		oldIsOn bool
	}{{plan.Steps, false}, {plan.WayBack, true}} {
		oldIsOn := !way.oldIsOn
		for _, step := range way.steps {
			for _, command := range step.Commands {
				w.shell(t, command)
				oldIsOn = check(command)
			}
		}
		if oldIsOn != way.oldIsOn {
			t.Errorf("after %v, the old policies exist: %t", way.steps, oldIsOn)
		}
	}
}

func (w world) shell(t *testing.T, command string) {
	t.Helper()
	command, file, redirects := strings.Cut(command, " > ")
	words := strings.Fields(strings.ReplaceAll(command, "'", ""))
	if words[0] == "mkdir" {
		testcluster.Must(t, os.MkdirAll(words[len(words)-1], 0o700))
		return
	}
	out, err := w.Kubectl(t, "", words[1:]...)
	testcluster.Must(t, err)
	if redirects {
		testcluster.Must(t, os.WriteFile(filepath.Clean(file), []byte(out), 0o600))
	}
}
