package celpolicy_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
)

const pods = `matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}]}, `

func policy(spec string) string {
	return "apiVersion: policies.kyverno.io/v1\nkind: ValidatingPolicy\nmetadata: {name: p}\nspec: {" + spec + "}\n---\n"
}

func namespaced(spec string) string {
	return strings.NewReplacer("kind: V", "kind: NamespacedV", "{name: p}", "{namespace: shop, name: p}").Replace(policy(spec))
}

func validate(expression string) string {
	return fmt.Sprintf("validations: [{expression: %q}]", expression)
}

func exception(name, condition, rest string) string {
	return fmt.Sprintf("apiVersion: policies.kyverno.io/v1\nkind: PolicyException\nmetadata: {namespace: kyverno, name: %s}\n"+
		"spec: {policyRefs: [{kind: ValidatingPolicy, name: p}], matchConditions: [{name: c, expression: %q}], %s}\n---\n", name, condition, rest)
}

const (
	podSpec  = `spec: {restartPolicy: Never, containers: [{name: a, image: "ghcr.io/shop/a:1"}], initContainers: [{name: b, image: nginx}]}`
	template = `template: {metadata: {labels: {in: template}}, ` + podSpec + `}`
	pod      = `{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: pod, labels: {in: pod}}, ` + podSpec + `}`
	job      = `{apiVersion: batch/v1, kind: Job, metadata: {namespace: shop, name: job, labels: {in: owner}}, spec: {` + template + `}}`
)

var requests = []frontendtest.Request{
	{Name: "pod", Object: pod, User: "system:serviceaccount:ci:deploy"},
	{Name: "lab-pod", Object: strings.Replace(pod, "shop,", "lab,", 1)},
	{Name: "update", Object: pod, Old: pod},
	{Name: "debug", Object: pod, Old: pod, Resource: "pods/ephemeralcontainers"},
	{Name: "job", Object: job},
	{Name: "delete-job", Old: job},
	{Name: "cronjob", Object: `{apiVersion: batch/v1, kind: CronJob, metadata: {namespace: shop, name: cron},
		spec: {schedule: "@daily", jobTemplate: {spec: {` + template + `}}}}`},
	{Name: "controller", Object: `{apiVersion: v1, kind: ReplicationController, metadata: {namespace: shop, name: rc}, spec: {` + template + `}}`},
}

var (
	noInit   = validate(`!has(object.spec.initContainers)`)
	everyPod = "pod lab-pod update"
)

