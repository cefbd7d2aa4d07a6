package audit

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
)

// The bounds on what is stored. A summary counts what the results leave out.
const (
	// maxReports is the number of objects in a namespace that get a report of their own.
	maxReports = 500
	maxResults = 50
	// maxText bounds a message and a path, in bytes.
	maxText = 512
)

const (
	reportPrefix = "bylaw-"
	// overflowName names the report that counts the violations of the objects past maxReports.
	overflowName = reportPrefix + "overflow"
)

// reportsFor returns the reports that a namespace should hold. For cluster-scoped objects the
// namespace is nil, and they are ClusterReports, which have the same fields.
func reportsFor(namespace *corev1.Namespace, trees []ownership.Tree) []*openreports.Report {
	var reports []*openreports.Report
	var overflow []ownership.Tree
	for _, tree := range trees {
		switch {
		case !slices.ContainsFunc(tree.Violations, isDecided):
		case len(reports) < maxReports:
			reports = append(reports, objectReport(tree))
		default:
			overflow = append(overflow, tree)
		}
	}
	if len(overflow) > 0 {
		reports = append(reports, overflowReport(namespace, overflow))
	}
	return reports
}

func isDecided(v ownership.Violation) bool { return v.Value().Result != eval.Undecided }

func objectReport(tree ownership.Tree) *openreports.Report {
	top := tree.Top
	report := newReport(top.Namespace, reportPrefix+string(top.UID), referenceTo(top))
	for _, v := range tree.Violations {
		count(&report.Summary, v.Value())
	}
	violations := slices.DeleteFunc(slices.Clone(tree.Violations), func(v ownership.Violation) bool { return !isDecided(v) })
	slices.SortStableFunc(violations, func(a, b ownership.Violation) int { return compareRules(a.Value(), b.Value()) })
	for _, v := range violations[:min(len(violations), maxResults)] {
		result := resultOf(v.Value())
		if v.In != top {
			result.Properties["object"] = v.In.String()
		}
		report.Results = append(report.Results, result)
	}
	return report
}

// overflowReport has a result for each rule, with the number of its violations.
func overflowReport(namespace *corev1.Namespace, trees []ownership.Tree) *openreports.Report {
	report := newReport("", overflowName, nil)
	if namespace != nil {
		report = newReport(namespace.Name, overflowName, &corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID})
	}
	counts := map[eval.Finding]int{}
	for _, tree := range trees {
		for _, v := range tree.Violations {
			f := v.Value()
			count(&report.Summary, f)
			if isDecided(v) {
				counts[eval.Finding{Owner: f.Owner, Policy: f.Policy, Rule: f.Rule, Action: f.Action, Result: f.Result}]++
			}
		}
	}
	rules := slices.SortedFunc(maps.Keys(counts), compareRules)
	for _, rule := range rules[:min(len(rules), maxResults)] {
		result := resultOf(rule)
		result.Description = fmt.Sprintf("%d more, in objects past the %d that have a report; `bylaw check --cluster` lists them", counts[rule], maxReports)
		result.Properties["count"] = strconv.Itoa(counts[rule])
		report.Results = append(report.Results, result)
	}
	return report
}

func newReport(namespace, name string, scope *corev1.ObjectReference) *openreports.Report {
	report := &openreports.Report{
		TypeMeta:      metav1.TypeMeta{APIVersion: reportKind.GroupVersion().String(), Kind: reportKindFor(namespace).Kind},
		ObjectMeta:    metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}},
		Source:        v1alpha1.ManagedBy,
		Scope:         scope,
		Configuration: &openreports.ReportConfiguration{Limits: openreports.Limits{MaxResults: maxResults, StatusFilter: []openreports.StatusFilter{"fail", "error"}}},
	}
	if scope != nil {
		report.OwnerReferences = []metav1.OwnerReference{{APIVersion: scope.APIVersion, Kind: scope.Kind, Name: scope.Name, UID: scope.UID}}
	}
	return report
}

func referenceTo(object *ownership.Object) *corev1.ObjectReference {
	apiVersion, kind := object.ToAPIVersionAndKind()
	return &corev1.ObjectReference{APIVersion: apiVersion, Kind: kind, Namespace: object.Namespace, Name: object.Name, UID: object.UID}
}

// compareRules puts the cluster's policies first, so that no tenant's can crowd them out of a report.
func compareRules(a, b eval.Finding) int {
	return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Rule, b.Rule),
		cmp.Compare(a.Action, b.Action), cmp.Compare(a.Result, b.Result))
}

func count(summary *openreports.ReportSummary, f eval.Finding) {
	switch f.Result {
	case eval.Fail:
		summary.Fail++
	case eval.Error:
		summary.Error++
	case eval.Undecided:
		summary.Skip++
	}
}

func resultOf(f eval.Finding) openreports.ReportResult {
	result := openreports.ReportResult{
		Source: v1alpha1.ManagedBy, Policy: policyOf(f), Rule: f.Rule, Result: openreports.Result(f.Result), Scored: true,
		Description: f.Message, Properties: map[string]string{"action": string(f.Action)},
	}
	if f.Path != "" {
		result.Description, result.Properties["path"] = f.Path+": "+f.Message, f.Path
	}
	return result
}

// policyOf returns NAME for a ClusterBylaw and NAMESPACE/NAME for a Bylaw.
func policyOf(f eval.Finding) string { return path.Join(f.Owner, f.Policy) }

// stamp gives each result the time when it was first found, and returns those that are new.
func stamp(report, old *openreports.Report, now metav1.Timestamp) (added []openreports.ReportResult) {
	for i := range report.Results {
		result := &report.Results[i]
		known := slices.IndexFunc(old.Results, func(r openreports.ReportResult) bool {
			// What only Pods have is still the same violation when another Pod stands for it.
			return r.Policy == result.Policy && r.Rule == result.Rule && r.Result == result.Result &&
				r.Properties["path"] == result.Properties["path"] &&
				(r.Description == result.Description || r.Properties["object"] != result.Properties["object"] || report.Name == overflowName)
		})
		if known >= 0 {
			result.Timestamp = old.Results[known].Timestamp
			continue
		}
		result.Timestamp, added = now, append(added, *result)
	}
	return added
}

// describe notes the guidance of each rule.
func (r *rules) describe(inForce []enforce.InForce) {
	r.guidance = map[string]v1alpha1.Guidance{}
	for _, part := range inForce {
		for _, b := range part.Bylaws {
			for _, rule := range b.Spec.Rules {
				r.guidance[path.Join(b.Namespace, b.ReportedName(), rule.Name)] = rule.Or(b.Spec.Guidance)
			}
		}
	}
}

// guide gives each result the severity, category and help URL of its rule, and returns the reports.
func (r *rules) guide(reports []*openreports.Report) []*openreports.Report {
	for _, report := range reports {
		for i := range report.Results {
			result := &report.Results[i]
			g := r.guidance[path.Join(result.Policy, result.Rule)]
			if result.Severity, result.Category = openreports.ResultSeverity(g.Severity), g.Category; g.HelpURL != "" {
				result.Properties["helpURL"] = g.HelpURL
			}
		}
	}
	return reports
}
