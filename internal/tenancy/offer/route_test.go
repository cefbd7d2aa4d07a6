package offer

import (
	"strings"
	"testing"
)

const (
	filter  = "{type: ExtensionRef, extensionRef: {group: example.com, kind: Filter, name: f}},"
	service = `{group: "", kind: Service, name: web}`
	mirror  = "{type: RequestMirror, requestMirror: {backendRef: " + service + "}}"
)

func TestReopeningUndoesClosingExactly(t *testing.T) {
	for name, test := range map[string]struct {
		metadata, spec string
		closable       bool
	}{
		"no rules":                    {"", "{}", true},
		"no filters":                  {"", "{rules: [{}, {name: second}]}", true},
		"an empty list":               {"", "{rules: [{filters: []}, {}]}", true},
		"other annotations":           {"annotations: {a: b}", "{rules: [{filters: [" + filter + "]}]}", true},
		"the last slot":               {"", "{rules: [{filters: [" + strings.Repeat(filter, maxFilters-1) + "]}]}", true},
		"backends and mirrors":        {"", "{rules: [{filters: [" + mirror + "], backendRefs: [" + service + ", {group: example.com, kind: ClosedPool, filters: [" + mirror + "]}]}]}", true},
		"no slot, but a backend":      {"", "{rules: [{backendRefs: [" + service + "], filters: [" + strings.Repeat(filter, maxFilters) + "]}]}", true},
		"a kind with no room to grow": {"", "{rules: [{backendRefs: [{group: example.com, kind: " + strings.Repeat("K", 63) + "}]}]}", false},
		"no slot":                     {"", "{rules: [{}, {filters: [" + strings.Repeat(filter, maxFilters) + "]}]}", false},
	} {
		t.Run(name, func(t *testing.T) {
			open := object(t, "apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {name: web, "+test.metadata+"}\nspec: "+test.spec)
			closed := WithClosure(open, attachesSSO)
			same(t, false, targetOf(open).IsClosed())
			same(t, test.closable, targetOf(closed).IsClosed())
			same(t, test.closable, targetOf(closed).WhyNotClosable() == "")
			same(t, closed, WithClosure(closed, attachesSSO))
			same(t, open, WithClosure(closed, ""))
			same(t, open, WithClosure(open, ""))
		})
	}
}

func TestTheClosingFilterComesFirst(t *testing.T) {
	closed := WithClosure(object(t, "apiVersion: gateway.networking.k8s.io/v1\nkind: GRPCRoute\nspec: {rules: [{filters: ["+filter+"]}]}"), attachesSSO)
	filters := rulesOf(closed)[0]["filters"].([]any)
	same(t, []bool{true, false}, []bool{closes(filters[0]), closes(filters[1])})
}

func TestARuleWithoutBackendsIsNotCalledClosedWhileAGatewayReportsItResolved(t *testing.T) {
	for answer, want := range map[string]bool{
		`status: "False", observedGeneration: 2`: true,
		`status: "True", observedGeneration: 1`:  true,
		`status: "True", observedGeneration: 2`:  false,
	} {
		web := targetOf(WithClosure(object(t, `{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: web, generation: 2}, spec: {rules: [{}]},
  status: {parents: [{parentRef: {name: edge}, conditions: [{type: Accepted, status: "True"}, {type: ResolvedRefs, `+answer+`}]}]}}`), attachesSSO))
		same(t, []bool{want, !want}, []bool{web.IsClosed(), strings.Contains(web.WhyNotClosable(), "Gateway edge reports ResolvedRefs=True")})
	}
}
