package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

var reportVersion = runtimeschema.GroupVersion{Group: "openreports.io", Version: "v1alpha1"}

// The kinds of reports.
var (
	ReportKind        = schema.Kind{GroupVersionKind: reportVersion.WithKind("Report"), Resource: "reports", Namespaced: true}
	ClusterReportKind = schema.Kind{GroupVersionKind: reportVersion.WithKind("ClusterReport"), Resource: "clusterreports"}
)

// Filter selects violations. An empty field selects all.
type Filter struct {
	Namespace string
	// Bylaws holds names, each NAME or NAMESPACE/NAME.
	Bylaws []string
	// Owner is the object that a report is on, as KIND or KIND/NAME.
	Owner string
	// Severity is the least to list.
	Severity v1alpha1.Severity
}

// Violations returns the objects that the controller's reports name, and says what the reports leave out.
func (c *Cluster) Violations(ctx context.Context, filter Filter) (objects []check.Object, notes diag.List, err error) {
	kinds := []schema.Kind{ReportKind}
	if filter.Namespace == "" {
		kinds = append(kinds, ClusterReportKind)
	}
	unlisted := 0
	for _, kind := range kinds {
		err := c.eachReport(ctx, kind, filter.Namespace, func(report *openreports.Report) {
			if o := filter.object(report); len(o.Findings) > 0 {
				objects = append(objects, o)
			}
			unlisted += max(0, report.Summary.Fail+report.Summary.Error-len(report.Results))
		})
		if apierrors.IsNotFound(err) {
			return nil, nil, errors.New("this cluster has no reports; `bylaw install` adds them, with the feature audit")
		} else if err != nil {
			return nil, nil, err
		}
	}
	if unlisted > 0 {
		notes = append(notes, diag.Diagnostic{
			ID: "not-read", Severity: diag.Warning, Remedy: "`bylaw check --cluster` lists all",
			Message: fmt.Sprintf("the reports count %d more violations than they have room to list", unlisted),
		})
	}
	slices.SortFunc(objects, func(a, b check.Object) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return objects, notes, nil
}

func (c *Cluster) eachReport(ctx context.Context, kind schema.Kind, namespace string, visit func(*openreports.Report)) error {
	_, err := EachPage(ctx, c.Resource(kind, namespace), v1alpha1.LabelManagedBy+"="+v1alpha1.ManagedBy, func(page []unstructured.Unstructured) error {
		for _, item := range page {
			var report openreports.Report
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &report); err != nil {
				return fmt.Errorf("read the report %s: %w", item.GetName(), err)
			}
			visit(&report)
		}
		return nil
	})
	return err
}

// object returns what a report says of its object, as far as the filter selects it.
func (filter Filter) object(report *openreports.Report) check.Object {
	scope := cmp.Or(report.Scope, &corev1.ObjectReference{Kind: report.Kind, Name: report.Name})
	o := check.Object{APIVersion: scope.APIVersion, Kind: scope.Kind, Namespace: scope.Namespace, Name: scope.Name}
	if kind, name, _ := strings.Cut(filter.Owner, "/"); kind != "" && !strings.EqualFold(kind, o.Kind) || name != "" && name != o.Name {
		return o
	}
	var findings []eval.Finding
	for _, result := range report.Results {
		if filter.selects(result) {
			f := findingOf(result)
			o.Findings, findings = append(o.Findings, f), append(findings, f.Finding)
		}
	}
	o.Verdict = eval.Decide(findings)
	return o
}

func (filter Filter) selects(result openreports.ReportResult) bool {
	ranks := v1alpha1.Severities()
	grave := filter.Severity == "" || slices.Contains(ranks[:slices.Index(ranks, filter.Severity)+1], v1alpha1.Severity(result.Severity))
	return grave && (len(filter.Bylaws) == 0 || slices.ContainsFunc(filter.Bylaws, func(name string) bool {
		return result.Policy == name || strings.HasSuffix(result.Policy, "/"+name)
	}))
}

func findingOf(result openreports.ReportResult) check.Finding {
	path := result.Properties["path"]
	f := check.Finding{
		Finding: eval.Finding{
			Policy: result.Policy, Rule: result.Rule, Action: v1alpha1.Action(result.Properties["action"]), Result: eval.Outcome(result.Result),
			Path: path, Message: strings.TrimPrefix(result.Description, path+": "),
		},
		Guidance: v1alpha1.Guidance{Severity: v1alpha1.Severity(result.Severity), Category: result.Category, HelpURL: result.Properties["helpURL"]},
	}
	if owner, policy, tenant := strings.Cut(result.Policy, "/"); tenant {
		f.Owner, f.Policy = owner, policy
	}
	if owned := result.Properties["object"]; owned != "" {
		f.Message += " (in " + owned + ")"
	}
	return f
}

// reported returns what the controller's report on an object says of ClusterBylaws. It is for a user
// who may not read those, and is empty if the reports cannot be read either.
func (c *Cluster) reported(ctx context.Context, object *unstructured.Unstructured) (violations []string) {
	filter := Filter{Namespace: object.GetNamespace(), Owner: object.GetKind() + "/" + object.GetName()}
	objects, _, _ := c.Violations(ctx, filter)
	for _, o := range objects {
		for _, f := range o.Findings {
			if f.Owner == "" && o.Namespace == filter.Namespace {
				violations = append(violations, fmt.Sprintf("%s (%s)", f, f.Action))
			}
		}
	}
	return violations
}
