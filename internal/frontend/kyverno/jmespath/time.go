package jmespath

import (
	"strconv"
	"time"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// present is the time in whole seconds. Kyverno's image has no time zone, so its local time is UTC.
var present = symbolic.Text(expr.Template("string(timestamp(int(now)))"), symbolic.Plain)

var timeFunctions = map[string]function{
	"time_now":      {translate: func(*call) symbolic.Value { return present }},
	"time_now_utc":  {translate: func(*call) symbolic.Value { return present }},
	"time_before":   {takes: takes(str, str), translate: onTimes(2, symbolic.Bool, "timestamp(_0) < timestamp(_1)")},
	"time_after":    {takes: takes(str, str), translate: onTimes(2, symbolic.Bool, "timestamp(_0) > timestamp(_1)")},
	"time_between":  {takes: takes(str, str, str), translate: onTimes(3, symbolic.Bool, "timestamp(_0) > timestamp(_1) && timestamp(_0) < timestamp(_2)")},
	"time_diff":     {takes: takes(str, str), translate: timeDiff},
	"time_since":    {takes: takes(str, str, str), translate: timeSince},
	"time_utc":      {takes: takes(str), translate: onTimes(1, str, "string(timestamp(int(timestamp(_0))))")},
	"time_add":      {takes: takes(str, str), translate: onTimes(1, str, inZone("int(timestamp(_0) + duration(_1))"))},
	"time_truncate": {takes: takes(str, str), translate: timeTruncate},
	"time_parse":    {takes: takes(str, str), translate: timeParse},
	"time_to_cron": {takes: takes(str), translate: onTimes(1, str, `[timestamp(_0.substring(0, 19) + "Z")].map(local,
		[local.getMinutes(), local.getHours(), local.getDate(), local.getMonth() + 1, local.getDayOfWeek()].map(n, string(n)).join(" "))[0]`)},
}

// inZone writes a number of seconds since 1970 as a time in the zone of _0.
func inZone(seconds string) string {
	return `string(timestamp(` + seconds + ` + int(timestamp(_0.substring(0, 19) + "Z")) - int(timestamp(_0)))).substring(0, 19) +
		_0.find("(Z|[-+][0-9:]{5})$").replace("+00:00", "Z")`
}

const timeSyntax = `^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3])(:[0-5][0-9]){2}([.][0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$`

func isTime(v symbolic.Value) expr.Expr {
	if expr.Same(v.Expr(), present.Expr()) {
		return expr.True
	}
	valid := simplify.Matches(v.Expr(), timeSyntax)
	if text, ok := v.ConstantText(); ok {
		parsed, err := time.Parse(time.RFC3339, text)
		return expr.And(valid, expr.Bool(err == nil && parsed.Year() > 1))
	}
	return valid
}

// onTimes is a function whose first arguments are times, and whose others are durations.
func onTimes(times int, kind symbolic.Kind, template string) func(*call) symbolic.Value {
	return func(c *call) symbolic.Value {
		for i, arg := range c.args {
			if i < times {
				c.needs(isTime(arg))
			} else {
				c.needs(arg.IsDuration())
			}
		}
		return symbolic.Of(c.template(template), symbolic.Type{Kinds: kind, Format: symbolic.Plain})
	}
}

func timeDiff(c *call) symbolic.Value {
	return symbolic.Text(onTimes(2, str, "string(timestamp(_1) - timestamp(_0))")(c).Expr(), symbolic.Duration)
}

func timeSince(c *call) symbolic.Value {
	if end, constant := c.args[2].ConstantText(); constant && end == "" {
		c.args[2] = present
	}
	if layout := c.constant(0, "layout"); layout != "" && layout != time.RFC3339 {
		c.refuse("can be translated only for times in the layout of RFC 3339")
	}
	c.args = c.args[1:]
	return timeDiff(c)
}

func timeTruncate(c *call) symbolic.Value {
	step, err := time.ParseDuration(c.constant(1, "duration"))
	if err != nil || step <= 0 || step%time.Second != 0 {
		c.refuse("can be translated only for a whole number of seconds")
	}
	// Go counts the steps from the year 1.
	const yearOne = "62135596800"
	c.needs(isTime(c.args[0]))
	c.args[1] = symbolic.Const(int64(step / time.Second))
	return symbolic.Text(c.template(inZone("int(timestamp(_0)) - (int(timestamp(_0)) + "+yearOne+") % _1")), symbolic.Plain)
}

func timeParse(c *call) symbolic.Value {
	layout := c.constant(0, "layout")
	c.args = c.args[1:]
	if _, err := strconv.ParseInt(layout, 10, 64); err == nil {
		c.needs(simplify.Matches(c.args[0].Expr(), "^[-+]?[0-9]{1,10}$"))
		return symbolic.Text(c.template("string(timestamp(int(_0)))"), symbolic.Plain)
	}
	if text, ok := c.args[0].ConstantText(); ok {
		parsed, err := time.Parse(layout, text)
		c.needs(expr.Bool(err == nil))
		return symbolic.Const(parsed.Format(time.RFC3339))
	}
	switch layout {
	case time.RFC3339:
		return onTimes(1, str, inZone("int(timestamp(_0))"))(c)
	case time.DateOnly:
		midnight := symbolic.Concat(c.args[0], symbolic.Const("T00:00:00Z"))
		c.needs(isTime(midnight))
		return midnight
	}
	c.refuse("can be translated only for RFC 3339, 2006-01-02 and seconds since 1970")
	return symbolic.Nil
}