var cases = []struct{ name, policy, want string }{
	{"autogen covers templates, but no ReplicationController", policy(pods + noInit), everyPod + " job cronjob"},
	{"autogen may be narrowed", policy(pods + `autogen: {podControllers: {controllers: [cronjobs, Job]}}, ` + noInit), everyPod + " cronjob"},
	{"autogen may be off", policy(pods + `autogen: {podControllers: {controllers: []}}, ` + noInit), everyPod},
	{"a selector turns autogen off", policy(strings.Replace(pods, "]}, ", "], objectSelector: {matchExpressions: [{key: in, operator: Exists}]}}, ", 1) + noInit), everyPod},
	{"labels are the template's", policy(pods + validate(`object.metadata.labels["in"] != "template"`)), "job cronjob"},
	{"the namespace is the owner's", policy(pods + validate(`object.metadata.namespace == "shop"`)), "lab-pod"},
	{"an optional step reads the owner", policy(pods + validate(`object.?metadata.?labels[?"in"].orValue("") != "owner"`)), "job"},
	{"the kind is the owner's", policy(pods + validate(`object.kind != "CronJob" || size(object.spec.containers) == 0`)), "cronjob"},
	{"autogen covers deletions", policy(strings.Replace(pods, "CREATE, UPDATE", "DELETE", 1) + validate(`!has(oldObject.spec.initContainers)`)), "delete-job"},
	{"the request holds the object", policy(pods + validate(`!has(request.object.spec.initContainers)`)), everyPod + " job cronjob"},
	{"the old object of a creation is empty", policy(pods + validate(`size(oldObject) == 0`)), "update"},
	{"orValue passes a plain value on", policy(pods + validate(`size(object.spec.containers.orValue([])) == 1 && request.name != "job"`)), "job"},
	{"Audit admits", policy(pods + `validationActions: [Audit], ` + validate(`request.name != "job"`)), "job:warn"},
	{"without admission a policy audits", policy(pods + `evaluation: {admission: {enabled: false}}, ` + validate(`request.name != "job"`)), "job:warn"},
	{"Ignore does not cover validations", policy(pods + `failurePolicy: Ignore, ` + validate(`request.name != "job" || object.spec.none`)), "job"},
	{"Ignore covers conditions", policy(pods + `failurePolicy: Ignore, matchConditions: [{name: c, expression: "request.name == 'job' || object.spec.none"}], ` +
		noInit), "job"},
	{"a namespaced policy", namespaced(pods + noInit), "pod update job cronjob"},
	{"a namespaced policy that no tenant may have", namespaced(`matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*"],
		operations: [CREATE]}]}, ` + validate("false")), "pod job cronjob controller"},
	{"exceptions are alternatives", policy(pods+noInit) + exception("a", `object.metadata.name == "job"`, "") +
		exception("b", `object.metadata.namespace == "lab"`, ""), "pod update cronjob"},
	{"an exception reads the owner's labels", policy(pods+noInit) + exception("a", `object.metadata.?labels[?"in"].orValue("") == "owner"`, ""), everyPod + " cronjob"},
	{"an exception expires", policy(pods+noInit) + exception("a", `request.name == "job"`, `expiresAt: "2026-12-31T00:00:00Z"`) +
		exception("b", `request.name == "pod"`, `expiresAt: "2027-01-02T00:00:00Z"`), "job cronjob"},
	{"an exception hands over images", policy(pods+validate(`object.spec.initContainers.all(c, c.image in exceptions.allowedImages)`)) +
		exception("a", `request.name == "pod"`, "images: [nginx]") + exception("b", `request.name == "job"`, "images: [other]"), "job cronjob"},
	{"images are parsed", policy(pods + `variables: [{name: images, expression: "(object.spec.containers + object.spec.initContainers).map(c, image(c.image))"}], ` +
		validate(`request.name != "job" || variables.images.all(i, i.registry() == "ghcr.io")`)), "job"},
	{"a service account is parsed", policy(pods + validate(`parseServiceAccount(request.userInfo.username).Namespace != "ci"`)), "pod"},
	{"newer CEL is rewritten", policy(pods + validate(`cel.bind(names, [object.spec.containers, object.spec.initContainers].flatten().map(c, c.name).sort(),
		names.distinct() == ["a", "b"] && request.name != "job")`)), "job"},
}

func TestAPolicyJudgesWhatKyvernoWould(t *testing.T) {
	for _, c := range cases {
		for _, version := range []expr.Version{expr.OldestVersion, expr.DefaultVersion} {
			t.Run(fmt.Sprintf("%s on %s", c.name, version), func(t *testing.T) {
				checker := frontendtest.Checker(t, frontend.Load(frontendtest.Objects(t, c.policy), nil, frontend.Options{Options: convert.Options{Version: version}}))
				if got := frontendtest.Violators(t, checker, requests); got != c.want {
					t.Errorf("got %q, want %q", got, c.want)
				}
			})
		}
	}
}

func TestALoopOverAListBecomesAFieldRule(t *testing.T) {
	const all = `variables: [{name: all, expression: "object.spec.containers + object.spec.?initContainers.orValue([]) +
		(has(object.spec.ephemeralContainers) ? object.spec.ephemeralContainers : [])"}], `
	for expression, want := range map[string]string{
		`variables.all.all(c, c.image != "")`:                                                   `containers[*]: self.image != ""`,
		`!object.spec.containers.exists(c, c.image == "")`:                                      `spec.containers[*]: self.image != ""`,
		`!has(object.spec.volumes) || object.spec.volumes.all(v, has(v.emptyDir))`:              `spec.volumes[*]: has(self.emptyDir)`,
		`variables.all.all(c, c.?ports.orValue([]).all(p, !has(p.hostPort)))`:                   `containers[*].ports[*]: !has(self.hostPort)`,
		`object.spec.containers.all(c, c.?ports.orValue([]).all(p, p.name == c.name))`:          `spec.containers[*]: self.?ports.orValue([]).all(p, p.name == self.name)`,
		`object.spec.volumes.all(v, has(v.emptyDir))`:                                           "", // An absent list is an error.
		`object.metadata.?labels.orValue([]).all(key, key != "")`:                               "", // A map gives its keys.
		`!has(object.spec.affinity) || object.spec.containers.all(c, c.image != "")`:            "",
		`(object.spec.containers + object.spec.?initContainers.orValue([])).all(c, has(c.env))`: "",
	} {
		rule := frontendtest.Load(t, policy(pods+all+validate(expression))).Bylaws[0].Spec.Rules[0]
		if got := rule.Field + ": " + rule.Require; got != cmp.Or(want, ": "+expression) {
			t.Errorf("%s became %s", expression, got)
		}
	}
}

