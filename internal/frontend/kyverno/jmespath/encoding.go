package jmespath

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// encodingFunctions holds those that CEL lacks. Most can only be worked out beforehand.
var encodingFunctions = map[string]function{
	"base64_encode": onConstant(func(data []byte) (any, error) { return base64.StdEncoding.EncodeToString(data), nil }),
	"base64_decode": {takes: takes(str), translate: base64Decode},
	"sha256":        onConstant(func(data []byte) (any, error) { return fmt.Sprintf("%x", sha256.Sum256(data)), nil }),
	"sha1":          onConstant(func(data []byte) (any, error) { return fmt.Sprintf("%x", sha1.Sum(data)), nil }),
	"md5":           onConstant(func(data []byte) (any, error) { return fmt.Sprintf("%x", md5.Sum(data)), nil }),
	"parse_json":    {takes: takes(str), translate: parseJSONOrSet},
	"parse_yaml": onConstant(func(data []byte) (any, error) {
		converted, err := yaml.YAMLToJSON(data)
		if err != nil {
			return nil, err
		}
		return parseJSON(converted)
	}),
}

func base64Decode(c *call) symbolic.Value {
	if text, ok := c.args[0].ConstantText(); ok {
		decoded, err := base64.StdEncoding.DecodeString(text)
		c.needs(expr.Bool(err == nil))
		return symbolic.Const(string(decoded))
	}
	text := c.template(`_0.replace("\n", "").replace("\r", "")`)
	c.needs(simplify.Matches(text, dialect.Base64Syntax))
	return symbolic.Text(dialect.FromBase64(text), symbolic.Free)
}

// parseJSONOrSet reads a text of the request only where all that is asked of it is a set of strings.
func parseJSONOrSet(c *call) symbolic.Value {
	if _, constant := c.args[0].Constant(); constant || c.asSet == nil {
		return onConstant(parseJSON).translate(c)
	}
	c.asSet("parse_json() reads only an array of strings, and any other text is an error")
	c.needs(simplify.Matches(c.args[0].Expr(), `^\s*`+symbolic.JSONStrings+`\s*$`))
	return c.args[0].QuotedStrings()
}

func parseJSON(data []byte) (value any, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}

func onConstant(compute func([]byte) (any, error)) function {
	return function{takes: takes(str), translate: func(c *call) symbolic.Value {
		text, constant := c.args[0].ConstantText()
		if !constant {
			c.refuse("has no counterpart in the API server's CEL, so it can be translated only for a constant")
		}
		value, err := compute([]byte(text))
		c.needs(expr.Bool(err == nil))
		return symbolic.Const(value)
	}}
}
