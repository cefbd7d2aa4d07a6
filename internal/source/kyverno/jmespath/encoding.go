package jmespath

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/sym"
)

// encodingFunctions holds those that CEL lacks, which can only be worked out beforehand.
var encodingFunctions = map[string]function{
	"base64_encode": onConstant(func(data []byte) (any, error) { return base64.StdEncoding.EncodeToString(data), nil }),
	"base64_decode": onConstant(func(data []byte) (any, error) {
		decoded, err := base64.StdEncoding.DecodeString(string(data))
		return string(decoded), err
	}),
	"sha256":     onConstant(func(data []byte) (any, error) { return fmt.Sprintf("%x", sha256.Sum256(data)), nil }),
	"sha1":       onConstant(func(data []byte) (any, error) { return fmt.Sprintf("%x", sha1.Sum(data)), nil }),
	"md5":        onConstant(func(data []byte) (any, error) { return fmt.Sprintf("%x", md5.Sum(data)), nil }),
	"parse_json": onConstant(parseJSON),
	"parse_yaml": onConstant(func(data []byte) (any, error) {
		converted, err := yaml.YAMLToJSON(data)
		if err != nil {
			return nil, err
		}
		return parseJSON(converted)
	}),
}

func parseJSON(data []byte) (value any, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}

func onConstant(compute func([]byte) (any, error)) function {
	return function{takes: takes(str), translate: func(c *call) sym.Value {
		text, constant := c.args[0].ConstantText()
		if !constant {
			c.refuse("has no counterpart in the API server's CEL, so it can be translated only for a constant")
		}
		value, err := compute([]byte(text))
		c.needs(expr.Bool(err == nil))
		return sym.Const(value)
	}}
}
