package builtin

import (
	"encoding/base64"
	"encoding/json"
	"net"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/util"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
)

func encodings() map[string]function {
	return map[string]function{
		"json.unmarshal": {takes: []kind{text}, fold: func(c Call) values { return unmarshal([]byte(c.text(0)), nil) }},
		"yaml.unmarshal": {takes: []kind{text}, fold: func(c Call) values { return unmarshal(yaml.YAMLToJSON([]byte(c.text(0)))) }},
		"json.is_valid":  {takes: []kind{anything}, fold: func(c Call) values { return constant(json.Valid([]byte(c.text(0)))) }},
		"json.marshal": {takes: []kind{anything}, fold: marshal, emit: func(c Call) values {
			return computed(expr.Template(`_0.findAll(r'"([^"\\]|\\.)*"|[^ "]+').join()`, term.Source(asJSON(c.Args[0]))), text)
		}},
		"base64.encode": {takes: []kind{text}, fold: func(c Call) values { return constant(base64.StdEncoding.EncodeToString([]byte(c.text(0)))) }},
		"base64.decode": {takes: []kind{text}, emit: func(c Call) values {
			return symbolic.FlatMap(term.Share(term.Of(c.cel(`_0.replace("\n", "").replace("\r", "")`), text), "encoded"), func(encoded value) values {
				return computed(dialect.FromBase64(encoded.Expr()), text).If(simplify.Matches(encoded.Expr(), dialect.Base64Syntax))
			})
		}, fold: func(c Call) values {
			decoded, err := base64.StdEncoding.DecodeString(c.text(0))
			return constant(string(decoded)).If(expr.Bool(err == nil))
		}},
		"sprintf": {takes: []kind{text, array}, whole: true, emit: func(c Call) values {
			return symbolic.Spread(c.Args[0], text, func(format value) values {
				return sprintf(Call{Name: c.Name, At: c.At, Args: []value{format, c.Args[1]}})
			})
		}},
		"internal.template_string": {takes: []kind{array}, whole: true, emit: templateString},
	}
}

func asJSON(v value) value {
	return v.Case(set, func(v value) value { return term.NewArray(term.Sequence(v)) }, symbolic.Identity)
}

func unmarshal(data []byte, err error) values {
	var decoded any
	if err == nil {
		err = util.UnmarshalJSON(data, &decoded)
	}
	if err != nil {
		return nil
	}
	return term.Each(term.FromAST(ast.MustInterfaceToValue(decoded)))
}

func marshal(c Call) values {
	known, _ := term.Constant(c.Args[0])
	plain, err := ast.JSON(known)
	if err != nil {
		return nil
	}
	data, err := json.Marshal(plain)
	return constant(string(data)).If(expr.Bool(err == nil))
}

// semanticVersion matches what OPA takes for a version.
const semanticVersion = `^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`

func formats() map[string]function {
	isVersion := func(v value) expr.Expr {
		return v.When(text, func(v value) expr.Expr { return simplify.Matches(v.Expr(), semanticVersion) })
	}
	return map[string]function{
		"net.cidr_contains": {takes: []kind{text, text}, emit: func(c Call) values {
			if _, _, err := net.ParseCIDR(c.text(0)); term.IsConstant(c.Args[0]) && err != nil {
				return nil
			}
			contained := c.cel("isIP(_1) ? cidr(_0).containsIP(string(_1)) : cidr(_0).containsCIDR(string(_1))")
			return c.needs(expr.IPAndCIDR, truth(contained).If(c.cel("isCIDR(_0) && (isIP(_1) || isCIDR(_1))")))
		}},
		"net.cidr_intersects": {takes: []kind{text, text}, emit: func(c Call) values {
			overlap := c.cel("cidr(_0).containsCIDR(string(_1)) || cidr(_1).containsCIDR(string(_0))")
			return c.needs(expr.IPAndCIDR, truth(overlap).If(c.cel("isCIDR(_0) && isCIDR(_1)")))
		}},
		"net.cidr_is_valid": {takes: []kind{anything}, emit: func(c Call) values {
			return c.needs(expr.IPAndCIDR, truth(c.Args[0].When(text, func(v value) expr.Expr { return expr.Call("isCIDR", v.Expr()) })))
		}},
		"semver.is_valid": {takes: []kind{anything}, emit: func(c Call) values { return truth(isVersion(c.Args[0])) }},
		"semver.compare": {takes: []kind{text, text}, emit: func(c Call) values {
			order := computed(c.cel("semver(_0, true).compareTo(semver(_1, true))"), symbolic.Int)
			return c.needs(expr.Semver, order.If(expr.And(isVersion(c.Args[0]), isVersion(c.Args[1]))))
		}},
	}
}
