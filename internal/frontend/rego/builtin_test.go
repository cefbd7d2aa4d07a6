package rego_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/builtin"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// The operands to draw from, by what a built-in takes.
var (
	texts       = fromJSON[[]any](`["", "a", "b", "ab", "a.b", "a/b/", " Ab ", "a:1", "a\"b", "é", "10", "-2.5", "1e3", "aab", "*"]`)
	numbers     = fromJSON[[]any](`[0, 1, 2, 3, -1, 10, 2.5, -0.5]`)
	lists       = fromJSON[[]any](`[[], ["a"], ["b", "a", "b"], ["a", "b"], [2, 10, 1], [true, false], [true], ["a", 1, null], [["a"], "b"], [{"a": "b"}, {"a": 1}]]`)
	maps        = fromJSON[[]any](`[{}, {"a": "b"}, {"b": 1, "a": false}, {"a": {"b": "x"}, "c": ["a"]}, {"a": null, "ab": ":c"}]`)
	anyOperands = slices.Concat(texts[:5], numbers[:4], []any{nil, true, false, 2.5}, lists, maps)
)

func textsOf(words string) (all []any) {
	for word := range strings.FieldsSeq(words) {
		all = append(all, word)
	}
	return all
}

// calls holds expressions of a, b and c, by the operands that suit them.
var calls = []struct {
	operands    []any
	expressions []string
	// constant is set if they can be compiled only for parameters.
	constant bool
	since    expr.Feature
}{
	{operands: anyOperands, expressions: []string{
		`a`, `[a, b]`, `{a, b}`, `{"k": a}`, `a == b`, `a != b`, `a < b`, `a <= 1`, `a > "a"`, `null >= a`, `[a] == b`, `{"a": a} == b`, `{a} == {b, c}`,
		`a in b`, `(a, b in c)`, `a in {"a", 1}`, `[a[k] | k := [b, "a", 0][_]]`, `a[0]`, `[a, b][c]`, `{"a": 1, "b": [2]}[a]`, `{a, b}[c]`,
		`[is_string(a), is_number(a), is_boolean(a), is_null(a), is_array(a), is_object(a), is_set(a)]`, `type_name(a)`, `count(a)`,
		`cast_array(a)`, `cast_set(a)`, `cast_string(a)`, `cast_boolean(a)`, `cast_null(a)`, `cast_object(a)`, `trace(a)`, `to_number(a)`,
		`sprintf("%s|%d|%v", [a, b, c])`, `sprintf("%q %%", [concat("", [a])])`, `sprintf("%v %v", [a])`, `sprintf("%v", [a, b])`, `sprintf("%[2]v %[1]t", [a, b])`,
		`$"<{a}> {b.a}"`, `json.marshal(a)`,
		`[x | x := a[_]]`, `{x | x := a[_]}`, `[[k, v] | v := a[k]]`, `{k | a[k]}`, `{k: v | v := a[k]}`, `[x | x := {y | y := a[_]}[_]]`, `count({x | x := a[_][_]})`,
	}},
	{operands: numbers, expressions: []string{
		`a + b`, `a - b`, `a * b`, `a / b`, `a % b`, `abs(a)`, `[floor(a), ceil(a), round(a)]`, `numbers.range(a, b)`, `format_int(a, 10)`, `format_int(abs(a), 16)`,
		`product([a, b])`, `substring("abcdé", a, b)`, `array.slice([1, c, 3], a, b)`, `sprintf("%.1f %x", [a + 0.25, count([b | b > 1])])`, `a * 1152921504606846976000 > b`,
	}},
	{operands: texts, expressions: []string{
		`[startswith(a, b), endswith(a, b), contains(a, b)]`, `[trim_prefix(a, b), trim_suffix(a, b)]`, `[trim(a, "a/"), trim_left(a, "a "), trim_right(a, "^b]")]`,
		`[trim_space(a), lower(a)]`, `upper(replace(a, "é", ""))`, `replace(a, concat("", [b, "b"]), c)`, `replace(a, "a", c)`, `split(a, b)`, `indexof(a, b)`, `substring(a, count(a) - 2, -1)`, `substring(a, 0, 2)`,
		`concat(a, [b, c])`, `concat(",", {a, b, c})`, `strings.any_prefix_match(a, [b, "a/"])`, `strings.any_suffix_match({a, b}, c)`, `strings.count(a, b)`,
		`strings.reverse(a)`, `strings.replace_n({"a": "b", "b": "a"}, a)`, `to_number(a)`, `[regex.match("^a+b?$", a), re_match("b", a)]`, `regex.match("(", a)`,
		`regex.find_n("[a-z]", a, 2)`, `[regex.replace(a, "a+", "x"), regex.replace(a, "^a", ""), regex.replace(a, "[:/].*$", "")]`, `regex.split("[./]", a)`,
		`[m[0] | m := regex.find_all_string_submatch_n("(a)b?", a, -1)[_]]`, `max([a, b])`, `sort([a, b, c])`,
		`[glob.match("*", [], a), glob.match("a*", null, a), glob.match("{a,b}?[!c]**", ["/"], a), glob.match("[a-b]", [], a)]`,
	}},
	{operands: lists, expressions: []string{
		`[any(a), all(a)]`, `max(a)`, `min(a)`, `sum(a)`, `sort(a)`, `array.concat(a, b)`, `array.reverse(a)`, `array.flatten(a)`, `array.slice(a, 1, 2)`, `concat("-", a)`,
		`cast_set(a) - cast_set(b)`, `set_diff({"a", "c"}, cast_set(b))`, `cast_set(a) & cast_set(b)`, `(cast_set(a) | cast_set(b))`, `count(cast_set(a) - {"a"}) > 0`,
		`union({cast_set(a), {1}})`, `intersection({cast_set(a), cast_set(b)})`, `object.subset(a, ["a", "b"])`, `object.subset(cast_set(a), cast_set(b))`, `[x | x := a[_]] == b`,
	}},
	{operands: maps, expressions: []string{
		`a.a.b`, `object.get(a, "a", b)`, `object.get(a, ["a", "b"], 1)`, `object.get(a, ["c", 0], [])`, `object.keys(a)`, `object.filter(a, ["a"])`, `object.remove(a, b)`,
		`json.remove(a, ["a/b", "b"])`, `json.filter(a, {"/a/b", ["c"]})`, `json.remove(a, ["b"]) == json.remove(b, ["b"])`,
		`object.union({"a": {"z": 1}, "d": 2}, a).a`, `object.union_n([a, {"d": 1}]).d`, `object.subset(a, {"a": {"b": "x"}})`, `count(object.remove(a, {"a"}))`,
	}},
	{operands: textsOf(`1 1.5 100m 2Ki 3M 1Gi 1e3 5mb 2KiB 1E x 1x`), expressions: []string{`units.parse(a) > 1500`, `units.parse(a) < 1`, `units.parse_bytes(a) >= 2048`}},
	{operands: textsOf(`YQ== YWI= YWJjZA== w6k= YQ a!`), expressions: []string{`base64.decode(concat("", [a]))`}},
	{operands: textsOf(`1h 90s 1h30m 1.5s x 1`), expressions: []string{`time.parse_duration_ns(a) / 1000000000`}},
	{operands: textsOf(`2020-01-02T03:04:05Z 2120-01-02T03:04:05+01:00 2020-01-02 x`), expressions: []string{
		`time.parse_rfc3339_ns(a) < time.now_ns()`, `time.parse_ns("2006-01-02", a)`, `time.date(time.parse_rfc3339_ns(a))`,
		`time.clock([time.parse_ns("RFC3339", a), "UTC"])`, `time.weekday(time.parse_rfc3339_ns(a))`,
	}},
	{operands: textsOf(`10.0.0.0/8 10.1.0.0/16 10.1.2.3 192.168.0.1 10.1.2.3/24 ::1 fd00::/8 x`), since: expr.IPAndCIDR, expressions: []string{
		`net.cidr_contains(a, b)`, `net.cidr_intersects(a, b)`, `net.cidr_is_valid(a)`,
	}},
	{operands: textsOf(`1.2.3 1.10.0 1.2.3-rc.1 v1.2.3 1.2 x`), since: expr.Semver, expressions: []string{`semver.is_valid(a)`, `semver.compare(a, b)`}},
	{operands: textsOf(`{"a":[1]} "a" YQ== a:b [ a*`), constant: true, expressions: []string{
		`json.unmarshal(a)`, `json.is_valid(a)`, `yaml.unmarshal(a)`, `base64.encode(a)`, `regex.is_valid(a)`, `glob.quote_meta(a)`,
	}},
}

