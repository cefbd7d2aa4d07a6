package compile_test

import (
	"fmt"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/evaltest"
	"github.com/bylaw-dev/bylaw/internal/kube/controlplane"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// sentBy reads "USER VERB KIND NAMESPACE". A user with a dash and no colon is a controller's ServiceAccount.
// The verb finishes is the deletion of an object that is already terminating.
func sentBy(t *testing.T, text string) eval.Request {
	var user, verb, kind, namespace string
	_, err := fmt.Sscan(text, &user, &verb, &kind, &namespace)
	must(t, err)
	if strings.Contains(user, "-") && !strings.Contains(user, ":") {
		user = controlplane.AccountPrefix + user
	}
	short := map[string]string{"Pod": "{}", "ReplicaSet": "{}"}[kind]
	if short == "" {
		short = "{kind: " + kind + "}"
	}
	data, err := yaml.YAMLToJSON([]byte(short))
	must(t, err)
	w := write{Namespace: namespace}
	if kind == "ReplicaSet" {
		w.In = kind
	}
	object := w.object(t, &runtime.RawExtension{Raw: data}, "x")
	request := eval.Request{Kind: kindOf(kind), User: &authenticationv1.UserInfo{Username: user}}
	if request.Kind.Namespaced {
		request.Namespace = eval.BareNamespace(namespace)
	}
	switch verb {
	case "creates":
		request.Object = object
	case "finishes":
		object.Object["metadata"].(map[string]any)["deletionTimestamp"] = "2030-01-01T00:00:00Z"
		fallthrough
	default:
		request.OldObject = object
	}
	return request
}

func TestNoRuleStopsTheControlPlaneUnlessItAsksTo(t *testing.T) {
	const node, scheduler = "system:node:a", "system:kube-scheduler"
	for name, test := range map[string]struct {
		key, spec       string
		passes, refused []string
	}{
		"a rule on Pods": {
			spec: "match: {kinds: [Pod]}",
			passes: []string{
				"replicaset-controller creates Pod kube-system", "deployment-controller creates ReplicaSet kube-system",
				node + " creates Pod kube-system", "system:kube-controller-manager creates Pod kube-system", "ann creates Pod bylaw-system",
			},
			refused: []string{
				"ann creates Pod kube-system", "ann creates ReplicaSet kube-system", "some-addon creates Pod kube-system",
				"replicaset-controller creates Pod shop", node + " creates Pod shop", "replicaset-controller-2 creates Pod kube-system",
				"system:serviceaccount:shop:replicaset-controller creates Pod kube-system",
			},
		},
		"a match that names bylaw-system": {
			spec: "match: {kinds: [Pod], namespaces: [bylaw-system]}", refused: []string{"ann creates Pod bylaw-system"},
		},
		"a glob does not name it": {
			spec: "match: {kinds: [Pod], namespaces: ['*-system']}", passes: []string{"ann creates Pod bylaw-system"}, refused: []string{"ann creates Pod kube-system"},
		},
		"controlPlane: Judge": {
			spec: "controlPlane: Judge, match: {kinds: ['*'], operations: ['*']}",
			refused: []string{
				"replicaset-controller creates Pod kube-system", "ann creates Pod bylaw-system", node + " creates Lease kube-node-lease",
				scheduler + " deletes Pod shop", node + " finishes Pod shop",
			},
		},
		"a wildcard": {
			spec: "match: {kinds: ['*'], operations: ['*']}",
			passes: []string{
				node + " creates Lease kube-node-lease", "ann creates Event shop", "ann creates SelfSubjectAccessReview -", "system:apiserver creates IPAddress -",
				"endpointslice-controller creates EndpointSlice shop", "service-account-controller creates ServiceAccount shop",
				"root-ca-cert-publisher creates ConfigMap shop", "namespace-controller deletes ConfigMap shop", "replicaset-controller creates Pod kube-system",
				"ann deletes Namespace -",
			},
			refused: []string{
				"replicaset-controller creates Pod shop", "deployment-controller creates ReplicaSet shop", "statefulset-controller creates PersistentVolumeClaim shop",
				"ann creates ServiceAccount shop", "ann deletes ConfigMap shop", "ann creates ClusterRole -",
			},
		},
		"a wildcard with DELETE": {
			spec:    "match: {kinds: ['*'], operations: [DELETE]}",
			passes:  []string{scheduler + " deletes Pod shop", "endpointslice-controller deletes EndpointSlice shop", "ann finishes ConfigMap shop"},
			refused: []string{"namespace-controller deletes ConfigMap shop", "ann deletes Pod shop", "ann deletes Namespace -"},
		},
		"a kind that is named": {
			spec: "match: {kinds: [Lease, ServiceAccount]}", passes: []string{scheduler + " creates Lease kube-system"},
			refused: []string{"ann creates Lease shop", "service-account-controller creates ServiceAccount shop"},
		},
		"DELETE in a ClusterBylaw": {
			spec: "match: {kinds: [Pod], operations: [DELETE]}",
			passes: []string{
				scheduler + " deletes Pod shop", "pod-garbage-collector deletes Pod shop", "node-controller deletes Pod shop", "ann finishes Pod shop",
			},
			refused: []string{"namespace-controller deletes Pod shop", "ann deletes Pod shop"},
		},
		"all operations in a ClusterBylaw": {
			spec:    "match: {kinds: [Pod], operations: ['*']}",
			passes:  []string{"namespace-controller deletes Pod shop", "generic-garbage-collector deletes Pod shop"},
			refused: []string{"ann deletes Pod shop", scheduler + " creates Pod shop"},
		},
		"DELETE in a Bylaw": {
			key: "shop/p", spec: "match: {kinds: [Pod], operations: [DELETE]}",
			passes: []string{
				scheduler + " deletes Pod shop", "pod-garbage-collector deletes Pod shop", "node-controller deletes Pod shop", "namespace-controller deletes Pod shop",
				"system:kube-controller-manager deletes Pod shop", "ann finishes Pod shop",
			},
			refused: []string{"ann deletes Pod shop"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if test.key == "" {
				test.key = "p"
			}
			b := bylaw(t, test.key, "{"+test.spec+", rules: [{name: never, require: 'false'}]}")
			context := eval.Context{Catalog: schema.BuiltIn(), Version: expr.OldestVersion}
			evaluator := eval.New(mustCompile(t, compile.Options{Version: context.Version, Offline: true}, b), context)
			oracle, err := evaltest.New(mustCompile(t, compile.Options{Version: context.Version}, b), context)
			must(t, err)
			for want, requests := range map[bool][]string{false: test.passes, true: test.refused} {
				for _, text := range requests {
					offline, online := describe(evaluator.Judge(sentBy(t, text)).Findings), oracle.Judge(sentBy(t, text)).Refusals
					if len(offline) > 0 != want || len(online) > 0 != want || strings.Contains(fmt.Sprint(offline, online), "error") {
						t.Errorf("%s: the evaluator says %q and the validator %q; want a refusal: %t", text, offline, online, want)
					}
				}
			}
		})
	}
}
