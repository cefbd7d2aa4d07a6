// Package exception turns tenants' approved BylawExceptions into exceptions of the bylaws that they name.
package exception

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

// Kind is the kind of a request.
const Kind = "BylawException"

// Digest stands for all that an approval agrees to.
func Digest(request *v1alpha1.BylawException) string {
	spec, _ := json.Marshal(request.Spec) // It was read from JSON.
	return digest.Of(fmt.Appendf(nil, "%s/%s %s", request.Namespace, request.Name, spec))
}

// The errors of a request that is not approved.
var (
	ErrPending = errors.New("nobody has approved it")
	ErrEdited  = errors.New("it was edited after it was approved")
)

// Approved returns nil if the request, as it is written now, is approved.
func Approved(request *v1alpha1.BylawException) error {
	switch {
	case request.Approval == nil:
		return ErrPending
	case request.Approval.Digest != Digest(request):
		return ErrEdited
	}
	return nil
}

// Convert returns the exception that a request asks of its bylaw, whether or not it is approved. It compiles
// the exception alone, so that a tenant's text can never keep the bylaw from compiling.
func Convert(request *v1alpha1.BylawException, bylaw compile.Bylaw, options compile.Options) (v1alpha1.Exception, error) {
	spec := request.Spec
	exception := v1alpha1.Exception{
		Name: request.Namespace + "/" + request.Name, Reason: spec.Reason, Expires: spec.Expires, Match: *cmp.Or(spec.Match, &v1alpha1.Match{}),
	}
	if named := exception.Match.Namespaces; named != nil && !expr.MatchesGlob(request.Namespace, named...) {
		return exception, fmt.Errorf("it can reach only its own namespace, %s", request.Namespace)
	}
	exception.Match.Namespaces = []string{request.Namespace}
	if slices.ContainsFunc(bylaw.Spec.Exceptions, func(e v1alpha1.Exception) bool { return e.Name == exception.Name }) {
		return exception, fmt.Errorf("the bylaw has an exception named %s already", exception.Name)
	}

	probe := compile.Bylaw{Namespace: bylaw.Namespace, Name: bylaw.Name, Spec: v1alpha1.BylawSpec{
		Action: v1alpha1.Audit, Match: withoutConditions(bylaw.Spec.Match), PodControllers: bylaw.Spec.PodControllers, PodTemplates: bylaw.Spec.PodTemplates,
		Lint: bylaw.Spec.Lint, Rules: []v1alpha1.Rule{{Name: "probe", Require: "request.name == ''"}}, Exceptions: []v1alpha1.Exception{exception},
	}}
	_, faults := compile.Compile([]compile.Bylaw{probe}, compile.Options{Catalog: options.Catalog, Version: options.Version, Offline: true})
	if i := slices.IndexFunc(faults, func(d diag.Diagnostic) bool { return d.Severity == diag.Error }); i >= 0 {
		return exception, errors.New(faults[i].Message)
	}

	names := convert.RuleNames(bylaw.Spec)
	exception.Rules = slices.DeleteFunc(slices.Clone(spec.Rules), func(rule string) bool { return !slices.Contains(names, rule) })
	if len(spec.Rules) > 0 && len(exception.Rules) == 0 {
		return exception, fmt.Errorf("the bylaw has no rule %q", spec.Rules[0])
	}
	return exception, nil
}

func withoutConditions(match v1alpha1.Match) v1alpha1.Match {
	match.Conditions, match.AnyOf = nil, slices.Clone(match.AnyOf)
	for i := range match.AnyOf {
		match.AnyOf[i].Conditions = nil
	}
	return match
}
