package lookup_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

var inventoryKinds = []testcluster.CRD{
	{Group: "security.istio.io", Version: "v1beta1", Kind: "AuthorizationPolicy", Plural: "authorizationpolicies"},
	{Group: "kubeflow.org", Scope: "Cluster", Kind: "Profile", Plural: "profiles"},
	{Group: "kubeflow.org", Kind: "Notebook", Plural: "notebooks"},
}

// flip is a request whose verdict changes once some other objects exist. NS stands for the case's namespace.
type flip struct {
	object, others string
	refusedBefore  bool
}

func pod(labels, spec string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {namespace: NS, name: a, labels: {" + labels + "}}, spec: {containers: [{name: a, image: 'IMAGE'}], " + spec + "}}"
}

func ingress(name string) string {
	return "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: NS, name: " + name + "}, spec: {rules: [{host: a.example.com}]}}"
}

func profile(label string) string {
	return "{apiVersion: kubeflow.org/v1, kind: Profile, metadata: {name: NS, labels: {" + label + ": 'true'}}}"
}

func networkPolicy(name string) string {
	return "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {namespace: NS, name: " + name + "}, spec: {podSelector: {}}}\n---\n"
}

const classified = "data.statcan.gc.ca/classification: protected-b"

// flips holds a case for StatCan's templates that read other objects, whose examples come with none.
var flips = map[string]flip{
	"ingress-hostnames-conflict":  {object: ingress("a"), others: ingress("b")},
	"deny-employee-only-features": {object: pod("", ""), others: profile("state.aaw.statcan.gc.ca/exists-non-sas-notebook-user")},
	"deny-external-users": {
		object: `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: NS, name: a},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [{kind: User, name: a@example.com}]}`,
		others: profile("feature.aaw.statcan.gc.ca/employee-only"),
	},
	"disk-data-classification": {
		object: pod("", "volumes: [{name: a, persistentVolumeClaim: {claimName: a}}]"), refusedBefore: true,
		others: `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: NS, name: a},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
	},
	"namespace-guardrails": {
		object: pod("", ""), refusedBefore: true,
		others: networkPolicy("default-deny") + networkPolicy("default-allow-core-system") + networkPolicy("notebooks-unclassified-allow-egress"),
	},
	"protectedb-auth": {
		object: pod(classified+", notebook-name: a", ""), refusedBefore: true,
		others: "{apiVersion: security.istio.io/v1beta1, kind: AuthorizationPolicy, metadata: {namespace: NS, name: a-protected-b-block}}",
	},
}

func TestTheServerEnforcesGatekeepersInventoryTemplates(t *testing.T) {
	statcan, library := testcluster.Upstream(t, "statcan"), testcluster.Upstream(t, "gatekeeper")
	cluster, crds := start(t, inventoryKinds)
	var keys []string
	enforce := func(root, name, constraint string) *run {
		r := &run{Cluster: cluster, folder: filepath.Join(root, name), name: name}
		keys = append(keys, r.enforce(t, crds, "template.yaml", constraint)...)
		r.Namespace(t, name, map[string]string{"app.kubernetes.io/part-of": "kubeflow-profile"})
		return r
	}
	tests := map[string]func(*testing.T){"poddisruptionbudget": enforce(library, "poddisruptionbudget", "samples/poddisruptionbudget/constraint.yaml").gatorSuite}
	for name, f := range flips {
		r := enforce(statcan, name, "examples/constraint.yaml")
		tests[name] = func(t *testing.T) { r.flip(t, f) }
	}
	extraction := enforce(statcan, "deny-extraction", "examples/constraint.yaml")
	tests[extraction.name] = func(t *testing.T) {
		cluster.Apply(t, extraction.fill(t, pod("", "")))
		exec(t, extraction.member(t), extraction.name, "a", false)
		cluster.Apply(t, extraction.fill(t, pod(classified, "")))
		exec(t, extraction.member(t), extraction.name, "a", true)
	}
	controllertest.AwaitEnforced(t, cluster, keys...)
	for name, test := range tests {
		t.Run(name, test)
	}
}

// member is a user whom the run's bylaws match.
func (r *run) member(t *testing.T) *testcluster.User {
	return r.As(t, r.name, "system:masters", r.name)
}

var imagePrefix = regexp.MustCompile(`ImagePrefix := "(.+)"`)

// fill puts in the namespace, and the image that the template looks for, if any.
func (r *run) fill(t *testing.T, text string) string {
	template, err := os.ReadFile(filepath.Join(r.folder, "template.yaml"))
	testcluster.Must(t, err)
	image := "a"
	if found := imagePrefix.FindSubmatch(template); found != nil {
		image = string(found[1]) + image
	}
	return strings.NewReplacer("NS", r.name, "IMAGE", image).Replace(text)
}

func (r *run) flip(t *testing.T, f flip) {
	user, object := r.member(t), testcluster.Objects(t, r.fill(t, f.object))[0].(*unstructured.Unstructured)
	send := func() error { return user.Client.Create(t.Context(), object.DeepCopy(), client.DryRunAll) }
	await(t, f.refusedBefore, send)
	r.Apply(t, r.fill(t, f.others))
	await(t, !f.refusedBefore, send)
	r.Delete(t, r.fill(t, f.others))
	if !strings.Contains(f.others, "PersistentVolumeClaim") { // A finalizer keeps a claim, with no controller manager.
		await(t, f.refusedBefore, send)
	}
}

// gatorSuite gives each case its inventory, and then sends its object.
func (r *run) gatorSuite(t *testing.T) {
	var suite struct {
		Tests []struct {
			Cases []struct {
				Name, Object string
				Inventory    []string
				Assertions   []struct{ Violations bool }
			}
		}
	}
	text, err := os.ReadFile(filepath.Join(r.folder, "suite.yaml"))
	testcluster.Must(t, err)
	testcluster.Must(t, yaml.Unmarshal(text, &suite))
	for _, c := range suite.Tests[0].Cases {
		t.Run(c.Name, func(t *testing.T) {
			for _, other := range r.read(t, c.Inventory...) {
				r.apply(t, r.User, other.Unstructured, false)
			}
			r.create(t, r.member(t), c.Object, c.Assertions[0].Violations)
		})
	}
}
