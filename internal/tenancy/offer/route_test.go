package offer

import (
	"strings"
	"testing"
)

const filter = "{type: ExtensionRef, extensionRef: {group: example.com, kind: Filter, name: f}},"

func TestReopeningUndoesClosingExactly(t *testing.T) {
	for name, test := range map[string]struct {
		metadata, spec string
		closable       bool
	}{
		"no rules":          {"", "{}", true},
		"no filters":        {"", "{rules: [{}, {name: second}]}", true},
		"an empty list":     {"", "{rules: [{filters: []}, {}]}", true},
		"other annotations": {"annotations: {a: b}", "{rules: [{filters: [" + filter + "]}]}", true},
		"the last slot":     {"", "{rules: [{filters: [" + strings.Repeat(filter, maxFilters-1) + "]}]}", true},
		"no slot":           {"", "{rules: [{}, {filters: [" + strings.Repeat(filter, maxFilters) + "]}]}", false},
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
