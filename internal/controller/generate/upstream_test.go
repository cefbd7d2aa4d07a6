package generate_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/internal/cli"
	"github.com/bylaw-dev/bylaw/internal/controller/controllertest"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// public is a folder of Kyverno's library, with globs for the files of its own test that play each part.
type public struct {
	folder, before, triggers, wanted, unwanted string
	// user creates the triggers, unless it is empty.
	user string
	// written stands in for what the test has no file for: a trigger that a kubelet would write, and its object.
	written, made string
}

var library = []public{
	{folder: "argo--*", before: "chainsaw-step-01-apply-*", triggers: "cluster.yaml", wanted: "secret-generated*"},
	{folder: "best-practices--add-networkpolicy-dns", before: "old-resource.yaml", triggers: "resource.yaml", wanted: "generatedResource.yaml", unwanted: "notGeneratedResource.yaml"},
	{folder: "best-practices--add-rolebinding", triggers: "ns-rb.yaml", wanted: "rb-gen.yaml", user: "addrbuser"},
	{folder: "best-practices-gpol--add-rolebinding", triggers: "ns-rb.yaml", wanted: "rb-gen.yaml", user: "addrbuser"},
	{folder: "istio--*", triggers: "chainsaw-step-05-apply-1.yaml", wanted: "chainsaw-step-06-assert-1.yaml"},
	{folder: "kasten--*", triggers: "chainsaw-step-03-apply-*", wanted: "generated-policy.yaml", unwanted: "not-generated-policy.yaml"},
	{folder: "kubeops--*", before: "chainsaw-step-01-apply-*", wanted: "secret-generated01.yaml"},
	{folder: "kubevirt--*", before: "chainsaw-step-01-apply-1.yaml", triggers: "vmi.yaml", wanted: "generated-svc.yaml"},
	{folder: "kubevirt-gpol--*", before: "chainsaw-step-01-apply-1.yaml", triggers: "vmi.yaml", wanted: "generated-svc.yaml"},
	{folder: "other--generate-networkpolicy-existing", before: "ns.yaml", wanted: "netpol.yaml"},
	{
		folder: "other--get-debug-information", before: "ns.yaml",
		written: `{apiVersion: v1, kind: Pod, metadata: {namespace: abc, name: crashing}, spec: {containers: [{name: a, image: a}]},
			status: {containerStatuses: [{name: a, image: a, imageID: a, ready: false, restartCount: 3}]}}`,
		made: "{apiVersion: batch/v1, kind: Job, metadata: {namespace: abc}, spec: {template: {metadata: {labels: {requestpdname: pod-crashing}}}}}",
	},
}

var libraryCRDs = []testcluster.CRD{
	{Group: "provisioning.cattle.io", Kind: "Cluster", Plural: "clusters"},
	{Group: "security.istio.io", Version: "v1beta1", Kind: "AuthorizationPolicy", Plural: "authorizationpolicies"},
	{Group: "config.kio.kasten.io", Version: "v1alpha1", Kind: "Policy", Plural: "policies"},
	{Group: "kubevirt.io", Kind: "VirtualMachineInstance", Plural: "virtualmachineinstances"},
}

