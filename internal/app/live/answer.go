package live

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// serverPolicy is the policy of the findings that come from neither a schema nor an admission policy.
const serverPolicy = "server"

// The API server says what it found only in words.
var (
	policyRefusal  = pattern(`(?s)ValidatingAdmissionPolicy '([^']+)'(?: with binding '[^']+')? denied request: (.*)`)
	policyWarning  = pattern(`(?s)^Validation failed for ValidatingAdmissionPolicy '([^']+)' with binding '[^']+': (.*)`)
	webhookRefusal = pattern(`admission webhook "[^"]+" denied the request`)
	lacksRight     = pattern(`User ".*" cannot \w+ resource|attempting to grant RBAC permissions`)
	unknownField   = pattern(`unknown field "([^"]+)"|\.(\S+): field not declared in schema`)
	// violationStart matches the start of each violation in the message of a compiled bylaw.
	violationStart = pattern(`(?:^|; )(?:([a-z0-9-]+)/)?([^\s/;]+)/([^\s/;]+): `)
)

// pattern compiles on first use, which most commands never make.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// LacksRight tells a refusal by the authorizer from one by admission, which can have the same code.
func LacksRight(err error) bool {
	return apierrors.IsForbidden(err) && lacksRight().MatchString(err.Error())
}

// refusalFindings says why a request failed. Only a refusal of the object itself denies it:
// where the user lacks a right, or the namespace does not exist yet, the verdict is unknown.
func refusalFindings(err error, object map[string]any) []eval.Finding {
	if err == nil {
		return nil
	}
	text := err.Error()
	finding := func(policy, rule string, result eval.Outcome, path, message string) eval.Finding {
		return eval.Finding{Policy: policy, Rule: rule, Action: v1alpha1.Enforce, Result: result, Path: path, Message: message}
	}
	var findings []eval.Finding
	var status *apierrors.StatusError
	switch found := policyRefusal().FindStringSubmatch(text); {
	case found != nil:
		return policyFindings(found[1], found[2], v1alpha1.Enforce, object)
	case webhookRefusal().MatchString(text), apierrors.IsForbidden(err) && !LacksRight(err):
		return []eval.Finding{finding(serverPolicy, "admission", eval.Fail, "", text)}
	case unknownField().MatchString(text):
		for _, field := range unknownField().FindAllStringSubmatch(text, -1) {
			findings = append(findings, finding(check.SchemaPolicy, "unknown-field", eval.Fail, field[1]+field[2], "unknown field"))
		}
		return findings
	case apierrors.IsInvalid(err) && errors.As(err, &status) && status.ErrStatus.Details != nil && len(status.ErrStatus.Details.Causes) > 0:
		for _, cause := range status.ErrStatus.Details.Causes {
			findings = append(findings, finding(check.SchemaPolicy, "invalid-value", eval.Fail, cause.Field, cause.Message))
		}
		return findings
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), strings.Contains(text, "failed to create typed patch object"):
		return []eval.Finding{finding(check.SchemaPolicy, "invalid-value", eval.Fail, "", text)}
	}
	return []eval.Finding{finding(serverPolicy, "no-answer", eval.Undecided, "", text)}
}

// policyFindings takes apart "policy/rule: path: message; policy/rule: …". Any other message is one finding.
func policyFindings(policy, text string, action v1alpha1.Action, object map[string]any) []eval.Finding {
	starts := violationStart().FindAllStringSubmatchIndex(text, -1)
	if len(starts) == 0 || starts[0][0] != 0 {
		return []eval.Finding{{Policy: policy, Action: action, Result: eval.Fail, Message: text}}
	}
	var findings []eval.Finding
	for _, start := range slices.Backward(starts) {
		names := violationStart().FindStringSubmatch(text[start[0]:])
		f := eval.Finding{Owner: names[1], Policy: names[2], Rule: names[3], Action: action, Result: eval.Fail, Message: text[start[1]:]}
		if path, message, ok := strings.Cut(f.Message, ": "); ok && isPathIn(object, path) {
			f.Path, f.Message = path, message
		}
		findings, text = append(findings, f), text[:start[0]]
	}
	slices.Reverse(findings)
	return findings
}

// isPathIn tells a path from a message that merely starts with a word and a colon.
func isPathIn(object map[string]any, text string) bool {
	path, err := fieldpath.Parse(text)
	if err != nil || len(path) == 0 {
		return false
	}
	_, present := object[path[0].Key]
	return present || len(path) > 1
}
