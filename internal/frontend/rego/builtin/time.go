package builtin

import (
	"time"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

// Patterns for what CEL's conversions accept. They fail on all else, where Rego is undefined.
const (
	day      = `^(1[7-9]|2[01])[0-9]{2}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])`
	rfc3339  = day + `T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]+)?(Z|[-+][01][0-9]:[0-5][0-9])$`
	duration = `^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$`
)

func clocks() map[string]function {
	now := func(Call) values { return nanoseconds(expr.Ident("now")) }
	return map[string]function{
		"time.now_ns":           {emit: now, fold: now},
		"time.parse_rfc3339_ns": {takes: []kind{text}, emit: func(c Call) values { return parseTime(c.Args[0].Expr()) }},
		"time.parse_ns": {takes: []kind{text, text}, known: []int{0}, emit: func(c Call) values {
			switch c.text(0) {
			case time.RFC3339, "RFC3339":
				return parseTime(c.Args[1].Expr())
			case time.DateOnly:
				return nanoseconds(c.cel(`timestamp(_1 + "T00:00:00Z")`)).If(simplify.Matches(c.Args[1].Expr(), day+"$"))
			}
			return c.refuse("can be compiled only for the layouts " + time.RFC3339 + " and " + time.DateOnly)
		}},
		"time.parse_duration_ns": {takes: []kind{text}, emit: func(c Call) values {
			return computed(c.cel("int(duration(_0))"), symbolic.Int).If(simplify.Matches(c.Args[0].Expr(), duration))
		}},
		"time.date":    calendar("getFullYear(_1)", "getMonth(_1) + 1", "getDate(_1)"),
		"time.clock":   calendar("getHours(_1)", "getMinutes(_1)", "getSeconds(_1)"),
		"time.weekday": calendar(),
	}
}

// nanoseconds gives the time since 1970 of a timestamp, in whole milliseconds.
func nanoseconds(timestamp expr.Expr) values {
	return computed(expr.Template("int(_0) * 1000000000 + _0.getMilliseconds() * 1000000", timestamp), symbolic.Int)
}

func parseTime(written expr.Expr) values {
	return nanoseconds(expr.Call("timestamp", written)).If(simplify.Matches(written, rfc3339))
}

// calendar returns some parts of a time, or without any the day of the week. A time is
// nanoseconds, or those and the name of a zone.
func calendar(parts ...string) function {
	const weekday = `["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"][_0.getDayOfWeek(_1)]`
	return function{takes: []kind{number | array}, emit: func(c Call) values {
		when, zone := c.Args[0], "UTC"
		if pair, fixed := when.Items().Fixed(); fixed && len(pair) == 2 {
			when = pair[0]
			zone, _ = pair[1].ConstantText()
		}
		if when.Kinds() == array || zone == "" || zone == "Local" {
			return c.refuse("can be compiled only for a zone that is named by a constant or a parameter")
		}
		return symbolic.FlatMap(term.Whole(when), func(ns value) values {
			operands := []expr.Expr{expr.Template("timestamp(_0 / 1000000000)", ns.Expr()), expr.String(zone)}
			if len(parts) == 0 {
				return computed(expr.Template(weekday, operands...), text)
			}
			results := make([]value, len(parts))
			for i, part := range parts {
				results[i] = term.Of(expr.Template("_0."+part, operands...), symbolic.Int)
			}
			return term.Each(symbolic.Tuple(results...))
		})
	}}
}
