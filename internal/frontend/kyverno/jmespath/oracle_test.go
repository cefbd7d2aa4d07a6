package jmespath

import (
	"errors"
	"maps"
	"slices"
	"strings"

	jp "github.com/kyverno/go-jmespath"
)

// oracleFunctions adds to the interpreter those of Kyverno's functions that the grammar uses.
var oracleFunctions = func() *jp.FunctionCaller {
	caller := jp.NewFunctionCaller()
	register := func(name string, handler jp.JpFunction, types ...jp.JpType) {
		entry := jp.FunctionEntry{Name: name, Handler: handler}
		for _, t := range types {
			entry.Arguments = append(entry.Arguments, jp.ArgSpec{Types: []jp.JpType{t}})
		}
		caller.Register(entry)
	}
	const text, object = jp.JpString, jp.JpObject
	register("to_upper", func(a []any) (any, error) { return strings.ToUpper(a[0].(string)), nil }, text)
	register("trim_prefix", func(a []any) (any, error) { return strings.TrimPrefix(a[0].(string), a[1].(string)), nil }, text, text)
	register("replace_all", func(a []any) (any, error) {
		return strings.ReplaceAll(a[0].(string), a[1].(string), a[2].(string)), nil
	}, text, text, text)
	register("split", func(a []any) (any, error) {
		var parts []any
		for part := range strings.SplitSeq(a[0].(string), a[1].(string)) {
			parts = append(parts, part)
		}
		return parts, nil
	}, text, text)
	register("lookup", func(a []any) (any, error) { return a[0].(map[string]any)[a[1].(string)], nil }, object, text)
	register("add", func(a []any) (any, error) {
		if x, ok := a[0].(float64); ok {
			return x + a[1].(float64), nil
		}
		return nil, errors.New("the operands are not alike")
	}, jp.JpAny, jp.JpNumber)
	register("label_match", func(a []any) (any, error) {
		for key, value := range a[0].(map[string]any) {
			if other, ok := a[1].(map[string]any)[key]; !ok || other != value {
				return false, nil
			}
		}
		return true, nil
	}, object, object)
	register("items", func(a []any) (any, error) {
		entries, pairs := a[0].(map[string]any), []any{}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			pairs = append(pairs, map[string]any{a[1].(string): key, a[2].(string): entries[key]})
		}
		return pairs, nil
	}, object, text, text)
	return caller
}()
