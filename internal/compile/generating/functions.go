package generating

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	celenvironment "k8s.io/apiserver/pkg/cel/environment"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// environment is the newest API server's CEL, with its limit on cost. The controller runs it, so it
// can also have the functions that a manifest often needs and the API server lacks.
var environment = sync.OnceValue(func() *cel.Env {
	options := []cel.EnvOption{
		function("toBase64", cel.StringType, cel.StringType, func(text any) (any, error) {
			return base64.StdEncoding.EncodeToString([]byte(text.(string))), nil
		}),
		function("fromBase64", cel.StringType, cel.StringType, func(text any) (any, error) {
			data, err := base64.StdEncoding.DecodeString(text.(string))
			return string(data), err
		}),
		function("toJSON", cel.DynType, cel.StringType, func(value any) (any, error) {
			text, err := json.Marshal(value)
			return string(text), err
		}),
		function("fromYAML", cel.StringType, cel.DynType, func(text any) (value any, err error) {
			err = utilyaml.Unmarshal([]byte(text.(string)), &value)
			return value, err
		}),
		function("sha256", cel.StringType, cel.StringType, func(text any) (any, error) {
			return fmt.Sprintf("%x", sha256.Sum256([]byte(text.(string)))), nil
		}),
		function("fail", cel.StringType, cel.DynType, func(text any) (any, error) { return nil, fmt.Errorf("%s", text) }),
	}
	for _, name := range []string{policy.NameObject, policy.NameNamespace, policy.NameRequest, policy.NameParams, policy.NameVariables, policy.NameLookups, nameItem} {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	env, err := celenvironment.MustBaseEnvSet(version.MajorMinor(1, uint(expr.NewestVersion))).NewExpressionsEnv().Extend(options...)
	utilruntime.Must(err)
	return env
})

func function(name string, takes, gives *cel.Type, call func(any) (any, error)) cel.EnvOption {
	return cel.Function(name, cel.Overload("bylaw_"+name, []*cel.Type{takes}, gives, cel.UnaryBinding(func(argument ref.Val) ref.Val {
		value, err := expr.JSON(argument)
		if err == nil {
			value, err = call(value)
		}
		if err != nil {
			return types.WrapErr(err)
		}
		return types.DefaultTypeAdapter.NativeToValue(value)
	})))
}
