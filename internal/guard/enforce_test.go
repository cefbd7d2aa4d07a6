package guard_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/api"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/guard"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// grant returns a role in the namespace shop, bound to the user of the same name.
func grant(user string, rules ...string) string {
	return fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: shop, name: %[1]s}
rules: [%[2]s]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: shop, name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}
subjects: [{kind: User, name: %[1]s}]
---`, user, strings.Join(rules, ", "))
}

func may(verbs, group, resources string) string {
	return fmt.Sprintf("{verbs: [%s], apiGroups: [%q], resources: [%s]}", verbs, group, resources)
}

var (
	writesBylaws = may(`"*"`, "bylaw.dev", "bylaws")
	writesParams = may(`"*"`, "", "configmaps, secrets")
)

func TestTheGuardsOfBylawsAndParameters(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{NoControllerManager: true})
	var crd apiextensionsv1.CustomResourceDefinition
	testcluster.Must(t, yaml.Unmarshal([]byte(testcluster.CRD{Kind: "Mouse", Plural: "mice"}.YAML()), &crd))
	catalog := schema.BuiltIn().WithCRDs(append(api.CRDs(), &crd)...)
	policies, err := guard.Enforce(catalog).Compile(catalog, nil)
	testcluster.Must(t, err)
	for _, crd := range api.CRDs() {
		c.ApplyObjects(t, crd)
	}
	for _, policy := range policies {
		c.ApplyObjects(t, policy.VAP)
		for _, binding := range policy.Bindings {
			c.ApplyObjects(t, binding)
		}
	}
	c.Namespace(t, "shop", nil)
	c.Apply(t, grant("editor", writesParams)+grant("admin-of-shop", writesParams, writesBylaws)+grant("owner", may(`"*"`, "*", `"*"`))+
		grant("author", writesBylaws, may("get", "", "pods"), "{verbs: [get], apiGroups: [''], resources: [configmaps], resourceNames: [open]}"))
	c.WaitForPolicies(t)

	t.Run("parameters", func(t *testing.T) { testParameters(t, c) })
	t.Run("authors", func(t *testing.T) { testAuthors(t, c) })
	t.Run("authors of ClusterBylaws", func(t *testing.T) { testClusterAuthors(t, c) })
	t.Run("the guard resolves kinds as the compiler does", func(t *testing.T) { testSpellings(t, c, catalog) })
}

// expect checks that a request was admitted, or else refused with the text.
func expect(t *testing.T, what string, err error, refusal string) {
	t.Helper()
	if refusal != "" {
		err = testcluster.Refusal(err, refusal)
	}
	if err != nil {
		t.Errorf("%s: %v", what, err)
	}
}

func testParameters(t *testing.T, c *testcluster.Cluster) {
	editor, admin := c.As(t, "editor"), c.As(t, "admin-of-shop")
	const needsBylaws, needsClusterBylaws = "may update Bylaws", "may update ClusterBylaws"
	for _, kind := range []string{"ConfigMap", "Secret"} {
		object := func(name, scope, value string) string {
			labels := "{}"
			if scope != "" {
				labels = "{bylaw.dev/params: " + scope + "}"
			}
			return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {namespace: shop, name: %s, labels: %s}, data: {k: %s}}", kind, name, labels, value)
		}
		c.Apply(t, object("local", "namespace", "AAAA")+"\n---\n"+object("global", "cluster", "AAAA"))
		for _, test := range []struct {
			what          string
			user          *testcluster.User
			text, refusal string
		}{
			{"an editor makes an ordinary one", editor, object("plain", "", "AAAA"), ""},
			{"an editor labels it", editor, object("plain", "namespace", "AAAA"), needsBylaws},
			{"an editor changes parameters", editor, object("local", "namespace", "BBBB"), needsBylaws},
			{"an editor unlabels them", editor, object("local", "", "AAAA"), needsBylaws},
			{"an admin changes her own", admin, object("local", "namespace", "BBBB"), ""},
			{"an admin offers them to the cluster", admin, object("local", "cluster", "BBBB"), needsClusterBylaws},
			{"an admin changes the cluster's", admin, object("global", "cluster", "BBBB"), needsClusterBylaws},
			{"an admin makes the cluster's her own", admin, object("global", "namespace", "AAAA"), needsClusterBylaws},
			{"a scope is misspelt", c.User, object("plain", "clustre", "AAAA"), "is cluster, for ClusterBylaws"},
		} {
			expect(t, kind+": "+test.what, test.user.TryApply(t, test.text), test.refusal)
		}
		local, global := testcluster.Objects(t, object("local", "", ""))[0], testcluster.Objects(t, object("global", "", ""))[0]
		expect(t, kind+": an editor deletes parameters", editor.Client.Delete(t.Context(), local), needsBylaws)
		expect(t, kind+": an admin deletes the cluster's", admin.Client.Delete(t.Context(), global), needsClusterBylaws)
		expect(t, kind+": an admin deletes her own", admin.Client.Delete(t.Context(), local), "")
		expect(t, kind+": an admin deletes them all", admin.Client.DeleteAllOf(t.Context(), global, client.InNamespace("shop")), needsClusterBylaws)
	}
}

func tenantBylaw(spec string) string {
	return `{apiVersion: bylaw.dev/v1alpha1, kind: Bylaw, metadata: {namespace: shop, name: b},
  spec: {action: Audit, rules: [{name: r, require: "true"}], ` + spec + "}}"
}

func testAuthors(t *testing.T, c *testcluster.Cluster) {
	author, owner := c.As(t, "author"), c.As(t, "owner")
	const lacksRight = "needs the right to get"
	pods := func(n int) string { return "match: {kinds: [" + strings.Repeat("Pod, ", n) + "]}" }
	for _, test := range []struct {
		user          *testcluster.User
		spec, refusal string
	}{
		{author, pods(guard.MostKinds), ""},
		{author, pods(guard.MostKinds + 1), fmt.Sprintf("at most %d kinds", guard.MostKinds)},
		{owner, pods(guard.MostKinds + 1), ""},
		{author, "match: {kinds: [Pod, Service]}", "number 2"},
		{author, "match: {kinds: [" + strings.Repeat("Pod, ", guard.MostKinds-1) + "Service]}", "number 12"},
		{author, "match: {anyOf: [{kinds: [Pod]}, {resources: [services]}]}", lacksRight},
		{author, pods(1) + ", podTemplates: [{kind: example.com/Mouse, path: spec}]", lacksRight},
		{author, "match: {kinds: [Mouse]}", "a custom kind with its group"},
		{author, "match: {resources: [mice/scale]}", lacksRight},
		{author, `match: {kinds: ["*"]}`, "without wildcards"},
		{author, `match: {resources: ["core/*"]}`, lacksRight},
		{author, pods(1) + ", params: {configMap: {name: open}}", ""},
		{author, pods(1) + ", params: {configMap: {name: closed}}", "may not get the ConfigMap"},
		{owner, pods(1) + ", params: {configMap: {namespace: default, name: open}}", "may not get the ConfigMap"},
		{author, pods(1) + ", params: {secret: {namespace: shop, name: open}}", "may not get the Secret"},
	} {
		_, err := test.user.DryRun(t, testcluster.Objects(t, tenantBylaw(test.spec))[0])
		expect(t, test.spec, err, test.refusal)
	}

	// An edit of someone else's Bylaw could make it quote what it matches.
	theirs := tenantBylaw("match: {kinds: [Service]}")
	c.Apply(t, theirs)
	expect(t, "an author edits another's rules", author.TryApply(t, strings.Replace(theirs, `"true"`, `"false"`, 1)), lacksRight)
	expect(t, "an author labels another's Bylaw", author.TryApply(t, strings.Replace(theirs, "name: b", "name: b, labels: {a: b}", 1)), "")
	c.Delete(t, theirs)
}

// testSpellings gives a user the right to get only what the compiler takes an entry to mean.
func testSpellings(t *testing.T, c *testcluster.Cluster, catalog *schema.Catalog) {
	var selectors []v1alpha1.Selector
	for _, kind := range []string{
		"Pod", "*/Pod", "v1/Pod", "core/v1/Pod", "Endpoints", "Ingress", "NetworkPolicy", "Event", "events.k8s.io/Event",
		"apps/*/Deployment", "example.com/Mouse", "example.com/v1/Mouse",
	} {
		selectors = append(selectors, v1alpha1.Selector{Kinds: []string{kind}})
	}
	for _, resource := range []string{
		"pods", "pods/exec", "core/pods", "v1/pods", "core/v1/pods/exec", "deployments/scale", "apps/deployments", "apps/deployments/scale",
		"apps/*/deployments", "events", "example.com/mice", "example.com/v1beta2/mice/scale",
	} {
		selectors = append(selectors, v1alpha1.Selector{Resources: []string{resource}})
	}
	for i, selector := range selectors {
		targets, err := policy.Targets(selector, catalog)
		testcluster.Must(t, err)
		name, entry := fmt.Sprint("user-", i), slices.Concat(selector.Kinds, selector.Resources)[0]
		c.Apply(t, grant(name, writesBylaws, may("get", targets[0].Group, targets[0].Resource)))
		spec := fmt.Sprintf("match: {kinds: [%q]}", entry)
		if selector.Kinds == nil {
			spec = fmt.Sprintf("match: {resources: [%q]}", entry)
		}
		user, bylaw := c.As(t, name), testcluster.Objects(t, tenantBylaw(spec))[0]
		testcluster.Eventually(t, func() error {
			_, err := user.DryRun(t, bylaw)
			if err != nil && !strings.Contains(err.Error(), "cannot create") {
				t.Fatalf("%s: %v", entry, err)
			}
			return err
		})
		_, err = c.As(t, "admin-of-shop").DryRun(t, bylaw)
		expect(t, entry+", for one who may not get it", err, "needs the right to get")
	}
}
