package settings

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/validation/strfmt"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// Takes reports whether a PolicyException is to be translated. If not, it records why in the result.
// Anyone who may write to a namespace can make one there, so one that reaches beyond its namespace
// counts only if it is in the namespace that is set aside for them.
func (s Settings) Takes(result *convert.Result, in convert.Input, exception *manifest.Object, staysInNamespace bool) bool {
	at, namespace := convert.At(exception), in.NamespaceOf(exception)
	const reaches = "the exception reaches beyond its namespace %s, and Kyverno heeds exceptions only in its --exceptionNamespace"
	remedy := "if that is " + namespace + ", pass --exception-namespace " + namespace
	switch {
	case in.AsWritten, in.ExceptionNamespace == wildcard, in.ExceptionNamespace == namespace:
	case s.Flags != nil && in.ExceptionNamespace == "":
		if heeded := s.Flags.ExceptionNamespace; heeded != wildcard && heeded != namespace {
			result.Skipped(at, "", "by its flags --enablePolicyException and --exceptionNamespace, Kyverno ignores the exceptions in "+namespace)
			return false
		}
	case staysInNamespace:
	case in.ForCluster || in.ExceptionNamespace != "":
		result.Refused(at, "", at.Diagnostic(diag.Unsupported, "foreign-exception", fmt.Sprintf(reaches, namespace), remedy))
		return false
	default:
		result.Report(at.Diagnostic(diag.Warning, "foreign-exception", fmt.Sprintf(reaches, namespace), remedy))
	}
	return true
}

// labelTTL has Kyverno's cleanup controller delete an object: at a time, or some time after its creation.
const labelTTL = "cleanup.kyverno.io/ttl"

// Expiry returns when Kyverno deletes an exception, or nil if it never does. The time to live of one
// that has not been created yet counts from now, and the difference says so.
func Expiry(exception *manifest.Object, now time.Time) (expires *metav1.Time, differences []string, faults diag.List) {
	ttl, labelled := exception.GetLabels()[labelTTL]
	if !labelled {
		return nil, nil, nil
	}
	at := convert.At(exception, "metadata", "labels", labelTTL)
	for _, layout := range []string{"2006-01-02T150405Z", time.DateOnly} {
		if moment, err := time.Parse(layout, ttl); err == nil {
			return &metav1.Time{Time: moment}, nil, nil
		}
	}
	duration, err := strfmt.ParseDuration(ttl)
	switch created := exception.GetCreationTimestamp(); {
	case err != nil:
		return nil, nil, diag.List{at.Diagnostic(diag.Error, "invalid-value", fmt.Sprintf("%q is no time to live", ttl), "write a duration such as 14d, or a date such as 2027-03-01")}
	case !created.IsZero():
		return &metav1.Time{Time: created.Add(duration)}, nil, nil
	case now.IsZero():
		return nil, nil, diag.List{at.Diagnostic(diag.Unsupported, "unsupported-clock",
			"the time to live counts from the exception's creation, which its file does not give", "write a date, or pass --now")}
	}
	return &metav1.Time{Time: now.Add(duration).Truncate(time.Second)}, []string{"the exception has no creationTimestamp, so its time to live counts from now"}, nil
}