const creator = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: creator}, rules: [{apiGroups: [""], resources: [namespaces], verbs: [create, patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: creator},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: creator}, subjects: [{kind: User, name: addrbuser}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: kasten-io}}`

// read returns the files that a glob finds as one stream.
func read(t *testing.T, folder, glob string) (text string) {
	if glob == "" {
		return ""
	}
	paths, _ := filepath.Glob(filepath.Join(folder, glob))
	if len(paths) == 0 {
		t.Fatalf("there is no %s in %s", glob, folder)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		testcluster.Must(t, err)
		text += "\n---\n" + string(data)
	}
	return text
}

func run(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	var out, errs bytes.Buffer
	if status := cli.Run(t.Context(), append([]string{"bylaw"}, args...), strings.NewReader(stdin), &out, &errs); status != 0 {
		t.Fatalf("bylaw %s: exit status %d\n%s", strings.Join(args, " "), status, &errs)
	}
	return out.String()
}

// among returns nil if some object has all the fields of the wanted one.
func among(objects []client.Object, wanted client.Object) error {
	if slices.ContainsFunc(objects, func(o client.Object) bool {
		return equality.Semantic.DeepDerivative(wanted.(*unstructured.Unstructured).Object, o.(*unstructured.Unstructured).Object)
	}) {
		return nil
	}
	return fmt.Errorf("want %v among %v", wanted, objects)
}

func TestKyvernosLibraryGivesItsObjectsOfflineAndOnAServer(t *testing.T) {
	root := testcluster.Upstream(t, "kyverno-generate")
	// These policies match every namespace and share names, so they get a cluster of their own, and take turns.
	c := testcluster.Start(t, testcluster.Options{NoControllerManager: true, APIServerFlags: testcluster.MutationFlags})
	crds := filepath.Join(t.TempDir(), "crds.yaml")
	var definitions []string
	for _, crd := range libraryCRDs {
		definitions = append(definitions, crd.YAML())
	}
	testcluster.Must(t, os.WriteFile(crds, []byte(strings.Join(definitions, "---")), 0o600))
	c.Apply(t, strings.Join(append(definitions, creator), "---"))
	controllertest.Install(t, c, "--features=enforce,generate")
	controllertest.Start(t, c)
	for i, p := range library {
		t.Run(p.folder, func(t *testing.T) {
			folders, _ := filepath.Glob(filepath.Join(root, p.folder))
			// Twin policies use the same names in their tests, and the stand-in CRDs serve one version.
			adapt := strings.NewReplacer("addrb-ns", fmt.Sprint("addrb-", i), "kubevirt.io/v1alpha3", "kubevirt.io/v1")
			file := func(glob string) string {
				return adapt.Replace(read(t, filepath.Join(folders[0], ".chainsaw-test"), glob))
			}
			bylaws := run(t, read(t, folders[0], "*.yaml"), "convert", "--with", crds, "-")
			p.before, p.triggers, p.wanted, p.unwanted = file(p.before), file(p.triggers)+"\n---\n"+p.written, file(p.wanted)+"\n---\n"+p.made, file(p.unwanted)
			p.offline(t, bylaws, crds)
			p.online(t, c, bylaws)
		})
	}
}

func (p public) offline(t *testing.T, bylaws, crds string) {
	policy := filepath.Join(t.TempDir(), "policy.yaml")
	testcluster.Must(t, os.WriteFile(policy, []byte(bylaws), 0o600))
	made := testcluster.Objects(t, run(t, p.before+p.triggers, "generate", "-p", policy, "--with", crds, "--as="+p.user, "-"))
	for _, wanted := range testcluster.Objects(t, p.wanted) {
		testcluster.Must(t, among(made, wanted))
	}
}

func (p public) online(t *testing.T, c *testcluster.Cluster, bylaws string) {
	// Kyverno overwrites an object of the wanted name, and bylaw does so only if Kyverno made it.
	before := testcluster.Objects(t, p.before)
	for _, object := range before {
		if slices.ContainsFunc(testcluster.Objects(t, p.wanted), func(o client.Object) bool {
			return replica.RefOf(o.(*unstructured.Unstructured)) == replica.RefOf(object.(*unstructured.Unstructured))
		}) {
			entries, _, _ := unstructured.NestedSlice(testcluster.Objects(t, bylaws)[0].(*unstructured.Unstructured).Object, "spec", "generate")
			labels, _, _ := unstructured.NestedStringMap(entries[0].(map[string]any), "adopt")
			object.SetLabels(labels)
		}
	}
	c.ApplyObjects(t, before...)
	c.Apply(t, bylaws)
	for _, bylaw := range testcluster.Objects(t, bylaws) {
		controllertest.AwaitEnforced(t, c, bylaw.GetName())
	}
	user := c.User
	if p.user != "" {
		user = c.As(t, p.user)
		user.AwaitRight(t, authorizationv1.ResourceAttributes{Verb: "create", Resource: "namespaces"}, true)
	}
	user.Apply(t, p.triggers)
	if p.written != "" {
		_, err := c.Kubectl(t, "---\n"+p.written, "apply", "--server-side", "--subresource=status", "-f", "-")
		testcluster.Must(t, err)
	}
	stored := func(like client.Object) (objects []client.Object) {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(like.GetObjectKind().GroupVersionKind())
		testcluster.Must(t, c.Client.List(t.Context(), &list, client.InNamespace(like.GetNamespace())))
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
		return objects
	}
	for _, wanted := range testcluster.Objects(t, p.wanted) {
		testcluster.Eventually(t, func() error { return among(stored(wanted), wanted) })
	}
	for _, unwanted := range testcluster.Objects(t, p.unwanted) {
		if among(stored(unwanted), unwanted) == nil {
			t.Errorf("%s was generated", unwanted.GetName())
		}
	}
	c.Delete(t, bylaws)
	for _, object := range slices.Concat(before, testcluster.Objects(t, p.triggers)) {
		if object.GetNamespace() != "" {
			testcluster.Must(t, client.IgnoreNotFound(c.Client.Delete(t.Context(), object)))
		}
	}
}
