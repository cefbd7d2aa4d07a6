package lookup

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// Load is the engine.Loader.
func Load(s engine.Scope, entry engine.ContextEntry) jmespath.Result {
	switch {
	case entry.ConfigMap != nil:
		return loadConfigMap(s, entry)
	case entry.APICall != nil:
		return loadAPICall(s, entry)
	}
	return loadGlobalReference(s, entry)
}

func clusterOf(s engine.Scope) Cluster {
	return Cluster{Input: s.Input, Home: s.Namespace, unindexed: s.Type.InController}
}

func textAt(content map[string]any, keys ...string) string {
	text, _, _ := unstructured.NestedString(content, keys...)
	return text
}

// object returns a value that can be read only by its keys.
func object(name string, fields map[string]symbolic.Value) symbolic.Value {
	return symbolic.Record(name, func(key string) (symbolic.Value, expr.Expr) {
		if value, found := fields[key]; found {
			return value, expr.True
		}
		symbolic.Refuse(refusal, "%s has no %s that a bylaw can read", name, key)
		return symbolic.Nil, nil
	})
}

// answer returns what the API server would answer to a query.
func (c Cluster) answer(q query) jmespath.Result {
	if q.name == nil {
		items := symbolic.Of(c.objects(q), symbolic.ListOf(c.typeOf(q)))
		return jmespath.Result{Value: object("a list of objects", map[string]symbolic.Value{"items": items}), Fails: expr.False}
	}
	found := c.objects(q)
	return jmespath.Result{Value: symbolic.Of(expr.Template("_0[0]", found), c.typeOf(q)), Fails: expr.Template("size(_0) == 0", found)}
}

// search applies JMESPath, if there is any, to a result.
func search(variables jmespath.Context, path string, on jmespath.Result) jmespath.Result {
	if strings.TrimSpace(path) == "" {
		return on
	}
	found, unresolved := variables.Search(path, &on.Value)
	return jmespath.Result{Value: found.Value, Fails: expr.Or(on.Fails, unresolved, found.Fails)}
}

func loadAPICall(s engine.Scope, entry engine.ContextEntry) jmespath.Result {
	call, variables := entry.APICall, s.Variables()
	path := variables.Template(cmp.Or(textAt(call, "service", "url"), textAt(call, "urlPath")))
	method := cmp.Or(strings.ToUpper(textAt(call, "method")), "GET")
	answer, mocked := clusterOf(s).mockedAnswer(method, path.Text())
	if !mocked {
		answer = callCluster(s, entry, method, newAddress(path))
	}
	result := search(variables, textAt(call, "jmesPath"), answer)
	if fallback, given := call["default"]; given && fallback != nil {
		// Kyverno does not apply the JMESPath to the default.
		result.Value = symbolic.Choose(answer.Fails, variables.Substitute(fallback).Value, result.Value)
		result.Fails = expr.And(simplify.Not(answer.Fails), result.Fails)
	}
	return jmespath.Result{Value: result.Value, Fails: expr.Or(path.Fails, result.Fails)}
}

func callCluster(s engine.Scope, entry engine.ContextEntry, method string, at address) jmespath.Result {
	if entry.APICall["service"] != nil {
		symbolic.Refuse(refusal, "the context entry %s calls a service over HTTP, which the API server cannot do during admission", entry.Name)
	}
	q := at.query()
	switch q.optional = entry.APICall["default"] != nil && q.name == nil; {
	case method == "POST" && isReview(q.Group, q.resource):
		return reviewAccess(s, entry.APICall)
	case method != "GET":
		symbolic.Refuse(refusal, "the context entry %s is a %s, and a bylaw can only read objects and review access", entry.Name, method)
	case q.isOwnNamespace() && s.Namespace == "" && s.Target.Kind != "Namespace":
		return jmespath.Result{Value: symbolic.Of(expr.Template("dyn(namespaceObject)"), clusterOf(s).typeOf(q)), Fails: s.LacksNamespace()}
	}
	if strings.Contains(at.text, "limit=") {
		s.Differs("the apiCall's limit is not followed, so the rule sees every object")
	}
	return clusterOf(s).answer(q)
}

func reviewAccess(s engine.Scope, call map[string]any) jmespath.Result {
	spec := jmespath.Result{Value: symbolic.Nil, Fails: expr.False}
	for _, pair := range manifest.MapsAt(call, "data") {
		if pair["key"] == "spec" {
			spec = s.Variables().Substitute(pair["value"])
		}
	}
	r := review(func(path ...string) expr.Expr {
		value := spec.Value
		for _, key := range path {
			value = value.Field(key)
		}
		if value.Kinds()&symbolic.String == 0 {
			return nil
		}
		return value.Only(symbolic.String).Expr()
	})
	if spec.Field("groups").Kinds() == symbolic.Null {
		s.Differs(groupsDifference)
	}
	status := object("the status of an access review", map[string]symbolic.Value{"allowed": symbolic.Test(r.allowed())})
	return jmespath.Result{Value: object("an access review", map[string]symbolic.Value{"status": status}), Fails: spec.Fails}
}

