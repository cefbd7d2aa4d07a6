// Package lookup_test runs public policies that read other objects by their authors' own tests.
package lookup_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cli"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestMain(m *testing.M) { controllertest.Main(m) }

func TestTheirKyvernoTestsPass(t *testing.T) {
	var out bytes.Buffer
	if status := cli.Run(t.Context(), []string{"bylaw", "test", testcluster.Upstream(t, "kyverno-lookup")}, nil, &out, &out); status != 0 {
		t.Errorf("the exit status is %d:\n%s", status, &out)
	}
}

// step is a part of a chainsaw test.
type step struct {
	Apply struct {
		File   string
		Expect []any
	}
	Script struct{ Content string }
}

func stepsOf(t *testing.T, path string) (steps []step) {
	var test struct {
		Spec struct{ Steps []struct{ Try []step } }
	}
	text, err := os.ReadFile(path)
	testcluster.Must(t, errors.Join(err, yaml.Unmarshal(text, &test)))
	for _, s := range test.Spec.Steps {
		steps = append(steps, s.Try...)
	}
	return steps
}

// The scripts that ask for a verdict run kubectl, and start with `if` where it must fail.
var (
	execScript   = regexp.MustCompile(`(?m)^(if )?kubectl exec -n (\S+) (\S+)`)
	createScript = regexp.MustCompile(`(?m)^(if )?kubectl create --context=(\S+)-context -f (\S+?);?( |$)`)
)

func (s step) asksForVerdict() bool {
	return s.Apply.Expect != nil || execScript.MatchString(s.Script.Content) || createScript.MatchString(s.Script.Content)
}

func (s step) rewritesPolicy() bool { return strings.Contains(s.Script.Content, "sed -e") }

// customKinds stands in for the CRDs that the tests expect a cluster to have.
var customKinds = []testcluster.CRD{
	{Group: "config.kio.kasten.io", Version: "v1alpha1", Kind: "Policy", Plural: "policies"},
	{Group: "policy.linkerd.io", Version: "v1alpha1", Kind: "AuthorizationPolicy", Plural: "authorizationpolicies"},
	{Group: "policy.linkerd.io", Version: "v1beta1", Kind: "Server", Plural: "servers"},
	{Group: "policy.linkerd.io", Version: "v1beta1", Kind: "HTTPRoute", Plural: "httproutes"},
}

// start returns a cluster with some CRDs and the controller.
func start(t *testing.T, kinds []testcluster.CRD) (cluster *testcluster.Cluster, crds []*manifest.Object) {
	cluster = testcluster.Start(t, testcluster.Options{NoControllerManager: true})
	controllertest.Install(t, cluster, "--features=enforce")
	for _, crd := range kinds {
		cluster.Apply(t, crd.YAML())
		objects, _ := manifest.Parse("crd.yaml", []byte(crd.YAML()))
		crds = append(crds, objects...)
	}
	controllertest.Start(t, cluster)
	return cluster, crds
}

// The tests share a cluster. Each sends its requests in a group of its own, and its bylaws match only that group.
func TestTheServerGivesTheVerdictsOfTheirChainsawTests(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testcluster.Upstream(t, "kyverno-lookup"), "*", ".chainsaw-test", "chainsaw-test.yaml"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no chainsaw test: %v", err)
	}
	cluster, crds := start(t, customKinds)

	// The bylaws all go in first, since each takes a while to be proven.
	var runs []*run
	var keys []string
	for _, path := range paths {
		r := &run{Cluster: cluster, folder: filepath.Dir(path), steps: stepsOf(t, path), name: fmt.Sprint(userPrefix, len(runs))}
		if slices.ContainsFunc(r.steps, step.asksForVerdict) && !slices.ContainsFunc(r.steps, step.rewritesPolicy) {
			policy := r.steps[slices.IndexFunc(r.steps, func(s step) bool { return isPolicy(s.Apply.File) })].Apply.File
			runs, keys = append(runs, r), append(keys, r.enforce(t, crds, policy)...)
		}
	}
	controllertest.AwaitEnforced(t, cluster, keys...)
	// They take turns, since some name the same objects or claim the same hosts.
	for _, r := range runs {
		t.Run(filepath.Base(filepath.Dir(r.folder)), r.play)
	}
}

const userPrefix = "chainsaw-"

// run is one chainsaw test.
type run struct {
	*testcluster.Cluster
	folder string
	steps  []step
	// name is that of its user, and of the namespace for the objects that name none.
	name string
}

