package jmespath

import (
	"path"
	"regexp"
	"strconv"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic/symbolictest"
)

func TestCollectionFunctions(t *testing.T) {
	run(t, []example{
		{"{{ lookup(a, `1`) }}", "{a: [p, q]}", "q"},
		{"{{ lookup(a, `2`) }}", "{a: [p, q]}", "null"},
		{"{{ lookup(a, 'k') }}", "{a: [p, q]}", failure},
		{"{{ items(a, 'k', 'v') }}", "{a: {q: 1, p: 2}}", "[{k: p, v: 2}, {k: q, v: 1}]"},
		{"{{ items(a, 'k', 'v')[1] }}", "{a: [p, q]}", "{k: 1, v: q}"},
		{"{{ object_from_lists(a, b) }}", "{a: [p, q, p, r], b: [1, 2, 3]}", "{p: 3, q: 2, r: null}"},
		{"{{ merge(a, {b: null}) == merge(c, {b: null}) }}", "{a: {k: v, b: x}, c: {k: v}}", "true"},
		{"{{ avg(a) }}", "{a: [1, 2]}", "1.5"},
	})
}

func TestTextFunctions(t *testing.T) {
	run(t, []example{
		{"{{ compare(a, 'b') }}", "{a: a}", "-1"},
		{"{{ equal_fold(a, 'é.') }}", "{a: É.}", "true"},
		{"{{ to_lower(a) }}", "{a: AB}", "ab"},
		{"{{ replace(a, 'a', 'b', `2`) }}", "{a: aaa}", "bba"},
		{"{{ trim(a, '-]') }}", "{a: '--a-b]-'}", "a-b"},
		{"{{ truncate(a, `2`) }}", "{a: héllo}", "hé"},
		{"{{ to_boolean(a) }}", "{a: 'TRUE'}", "true"},
		{"{{ to_boolean(a) }}", "{a: 'yes'}", failure},
		{"{{ pattern_match('1?*', a) }}", "{a: 123}", "true"},
		{"{{ pattern_match(b, a) }}", `{a: 'a.\E', b: '?.\E*'}`, "true"},
		{"{{ pattern_match(b, a) }}", "{a: axc, b: 'a.*'}", "false"},
		{"{{ regex_match(b, a) }}", "{a: axc, b: 'a.c'}", "true"},
		{"{{ semver_compare(a, '>=1.2.0 <2.0.0 || 3.x') }}", "{a: 1.10.0}", "true"},
		{"{{ semver_compare(a, '>= 1.2.0') }}", "{a: 1.2.0-rc.1}", "false"},
		{"{{ semver_compare(a, '>1.2.0-rc.2') }}", "{a: 1.2.0-rc.10+x}", "true"},
		{"{{ semver_compare(a, '<1.0.0') }}", "{a: latest}", "true"},
		{"{{ semver_compare(a, '>1.2.x') }}", "{a: 1.2.9}", "false"},
		{"{{ image_normalize(a) }}", "{a: nginx}", "docker.io/nginx:latest"},
		{"{{ image_normalize(a) }}", "{a: 'localhost:5000/a/b:1@sha256:0f'}", "'localhost:5000/a/b@sha256:0f'"},
		{"{{ base64_decode(base64_encode('a')) }}{{ md5('') }}", "{}", "ad41d8cd98f00b204e9800998ecf8427e"},
		{"{{ base64_decode(a) }}", "{a: 'fn5+Pz8/YQ=='}", "'~~~???a'"},
		{"{{ base64_decode(a) }}", `{a: "YWRt\naW4="}`, "admin"},
		{"{{ base64_decode(a) }}", "{a: ''}", "''"},
		{"{{ base64_decode(a) }}", "{a: aMOpbGxv}", "héllo"},
		{"{{ base64_decode(a) }}", "{a: YWR}", failure},
		{"{{ regex_replace_all('[^0-9]*', a, '') }}", "{a: v1.25-x}", "'125'"},
		{"{{ to_string(a) }}", `{a: {z: [1, {k: null}], b: 'x, "y": z', c: true}}`, `'{"b":"x, \"y\": z","c":true,"z":[1,{"k":null}]}'`},
		{"{{ to_string(a) }}{{ to_string(b) }}", "{a: 'x y', b: 1.5}", "x y1.5"},
		{"{{ parse_json('[1]')[0] }}{{ parse_yaml('a: b').a }}", "{}", "1b"},
	})
}

func TestImageParts(t *testing.T) {
	for image, want := range map[string]string{
		"team/app":              "{registry: docker.io, path: team/app, name: app, tag: latest, reference: 'docker.io/team/app:latest', referenceWithTag: 'docker.io/team/app:latest'}",
		"r.io:80/app:v1":        "{registry: 'r.io:80', path: app, name: app, tag: v1, reference: 'r.io:80/app:v1', referenceWithTag: 'r.io:80/app:v1'}",
		"localhost/a@sha256:0f": "{registry: localhost, path: a, name: a, digest: 'sha256:0f', reference: 'localhost/a@sha256:0f', referenceWithTag: 'localhost/a:'}",
	} {
		gives(t, Image(symbolictest.Object.Under(symbolic.Const("image")).Only(symbolic.String), "").Expr(), map[string]any{"image": image}, want)
	}
}

