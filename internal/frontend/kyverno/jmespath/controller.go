package jmespath

import (
	"regexp"
	"strconv"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// controllerFunctions stand in for others where the controller runs the CEL, which has more functions than the API server.
var controllerFunctions = map[string]function{
	"base64_encode": {takes: takes(str), translate: giving(str, "toBase64(_0)")},
	"base64_decode": {takes: takes(str), translate: giving(str, "fromBase64(_0)")},
	"sha256":        {takes: takes(str), translate: giving(str, "sha256(_0)")},
	"parse_json":    {takes: takes(str), translate: giving(symbolic.AnyKind, "fromYAML(_0)")},
	"parse_yaml":    {takes: takes(str), translate: giving(symbolic.AnyKind, "fromYAML(_0)")},
	"to_string":     {takes: takes(symbolic.AnyKind), translate: func(c *call) symbolic.Value { return InControllerText(c.args[0]) }},
	"random":        {takes: takes(str), translate: suffix},
}

// InControllerText returns a string as it is, and any other value as JSON.
func InControllerText(value symbolic.Value) symbolic.Value {
	if value.Kinds()&(symbolic.List|symbolic.Object) == 0 {
		return value.String()
	}
	return value.Case(symbolic.String, symbolic.Identity, func(other symbolic.Value) symbolic.Value {
		return symbolic.Text(expr.Call("toJSON", other.Dyn()), symbolic.Free)
	})
}

// Digest starts what random() is translated to.
const Digest = "sha256(object.metadata.uid)"

var randomSuffix = regexp.MustCompile(`^\[(a-z0-9|0-9a-z|a-f0-9|0-9a-f)\]\{([1-9]|[1-5][0-9])\}$`)

// suffix stands for random() in a name. The controller must arrive at the same name each time.
func suffix(c *call) symbolic.Value {
	found := randomSuffix.FindStringSubmatch(c.constant(0, "pattern"))
	if found == nil {
		c.refuse("can be translated only for a pattern such as [a-z0-9]{8}")
	}
	length, _ := strconv.ParseInt(found[2], 10, 64)
	return symbolic.Text(expr.Template(Digest+".substring(0, _0)", expr.Int(length)), symbolic.Plain)
}