func TestALoopOverAListThatIsNullStaysAnError(t *testing.T) {
	const roles = `matchConstraints: {resourceRules: [{apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [clusterroles], operations: [CREATE]}]}, `
	checker := frontendtest.Checker(t, frontendtest.Load(t, policy(roles+validate(`object.?rules.orValue([]).all(r, !("*" in r.verbs))`))))
	const role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}, rules: %s}`
	if got := frontendtest.Violators(t, checker, []frontendtest.Request{
		{Name: "null", Object: fmt.Sprintf(role, "null")}, {Name: "get", Object: fmt.Sprintf(role, "[{verbs: [get], nonResourceURLs: [/]}]")},
	}); got != "null" {
		t.Errorf("got %q, want null", got)
	}
}

func TestEachRuleIsAccountedFor(t *testing.T) {
	for want, text := range map[string]string{
		"p/validation-1 exact 4: \np/validation-2 unsupported 4: spec.variables[0].expression: resource.List() cannot be translated": policy(pods +
			`variables: [{name: v, expression: "resource.List('v1', request.name, '')"}], validations: [{expression: "true"}, {expression: "variables.v.items == []"}]`),
		"image.GetMetadata() reads an image registry":    policy(pods + validate(`image.GetMetadata("a").config == {}`)),
		"http.Get() is a lookup":                         policy(pods + validate(`http.Get("a").ok == true`)),
		"GlobalContextEntry a was not supplied":          policy(pods + validate(`globalContext.Get("a", "") == 1`)),
		"json.unmarshal() has no counterpart":            policy(pods + validate(`json.unmarshal(request.name) == 1`)),
		"p/validation-1 exact":                           policy(pods + validate(`object.spec.containers.all(image, image.name.startsWith("a"))`)),
		"the evaluation mode JSON":                       policy(`evaluation: {mode: JSON}, ` + noInit),
		"p invalid 4: spec.validationAction: ":           policy(pods + `validationAction: [Deny], ` + noInit),
		"p inactive 1: none of its resource rules":       policy(strings.Replace(pods, "[pods]", "[Pod]", 1) + noInit),
		"differs 4: a Bylaw never holds up":              namespaced(pods + noInit),
		"since a Bylaw may not match secrets":            namespaced(strings.Replace(pods, "[pods]", "[secrets]", 1) + noInit),
		"kyverno/a inactive 1":                           exception("a", "true", ""),
		"kyverno/a unsupported 4: spec.expiresAt":        exception("a", "true", `images: [a], expiresAt: "2027-01-02T00:00:00Z"`),
		"kyverno/a invalid 4: spec.matchConditions[0]":   exception("a", "(", ""),
		"NamespacedDeletingPolicy is for deleting":       strings.Replace(namespaced(""), "Validating", "Deleting", 1),
		"ImageValidatingPolicy is for verifying image s": strings.Replace(policy(""), "Validating", "ImageValidating", 1),
	} {
		if got := frontendtest.Summary(frontendtest.Load(t, text)); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestCELThatIsTooNewSaysSo(t *testing.T) {
	set := frontend.Load(frontendtest.Objects(t, policy(pods+validate(`isSemver(request.name)`))), nil, frontend.Options{Options: convert.Options{Version: 33}})
	if len(set.Diagnostics) != 1 || set.Diagnostics[0].ID != "needs-newer-kubernetes" {
		t.Errorf("got %v", set.Diagnostics)
	}
}

func FuzzTranslate(f *testing.F) {
	var seeds []string
	for _, c := range cases {
		seeds = append(seeds, c.policy)
	}
	frontendtest.Fuzz(f, seeds...)
}