// loadConfigMap leaves one ConfigMap of a fixed name to the bylaw's parameters, which need no controller.
func loadConfigMap(s engine.Scope, entry engine.ContextEntry) jmespath.Result {
	if !s.Type.InController && !engine.Mentions(s.RuleSpec, entry.Name+".metadata") {
		var params jmespath.Result
		if fault := symbolic.Catch(func() { params = s.AsParams(entry) }); fault == nil {
			return params
		} else if fault.ID != refusal {
			panic(fault)
		}
	}
	name, namespace := s.Variables().Template(entry.ConfigMap.Name), s.Variables().Template(cmp.Or(entry.ConfigMap.Namespace, s.Namespace, "default"))
	text := func(t jmespath.Template) expr.Expr { a := newAddress(t); return a.value(a.text) }
	answer := clusterOf(s).answer(query{GroupVersion: runtimeschema.GroupVersion{Version: "v1"}, resource: "configmaps", namespace: text(namespace), name: text(name)})
	return jmespath.Result{Value: answer.Value, Fails: expr.Or(name.Fails, namespace.Fails, answer.Fails)}
}

// GlobalKind is the kind that globalReference and globalContext name. Its objects are context, and no policies.
const GlobalKind = "GlobalContextEntry"

func loadGlobalReference(s engine.Scope, entry engine.ContextEntry) jmespath.Result {
	reference, constant := s.Variables().Substitute(textAt(entry.GlobalReference, "name")).ConstantText()
	if !constant {
		symbolic.Refuse(refusal, "the request chooses the GlobalContextEntry that %s reads", entry.Name)
	}
	name, projection, _ := strings.Cut(reference, ".")
	return search(s.Variables(), textAt(entry.GlobalReference, "jmesPath"), clusterOf(s).global(name, projection))
}

// global returns the data of a GlobalContextEntry, or one of its projections.
func (c Cluster) global(name, projection string) jmespath.Result {
	var spec map[string]any
	for _, o := range c.Context {
		if o.GetKind() == GlobalKind && o.GetName() == name {
			spec, _ = o.Object["spec"].(map[string]any)
		}
	}
	noVariables := jmespath.Context{Root: symbolic.Nil}
	var data jmespath.Result
	switch resource, _ := spec["kubernetesResource"].(map[string]any); {
	case spec == nil:
		symbolic.Refuse(refusal, "the GlobalContextEntry %s was not supplied; give it beside the policy, or with --with", name)
	case c.AsWritten && spec[MockedData] != nil:
		data = search(noVariables, textAt(spec, "fieldPath"), jmespath.Result{Value: symbolic.Const(spec[MockedData]), Fails: expr.False})
	case resource != nil:
		q := query{resource: textAt(resource, "resource"), namespace: expr.String(textAt(resource, "namespace"))}
		q.Group, q.Version = textAt(resource, "group"), textAt(resource, "version")
		data = jmespath.Result{Value: c.answer(q).Field("items"), Fails: expr.False}
	case textAt(spec, "apiCall", "urlPath") != "" && cmp.Or(textAt(spec, "apiCall", "method"), "GET") == "GET":
		data = c.answer(newAddress(jmespath.Template{Texts: []string{textAt(spec, "apiCall", "urlPath")}}).query())
	default:
		symbolic.Refuse(refusal, "the GlobalContextEntry %s calls a service over HTTP, which the API server cannot do during admission", name)
	}
	projections := manifest.MapsAt(spec, "projections")
	if projection == "" && c.AsWritten && spec[MockedData] != nil && len(projections) > 0 {
		// Kyverno's command line gives a mocked entry as the object of its projections.
		var entries symbolic.Seq[symbolic.Entry]
		for _, p := range projections {
			projected := search(noVariables, textAt(p, "path"), data)
			entries = append(entries, symbolic.Member(textAt(p, "name"), projected.Value)...)
		}
		return jmespath.Result{Value: symbolic.NewObject(entries), Fails: data.Fails}
	}
	if projection == "" {
		return data
	}
	i := slices.IndexFunc(projections, func(p map[string]any) bool { return p["name"] == projection })
	if i < 0 {
		symbolic.Reject("invalid-value", "the GlobalContextEntry %s has no projection %s", name, projection)
	}
	return search(noVariables, cmp.Or(textAt(projections[i], "jmesPath"), textAt(projections[i], "path")), data)
}

// A Kyverno test can say what the cluster would answer. Its suite passes that on among the context.
const (
	// MockedData is the key in the spec of a GlobalContextEntry that holds its data.
	MockedData = "data"
	// MockedCallKind is the kind of an object whose spec is an entry of the test's apiCallResponses.
	MockedCallKind = "APICallResponse"
)

// mockedAnswer returns the answer of a test that has some for the method. A path that it lacks is an error.
func (c Cluster) mockedAnswer(method string, path symbolic.Value) (answer jmespath.Result, mocked bool) {
	answer = jmespath.Result{Value: symbolic.Nil, Fails: expr.True}
	for _, o := range c.Context {
		spec, _ := o.Object["spec"].(map[string]any)
		if !c.AsWritten || o.GetKind() != MockedCallKind || !strings.EqualFold(cmp.Or(textAt(spec, "method"), method), method) {
			continue
		}
		same := symbolic.Equal(path, symbolic.Const(cmp.Or(textAt(spec, "url"), textAt(spec, "urlPath"))))
		body, _, _ := unstructured.NestedFieldNoCopy(spec, "response", "body")
		code, _, _ := unstructured.NestedInt64(spec, "response", "statusCode")
		answer.Value, answer.Fails = symbolic.Choose(same, symbolic.Const(body), answer.Value), simplify.If(same, expr.Bool(code >= 300), answer.Fails)
		mocked = mocked || !expr.IsBool(same, false)
	}
	return answer, mocked
}
