package migrate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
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

// readAudit reads the result of Gatekeeper's last audit from a constraint's status.
func (p *policy) readAudit() {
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
	p.latest, p.total, p.partial = status.AuditTimestamp.Time, status.TotalViolations, int64(len(status.Violations)) < status.TotalViolations
	for _, violation := range status.Violations {
		p.add(violation.Ref, result{message: violation.Message, fails: true, at: p.latest})
	}
}

// sources maps the source of a result to the kinds of policy that it can be about.
var sources = map[string][]string{
	"kyverno":                 {"ClusterPolicy", "Policy"},
	"KyvernoValidatingPolicy": {"ValidatingPolicy", "NamespacedValidatingPolicy"},
}

// readEvidence gives every policy what its engine has published on it.
func (in *installation) readEvidence(ctx context.Context, cluster *live.Cluster) error {
	byTitle := map[string]*evidence{}
	for _, p := range in.policies {
		if p.results = map[replica.Ref][]result{}; p.isConstraint() {
			p.readAudit()
		} else if p.isKyverno() {
			byTitle[p.title()] = &p.evidence
		}
	}
	for _, kind := range in.kinds(func(k schema.Kind) bool {
		return len(byTitle) > 0 && (k.Group == "wgpolicyk8s.io" || k.Group == "openreports.io")
	}) {
		if err := each(ctx, cluster, kind, "", "", func(object *unstructured.Unstructured) { addReport(object, byTitle) }); err != nil {
			return err
		}
	}
	return nil
}

// addReport reads a PolicyReport of wgpolicyk8s.io too, which has the same fields.
func addReport(object *unstructured.Unstructured, byTitle map[string]*evidence) {
	var stored openreports.Report
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &stored) != nil {
		return // Another tool's.
	}
	for _, r := range stored.Results {
		at, subjects := lastWrite(object), r.Subjects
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
					e.add(ref, result{rule: rule, message: r.Description, fails: slices.Contains([]openreports.Result{"fail", "warn", "error"}, r.Result), uid: subject.UID, at: at})
				}
			}
		}
	}
}
