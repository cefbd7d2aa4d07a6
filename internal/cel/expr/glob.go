package expr

import (
	"regexp"
	"slices"
	"strings"
)

// IsGlob reports whether a pattern holds a wildcard: * for any run of characters, or ? for one.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?") }

// Glob tests whether a string matches any of the patterns, in the cheapest form that each allows.
func Glob(e Expr, patterns ...string) Expr {
	var exact []string
	var tests []Expr
	for _, pattern := range patterns {
		prefix, suffix := strings.TrimRight(pattern, "*"), strings.TrimLeft(pattern, "*")
		middle := strings.Trim(pattern, "*")
		switch {
		case !IsGlob(pattern):
			exact = append(exact, pattern)
		case middle == "":
			return True
		case !IsGlob(prefix):
			tests = append(tests, Method(e, "startsWith", String(prefix)))
		case !IsGlob(suffix):
			tests = append(tests, Method(e, "endsWith", String(suffix)))
		case !IsGlob(middle):
			tests = append(tests, Method(e, "contains", String(middle)))
		default:
			tests = append(tests, Method(e, "matches", String(GlobRegexp(pattern))))
		}
	}
	return Or(OneOf(e, exact...), Or(tests...))
}

// MatchesGlob reports whether a text matches any of the patterns.
func MatchesGlob(text string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return pattern == text || pattern == "*" || IsGlob(pattern) && regexp.MustCompile(GlobRegexp(pattern)).MatchString(text)
	})
}

var wildcards = strings.NewReplacer(`\\`, `\\`, `\*`, `.*`, `\?`, `.`)

// GlobRegexp returns the RE2 expression that matches what a glob does.
func GlobRegexp(pattern string) string {
	return "(?s)^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$"
}