func (r *run) read(t *testing.T, files ...string) []*manifest.Object {
	var paths []string
	for _, file := range files {
		paths = append(paths, filepath.Join(r.folder, file))
	}
	objects, faults := manifest.Read(paths, nil)
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	return objects
}

func isPolicy(file string) bool { return strings.HasPrefix(file, "../") }

// enforce converts the test's policy, applies the bylaws, and returns their names.
func (r *run) enforce(t *testing.T, crds []*manifest.Object, policy ...string) (names []string) {
	conversion := frontend.Convert(r.read(t, policy...), crds, frontend.Options{Action: v1alpha1.Enforce}, time.Now())
	if len(conversion.Objects) == 0 {
		t.Fatalf("%s: %v", policy, conversion.Diagnostics)
	}
	for _, object := range conversion.Objects {
		text, err := json.Marshal(object)
		bylaw := &v1alpha1.ClusterBylaw{}
		testcluster.Must(t, errors.Join(err, json.Unmarshal(text, bylaw)))
		bylaw.Name = fmt.Sprint(r.name, "-", len(names))
		ownUser := v1alpha1.Condition{Expression: fmt.Sprintf("%q in request.userInfo.groups", r.name)}
		bylaw.Spec.Match.Conditions, names = append(bylaw.Spec.Match.Conditions, ownUser), append(names, bylaw.Name)
		r.ApplyObjects(t, bylaw)
	}
	return names
}

// wrongUpstream names the object that a test expects to be refused, although no other has any of its paths, which is all that the policy compares.
const wrongUpstream = "other-vpol--unique-ingress-paths/badingress02"

func (r *run) play(t *testing.T) {
	r.Namespace(t, r.name, nil)
	// Until the policy is applied, the requests are not in the group that the bylaws match.
	user := r.User
	for _, s := range r.steps {
		if isPolicy(s.Apply.File) {
			user = r.As(t, r.name, "system:masters", r.name)
		} else if found := execScript.FindStringSubmatch(s.Script.Content); found != nil {
			exec(t, user, found[2], found[3], found[1] != "")
		} else if found := createScript.FindStringSubmatch(s.Script.Content); found != nil {
			r.create(t, r.As(t, found[2], r.name), found[3], found[1] != "")
		} else if s.Apply.File != "" {
			for _, object := range r.read(t, s.Apply.File) {
				r.apply(t, user, object.Unstructured, s.Apply.Expect != nil && !strings.HasSuffix(t.Name()+"/"+object.GetName(), "/"+wrongUpstream))
			}
		}
	}
}

// await waits for the index, as chainsaw waits for Kyverno's caches. A rule that cannot be evaluated gives no verdict.
func await(t *testing.T, refused bool, send func() error) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		err := send()
		if !refused || err != nil && strings.Contains(err.Error(), "resulted in error") {
			return err
		}
		return testcluster.Refusal(err, "denied request")
	})
}

func exec(t *testing.T, user *testcluster.User, namespace, pod string, refused bool) {
	await(t, refused, func() error {
		// No Pod runs, so an exec that is admitted fails later on.
		if _, err := user.Kubectl(t, "", "exec", "-n", namespace, pod, "--", "ls"); testcluster.Refusal(err, "does not have a host assigned") != nil {
			return err
		}
		return nil
	})
}

func (r *run) create(t *testing.T, user *testcluster.User, file string, refused bool) {
	for _, object := range r.read(t, file) {
		await(t, refused, func() error { return user.Client.Create(t.Context(), object.DeepCopy(), client.DryRunAll) })
	}
}

func (r *run) apply(t *testing.T, user *testcluster.User, object *unstructured.Unstructured, refused bool) {
	if object.GetKind() == "HTTPRoute" {
		object.SetAPIVersion("policy.linkerd.io/v1beta1") // The stand-in CRD has only the version that the policy reads.
	}
	namespaced, err := r.Client.IsObjectNamespaced(object)
	if testcluster.Must(t, err); namespaced {
		object.SetNamespace(cmp.Or(object.GetNamespace(), r.name))
		t.Cleanup(func() { testcluster.Must(t, client.IgnoreNotFound(r.Client.Delete(context.Background(), object))) })
	}
	options := []client.ApplyOption{client.FieldOwner("test"), client.ForceOwnership}
	if refused {
		options = append(options, client.DryRunAll)
	}
	await(t, refused, func() error {
		return user.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object.DeepCopy()), options...)
	})
}