func TestReplacingAndCleaningAgreeWithGo(t *testing.T) {
	var examples []example
	for _, pattern := range []string{"h.*", "a+", "^a*", "a*$", "ab|b", "(?i)A", `[0-9]{2}`} {
		for _, text := range []string{"", "aabab", "12h30m", "baa"} {
			want := regexp.MustCompile(pattern).ReplaceAllString(text, "-")
			examples = append(examples, example{"{{ regex_replace_all('" + pattern + "', a, '-') }}", "{a: " + strconv.Quote(text) + "}", strconv.Quote(want)})
		}
	}
	for _, text := range []string{"/var//run/./../run/docker.sock/", "/../a", "../../a/..", "a/../..", "a/..", "/", "a/b/../../../c/.."} {
		examples = append(examples, example{"{{ path_canonicalize(a) }}", "{a: " + text + "}", strconv.Quote(path.Clean(text))})
	}
	run(t, examples)
}

func TestArithmetic(t *testing.T) {
	run(t, []example{
		{"{{ subtract(a, b) }}", "{a: 1, b: 2.5}", "-1.5"},
		{"{{ add(a, b) }}", "{a: 1Ki, b: '1'}", "'1025'"},
		{"{{ add(a, b) }}", "{a: 1h, b: 30s}", "3630s"},
		{"{{ add(a, b) }}", "{a: 1h, b: 30m}", failure},
		{"{{ add(a, b) }}", "{a: 1Gi, b: 1}", failure},
		{"{{ multiply(a, `3`) }}", "{a: 700m}", "2100000000n"},
		{"{{ multiply(`2`, a) }}", "{a: 1Gi}", "'2147483648'"},
		{"{{ divide(a, b) }}", "{a: 1Gi, b: 256Mi}", "4"},
		{"{{ divide(a, `2`) }}", "{a: '3'}", "1000000000n"},
		{"{{ divide(a, b) }}", "{a: 1h, b: 900s}", "4"},
		{"{{ divide(a, b) }}", "{a: 1, b: 0}", failure},
		{"{{ divide('{{ a || '0' }}', '{{ b || '1m' }}') }}", "{b: 1Mi}", "0"},
		{"{{ modulo(a, b) }}", "{a: 7, b: 4}", "3"},
		{"{{ modulo(a, b) }}", "{a: 7.5, b: 4}", failure},
		{"{{ round(a, `2`) }}", "{a: -1.236}", "-1.24"},
		{"{{ sum(a) }}", "{a: [1, 2.5]}", "3.5"},
		{"{{ sum(a) }}", "{a: [100m, '1']}", "1100000000n"},
		{"{{ sum(a) }}", "{a: []}", failure},
		{"{{ sum(a[].b[].c) }}", "{a: [{b: [{c: 1}, {c: 2}]}, {b: [{c: 4}]}]}", "7"},
		{"{{ sum(a[].b[].c) }}", "{a: [{b: [{c: 1h}]}, {b: [{c: 30s}]}]}", "3630000000000ns"},
		{"{{ sum(a[].b[].c) }}", "{a: [{b: [{c: x}]}]}", "x"},
		{"{{ sum(a[].b[].c) }}", "{a: [{b: [{c: 1}, {c: 1Gi}]}]}", failure},
		{"{{ add(add(a, b), a) }}", "{a: 1Ki, b: '1'}", "'2049'"},
	})
}

func TestTimeFunctions(t *testing.T) {
	const object = "{a: '2024-03-10T23:30:00+02:00', b: '2024-03-11T00:00:00Z', day: '2024-03-10', epoch: '86400'}"
	run(t, []example{
		{"{{ time_before(a, b) }}", object, "true"},
		{"{{ time_after(a, day) }}", object, failure},
		{"{{ time_between(b, a, '2025-01-01T00:00:00Z') }}", object, "true"},
		{"{{ time_diff(a, b) }}", object, "9000s"},
		{"{{ time_since('', a, b) }}", object, "9000s"},
		{"{{ time_utc(a) }}", object, "'2024-03-10T21:30:00Z'"},
		{"{{ time_add(a, '1h') }}", object, "'2024-03-11T00:30:00+02:00'"},
		{"{{ time_truncate(a, '2h') }}", object, "'2024-03-10T22:00:00+02:00'"},
		{"{{ time_to_cron(a) }}", object, "30 23 10 3 0"},
		{"{{ time_parse('2006-01-02', day) }}", object, "'2024-03-10T00:00:00Z'"},
		{"{{ time_parse('1', epoch) }}", object, "'1970-01-02T00:00:00Z'"},
	})
}
