package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

var reportKind, clusterReportKind = live.ReportKind, live.ClusterReportKind

func reportKindFor(namespace string) schema.Kind {
	if namespace == "" {
		return clusterReportKind
	}
	return reportKind
}

// storedIn returns the reports of a namespace, unless their feed lacks some that were written. Going by
// such a feed would repeat their events, and could leave more reports than the bound allows.
func (a *Auditor) storedIn(namespace string) (stored []*record, current bool) {
	reports := a.stored[reportKindFor(namespace).Kind]
	if version, wrote := a.written.Load(namespace); !reports.HasSynced() || wrote && reports.IsBehind(version.(string)) {
		return nil, false
	}
	a.written.Delete(namespace)
	return reports.In(namespace), true
}

// publish makes the stored reports of a namespace the wanted ones, and writes nothing where they
// already are. A report on an unreadable kind stays, since nobody knows that it is wrong.
func (a *Auditor) publish(ctx context.Context, wanted []*openreports.Report, stored []*record, unreadable map[runtimeschema.GroupKind]bool) error {
	byName := make(map[string]*openreports.Report, len(wanted))
	for _, report := range wanted {
		byName[report.Name] = report
	}
	// Deletions come first, which keeps the number of reports within its bound throughout.
	var errs []error
	current := map[string]*openreports.Report{}
	for _, r := range stored {
		old := &openreports.Report{}
		if r.unpack(old) != nil {
			old = &openreports.Report{} // Someone has spoilt it, and it is replaced as if it were absent.
		}
		if byName[r.Name] != nil {
			current[r.Name] = old
		} else if old.Scope == nil || !unreadable[old.Scope.GroupVersionKind().GroupKind()] {
			errs = append(errs, a.remove(ctx, r))
		}
	}
	for _, report := range wanted {
		errs = append(errs, a.write(ctx, report, cmp.Or(current[report.Name], &openreports.Report{})))
	}
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) > 0 {
		return fmt.Errorf("%d writes failed, the first with: %w", len(errs), errs[0])
	}
	return nil
}

func (a *Auditor) remove(ctx context.Context, r *record) error {
	log.FromContext(ctx).V(1).Info("deleting a report", "name", r.Name)
	return client.IgnoreNotFound(a.cluster.Resource(r.object.Kind.Kind, r.Namespace).Delete(ctx, r.Name, metav1.DeleteOptions{}))
}

func (a *Auditor) write(ctx context.Context, report, old *openreports.Report) error {
	now := time.Now()
	added := stamp(report, old, metav1.Timestamp{Seconds: now.Unix()})
	if equality.Semantic.DeepEqual(contentOf(report), contentOf(old)) {
		return nil
	}
	log.FromContext(ctx).V(1).Info("writing a report", "name", report.Name, "summary", report.Summary)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(report)
	if err != nil {
		return err
	}
	applied, err := a.cluster.Resource(reportKindFor(report.Namespace), report.Namespace).Apply(ctx, report.Name,
		&unstructured.Unstructured{Object: content}, metav1.ApplyOptions{FieldManager: v1alpha1.ControllerName, Force: true})
	if err != nil {
		return err
	}
	a.written.Store(report.Namespace, applied.GetResourceVersion())
	if len(added) == 0 || report.Name == overflowName {
		return nil
	}
	// The manager's recorder would drop most of a burst, and merge events that say different things.
	return a.client.Create(ctx, newEvent(report.Scope, added, now))
}

// contentOf leaves out what others may add to a report.
func contentOf(report *openreports.Report) openreports.Report {
	content := *report
	content.ObjectMeta = metav1.ObjectMeta{}
	for _, owner := range report.OwnerReferences {
		if report.Scope != nil && owner.UID == report.Scope.UID {
			content.OwnerReferences = append(content.OwnerReferences, owner)
		}
	}
	return content
}

// maxEventText is the API server's limit on the message of an event.
const maxEventText = 1024

func newEvent(object *corev1.ObjectReference, added []openreports.ReportResult, now time.Time) *corev1.Event {
	violations := make([]string, len(added))
	for i, result := range added {
		violations[i] = result.Policy + "/" + result.Rule + ": " + result.Description
	}
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: cmp.Or(object.Namespace, metav1.NamespaceDefault), GenerateName: reportPrefix + string(object.UID) + "-"},
		InvolvedObject: *object,
		Type:           corev1.EventTypeWarning,
		Reason:         "PolicyViolation",
		Message:        diag.Shorten(strings.Join(violations, "; "), maxEventText),
		Source:         corev1.EventSource{Component: v1alpha1.ControllerName},
		FirstTimestamp: metav1.NewTime(now),
		LastTimestamp:  metav1.NewTime(now),
		Count:          1,
	}
}
