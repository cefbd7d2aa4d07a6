package migrate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// result is what the old engine said of one object under one rule.
type result struct {
	rule, message string
	fails         bool
	// uid is empty if the engine does not say.
	uid types.UID
	at  time.Time
}

// evidence is all that the old engine has published on one policy.
type evidence struct {
	results map[replica.Ref][]result
	// latest is when it last looked. It is zero if it never has.
	latest time.Time
	// partial is true if it lists only some of the violations, and total counts them all.
	partial bool
	total   int64
}

func (e *evidence) add(object replica.Ref, r result) {
	if e.results[object] = append(e.results[object], r); r.at.After(e.latest) {
		e.latest = r.at
	}
}

// constraintEvidence reads the result of Gatekeeper's last audit from a constraint's status.
func constraintEvidence(p *policy) *evidence {
	var constraint struct {
		Status struct {
			AuditTimestamp  metav1.Time `json:"auditTimestamp"`
			TotalViolations int64       `json:"totalViolations"`
			Violations      []struct {
				replica.Ref `json:",inline"`
				Message     string `json:"message"`
			} `json:"violations"`
		} `json:"status"`
	}
	// A status that cannot be read is no audit.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(p.Object.Object, &constraint)
	status := constraint.Status
	e := &evidence{results: map[replica.Ref][]result{}, latest: status.AuditTimestamp.Time, total: status.TotalViolations, partial: int64(len(status.Violations)) < status.TotalViolations}
	for _, violation := range status.Violations {
		e.add(violation.Ref, result{message: violation.Message, fails: true, at: e.latest})
	}
	return e
}

// policyReport holds the fields that wgpolicyk8s.io's PolicyReport and openreports.io's Report share.
type policyReport struct {
	Scope   *corev1.ObjectReference `json:"scope"`
	Results []struct {
		Source    string                   `json:"source"`
		Policy    string                   `json:"policy"`
		Rule      string                   `json:"rule"`
		Result    string                   `json:"result"`
		Message   string                   `json:"message"`
		Timestamp metav1.Timestamp         `json:"timestamp"`
		Resources []corev1.ObjectReference `json:"resources"`
	} `json:"results"`
}

// sources maps the source of a result to the kinds of policy that it can be about.
var sources = map[string][]string{
	"kyverno":                 {"ClusterPolicy", "Policy"},
	"KyvernoValidatingPolicy": {"ValidatingPolicy", "NamespacedValidatingPolicy"},
}

// readEvidence returns what the old engines have published, for every policy.
func (in *installation) readEvidence(ctx context.Context, cluster *live.Cluster) (map[*policy]*evidence, error) {
	all, byTitle := map[*policy]*evidence{}, map[string]*evidence{}
	for _, p := range in.policies {
		if all[p] = (&evidence{results: map[replica.Ref][]result{}}); p.isConstraint() {
			all[p] = constraintEvidence(p)
		} else if p.isKyverno() {
			byTitle[p.title()] = all[p]
		}
	}
	for _, kind := range in.kinds(func(k schema.Kind) bool {
		return len(byTitle) > 0 && (k.Group == "wgpolicyk8s.io" || k.Group == "openreports.io")
	}) {
		if err := each(ctx, cluster, kind, "", "", func(object *unstructured.Unstructured) { addReport(object, byTitle) }); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func addReport(object *unstructured.Unstructured, byTitle map[string]*evidence) {
	var stored policyReport
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &stored) != nil {
		return // Another tool's.
	}
	for _, r := range stored.Results {
		at, subjects := lastWrite(object), r.Resources
		if r.Timestamp.Seconds != 0 {
			at = time.Unix(r.Timestamp.Seconds, 0)
		}
		if len(subjects) == 0 && stored.Scope != nil {
			subjects = []corev1.ObjectReference{*stored.Scope}
		}
		rule := strings.TrimPrefix(strings.TrimPrefix(r.Rule, "autogen-cronjob-"), "autogen-")
		for _, kind := range sources[cmp.Or(r.Source, "kyverno")] {
			for _, subject := range subjects {
				if e := byTitle[kind+" "+r.Policy]; e != nil {
					ref := replica.Ref{Group: subject.GroupVersionKind().Group, Kind: subject.Kind, Namespace: subject.Namespace, Name: subject.Name}
					e.add(ref, result{rule: rule, message: r.Message, fails: slices.Contains([]string{"fail", "warn", "error"}, r.Result), uid: subject.UID, at: at})
				}
			}
		}
	}
}
