// Package lookup translates the ways in which a Kyverno policy reads the cluster: the context entries
// apiCall, globalReference and configMap, and the CEL libraries resource and globalContext.
//
// A read of objects becomes a lookup of the bylaw. What is constant about it, such as a namespace or a
// selector, goes in the lookup. What depends on the request becomes a filter, from which the compiler
// takes its key. An access review becomes a call of the authorizer.
package lookup

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

const refusal = "unsupported-lookup"

// Cluster is what one policy can read.
type Cluster struct {
	convert.Input
	// Home is the namespace of a namespaced policy, which may read nothing outside it.
	Home string
	// unindexed is set for a rule that the controller evaluates, on whole objects.
	unindexed bool
}

// query is a get or a list.
type query struct {
	runtimeschema.GroupVersion
	// It has a resource or a kind.
	resource, kind string
	// namespace and name are strings, or nil if they were not given.
	namespace, name expr.Expr
	selector        metav1.LabelSelector
	// tests each take an object.
	tests    []func(expr.Expr) expr.Expr
	optional bool
}

func (c Cluster) kindOf(q query) (kind schema.Kind, known bool) {
	for _, k := range c.Catalog.Kinds() {
		if k.GroupVersion() == q.GroupVersion && (k.Resource == q.resource || k.Kind == q.kind) {
			return k, true
		}
	}
	return kind, false
}

// objects returns the list of those that a query finds.
func (c Cluster) objects(q query) expr.Expr {
	lookup, prefix := v1alpha1.Lookup{Optional: q.optional}, cmp.Or(q.Group, "core")+"/"+q.Version+"/"
	_, err := policy.ResourceTarget(prefix+q.resource, c.Catalog)
	if lookup.Resource = prefix + q.resource; q.kind != "" {
		_, err = policy.KindTarget(prefix+q.kind, c.Catalog)
		lookup.Resource, lookup.Kind = "", prefix+q.kind
	}
	if err != nil || q.Version == "" || strings.ContainsAny(q.resource+q.kind, "/*") || strings.Contains(prefix, "*") {
		symbolic.Refuse(refusal, "%s is not a resource that can be listed", prefix+q.resource+q.kind)
	}
	if convert.Selects(&q.selector) {
		lookup.Selector = &q.selector
	}
	tests := slices.Concat(c.place(q, &lookup), q.tests)
	if name, constant := constantOf(q.name); constant {
		lookup.ObjectName = convert.EscapeMessage(name)
	} else {
		tests = slices.Insert(tests, 0, func(other expr.Expr) expr.Expr { return expr.Equal(expr.Select(other, "metadata", "name"), q.name) })
	}
	objects := c.Lookups.Read(lookup)
	if len(tests) == 0 {
		return objects
	}
	all := func(other expr.Expr) (test expr.Expr) {
		test = expr.True
		for _, each := range tests {
			test = expr.And(test, each(other))
		}
		return test
	}
	name := expr.Fresh("other", all(expr.Null))
	return expr.Loop(objects, "filter", name, all(expr.Ident(name)))
}

// place says where a lookup looks. For a namespace that only the request can tell, it returns a test.
func (c Cluster) place(q query, lookup *v1alpha1.Lookup) (tests []func(expr.Expr) expr.Expr) {
	kind, known := c.kindOf(q)
	namespace, constant := constantOf(q.namespace)
	switch own := !constant && isRequestNamespace(q.namespace); {
	case c.Home != "" && (!own && namespace != c.Home || known && !kind.Namespaced):
		symbolic.Refuse(refusal, "a policy in the namespace %s may read only objects there", c.Home)
	case c.Home != "":
		lookup.Namespace = c.Home
	case own || known && !kind.Namespaced:
	case namespace != "":
		lookup.Namespace = convert.EscapeMessage(namespace)
	case constant:
		lookup.Scope = v1alpha1.ScopeCluster
	default:
		lookup.Scope, tests = v1alpha1.ScopeCluster, append(tests, func(other expr.Expr) expr.Expr {
			return expr.Equal(expr.OrValue(expr.Optional(other, "metadata", "namespace"), expr.String("")), q.namespace)
		})
	}
	return tests
}

// constantOf takes a string that was not given as empty.
func constantOf(text expr.Expr) (string, bool) {
	if text == nil {
		return "", true
	}
	return expr.AsString(bare(text))
}

// bare leaves out the conversions that do nothing to a string.
func bare(e expr.Expr) expr.Expr {
	for expr.IsCall(e, "string") || expr.IsCall(e, "dyn") {
		e = expr.Children(e)[0]
	}
	return e
}

// reads reports whether an expression is one of some paths, however it guards against their absence.
func reads(e expr.Expr, paths ...string) bool {
	if e = bare(e); expr.IsCall(e, "orValue") {
		e = expr.Children(e)[0]
	} else if operands := expr.Children(e); expr.IsCall(e, "_?_:_") && expr.AsChain(operands[0]).Test {
		e = bare(operands[1])
	}
	chain := expr.AsChain(e)
	return !chain.Test && slices.Contains(paths, strings.Join(slices.Insert(chain.Keys(), 0, bare(chain.Root).AsIdent()), "."))
}

func isRequestNamespace(e expr.Expr) bool {
	return reads(e, "request.namespace", "object.metadata.namespace", "oldObject.metadata.namespace", "namespaceObject.metadata.name")
}

// isOwnNamespace reports whether a query gets the Namespace of the request, which needs no lookup.
func (q query) isOwnNamespace() bool {
	return q.Group == "" && (q.resource == "namespaces" || q.kind == "Namespace") && q.name != nil && isRequestNamespace(q.name)
}

// typeOf returns the type of a query's objects.
func (c Cluster) typeOf(q query) symbolic.Type {
	kind, _ := c.kindOf(q)
	t := engine.StoredType(kind, c.Catalog)
	if fields := t.Field; kind.BuiltIn && kind.Kind == "Secret" && !c.unindexed {
		t.Field = func(key string) (symbolic.Type, symbolic.Presence) {
			if key == "data" {
				symbolic.Refuse(refusal, "the rule reads the data of another Secret, which bylaw never copies into an index")
			}
			return fields(key)
		}
	}
	return t
}