// showing returns a template that reports the value of an expression.
func showing(expression, operands string) policy {
	var names strings.Builder
	for _, name := range []string{"a", "b", "c"} {
		fmt.Fprintf(&names, "%s := %s.%[1]s\n", name, operands)
	}
	head := `violation[{"msg": msg}]`
	if isV1(expression) {
		head = `violation contains {"msg": msg} if`
	}
	module := "package p\nimport future.keywords.in\n" + names.String() + head + ` { r := ` + expression + `; msg := sprintf("is %v.", [r]) }`
	return policy{modules: []string{module}, v1: isV1(expression), kinds: widgets}
}

func isV1(expression string) bool { return strings.HasPrefix(expression, "$") }

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// draw returns a, b and c. Now and then one is absent, or of any kind.
func draw(r *rand.Rand, from []any) object {
	drawn := object{}
	for _, name := range []string{"a", "b", "c"} {
		switch r.IntN(20) {
		case 0:
		case 1:
			drawn[name] = pick(r, anyOperands)
		default:
			drawn[name] = pick(r, from)
		}
	}
	return drawn
}

func TestEachBuiltInAgreesWithOPA(t *testing.T) {
	var n tally
	for i, group := range calls {
		for j, expression := range group.expressions {
			t.Run(expression, func(t *testing.T) {
				r, before := rand.New(rand.NewPCG(uint64(i), uint64(j))), n.violating
				version := max(expr.Version(group.since), pick(r, []expr.Version{expr.OldestVersion, expr.DefaultVersion, expr.NewestVersion}))
				if !group.constant {
					n.onRequests(t, showing(expression, "input.review.object.spec"), version, func() object { return draw(r, group.operands) })
				}
				for range testcluster.Size(2, 5) * map[bool]int{false: 1, true: 4}[group.constant] {
					p := showing(expression, "input.parameters")
					p.parameters = draw(r, group.operands)
					o, checker := mustCompile(t, p, convert.Options{Version: version})
					if !n.agree(t, o, checker, widget(nil), nil) {
						return
					}
				}
				if n.violating == before && !strings.Contains(expression, `"("`) {
					t.Error("the expression was never defined")
				}
			})
		}
	}
	t.Logf("%d requests were compared, and %d violate", n.compared, n.violating)
}

func (n *tally) onRequests(t *testing.T, p policy, version expr.Version, spec func() object) {
	o, checker := mustCompile(t, p, convert.Options{Version: version})
	for range testcluster.Size(60, 200) {
		if !n.agree(t, o, checker, widget(spec()), nil) {
			return
		}
	}
}

func TestEveryBuiltInIsCompared(t *testing.T) {
	var all string
	for _, group := range calls {
		all += strings.Join(group.expressions, " ")
	}
	operators := strings.Fields("equal neq lt lte gt gte plus minus mul div rem and or")
	for _, name := range builtin.Names() {
		if !strings.Contains(all, name+"(") && !slices.Contains(operators, name) && !strings.HasPrefix(name, "internal.") {
			t.Errorf("no expression calls %s", name)
		}
	}
}
