package eval

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"

	"github.com/bylaw-dev/bylaw/internal/cel/meter"
)

// What only a cluster has is unknown in CEL's own sense, so that `true || authorizer...` is still true.
var (
	needsAuthorizer = types.NewUnknown(1, nil)
	needsParams     = types.NewUnknown(2, nil)
	needsConversion = types.NewUnknown(3, nil)
)

// phase is a step in running a policy. The API server shows each a little less than all.
type phase int

const (
	// conditions see namespaceObject as null, and request.resource as it was sent.
	conditions phase = iota
	validations
	// texts are messages and audit annotations, which have no authorizer.
	texts
)

// scope is one phase of one run. As in the API server, it has its own budget and computes variables afresh.
type scope struct {
	*view
	policy *policy
	param  param
	phase  phase
	values []ref.Val
	// spent is the cost of all that the scope has evaluated, or while metering a bound on it.
	spent uint64
}

// eval returns the value of an expression, which may be an error or unknown.
func (s *scope) eval(p *program) ref.Val {
	if p.err != nil {
		return types.NewErr("it does not compile: %v", p.err)
	}
	value := s.run(p)
	if s.metering && s.spent > meter.Limit {
		s.overLimit = true
	}
	if err, failed := value.(*types.Err); failed {
		return failure(err)
	}
	return value
}

func (s *scope) run(p *program) ref.Val {
	if s.overLimit {
		return types.NewErr(outOfBudget)
	} else if s.metering && p.metered != nil {
		return p.metered.Eval(s)
	}
	tracked, err := p.tracked()
	if err != nil {
		return types.WrapErr(err)
	}
	value, details, err := tracked.Eval(s)
	if cost := details.ActualCost(); cost != nil {
		s.spent += min(*cost, math.MaxUint32)
	}
	if err != nil {
		return types.WrapErr(err)
	}
	return value
}

// lacks says in words what an unknown value waits for.
func (s *scope) lacks(unknown *types.Unknown) string {
	if hidden, ok := s.hiddenIn(unknown); ok {
		return fmt.Sprintf("the rule reads %s, which %s", hidden.Path, hidden.Why)
	}
	switch {
	case unknown.Contains(needsConversion):
		return fmt.Sprintf("the rule reads the object as %s, and only an API server can convert it", s.kind.GroupVersion())
	case unknown.Contains(needsParams):
		return fmt.Sprintf("the rule reads %s, which was not supplied", s.param.missing)
	}
	return "the rule asks the authorizer, which only an API server has"
}

// ResolveName implements interpreter.Activation.
func (s *scope) ResolveName(name string) (any, bool) {
	switch name {
	case meter.Spent:
		return &s.spent, true
	case plugincel.ObjectVarName:
		return s.object, true
	case plugincel.VariableVarName:
		return (*variables)(s), true
	case plugincel.OldObjectVarName:
		return s.oldObject, true
	case plugincel.ParamsVarName:
		return s.param.value, true
	case plugincel.RequestVarName:
		return s.requestInSight(), true
	case plugincel.NamespaceVarName:
		if s.phase == conditions {
			return nil, true
		}
		return s.namespaceValue(), true
	case plugincel.AuthorizerVarName, plugincel.RequestResourceAuthorizerVarName:
		return needsAuthorizer, s.phase != texts
	}
	return nil, false
}

// requestInSight returns `request` as the phase sees it.
func (s *scope) requestInSight() any {
	request := s.requestValue()
	if s.phase == conditions && s.kind != s.Kind {
		request = maps.Clone(request)
		request["resource"] = request["requestResource"]
	}
	// The match conditions of a bylaw are the compiler's, which only ask whether the user is Kubernetes itself.
	if s.User != nil || !s.policy.asksForUser || s.phase == conditions && s.policy.Sources != nil {
		return request
	}
	return anonymous{types.NewStringInterfaceMap(types.DefaultTypeAdapter, request), s.input}
}

// anonymous is a request that names no user. It notes when an expression reads the one that is assumed.
type anonymous struct {
	traits.Mapper
	in *input
}

func (a anonymous) Find(key ref.Val) (ref.Val, bool) {
	if key == types.String(userInfo) {
		a.in.assume(AssumedUser, OrdinaryUser.Username)
	}
	return a.Mapper.Find(key)
}

// Parent implements interpreter.Activation.
func (*scope) Parent() interpreter.Activation { return nil }

// variables is the CEL value `variables`, whose fields are evaluated on first use.
type variables scope

var (
	variablesType = types.NewObjectType("kubernetes.variables")
	errOpaque     = errors.New("variables cannot be converted")
	inProgress    = types.NewErr("a variable depends on itself")
)

func (v *variables) Get(key ref.Val) ref.Val {
	name, _ := key.(types.String)
	i, ok := v.policy.variableIndex[string(name)]
	if !ok {
		return types.NewErr("no such key: %v", key)
	}
	if v.values == nil {
		v.values = make([]ref.Val, len(v.policy.variables))
	}
	if v.values[i] == nil {
		v.values[i] = inProgress
		v.values[i] = (*scope)(v).eval(v.policy.variables[i]())
	}
	return v.values[i]
}

func (v *variables) IsSet(key ref.Val) ref.Val {
	if value := v.Get(key); types.IsUnknownOrError(value) {
		return value
	}
	return types.True
}

func (*variables) ConvertToNative(reflect.Type) (any, error) { return nil, errOpaque }
func (*variables) ConvertToType(ref.Type) ref.Val            { return types.WrapErr(errOpaque) }
func (v *variables) Equal(other ref.Val) ref.Val             { return types.Bool(other == v) }
func (*variables) Type() ref.Type                            { return variablesType }
func (v *variables) Value() any                              { return v }
