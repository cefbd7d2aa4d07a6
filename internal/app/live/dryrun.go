package live

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// DryRun asks an API server what it would do with manifests. It is safe for concurrent use.
type DryRun struct {
	client dynamic.Interface
	mapper meta.RESTMapper
	// Namespace is that of the objects that name none.
	Namespace string
	Delete    bool
	// Local, unless nil, judges each request by further policies. Old is the live object, if there is one.
	Local func(object *manifest.Object, old *unstructured.Unstructured) check.Object
}

// DryRun returns a dry run that sends its requests as the cluster's user.
func (c *Cluster) DryRun() *DryRun {
	return &DryRun{client: c.client, mapper: c.mapper()}
}

// Answer is the verdict on a manifest, and the server's warnings that come from no policy.
type Answer struct {
	check.Object
	Notes diag.List
}

// Judge sends the request that applying or deleting a manifest would.
func (d *DryRun) Judge(ctx context.Context, o *manifest.Object) Answer {
	var warnings []string
	object := o.DeepCopy()
	old, err := d.send(context.WithValue(ctx, warningsKey{}, &warnings), object)

	answer := Answer{Object: check.Object{
		APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: object.GetNamespace(),
		Name: cmp.Or(o.GetName(), o.GetGenerateName()), File: o.File, Line: o.Line,
	}}
	findings := refusalFindings(err, o.Object)
	for _, warning := range slices.Compact(warnings) {
		if found := policyWarning().FindStringSubmatch(warning); found != nil {
			findings = append(findings, policyFindings(found[1], found[2], v1alpha1.Warn, o.Object)...)
		} else {
			answer.Notes = append(answer.Notes, diag.Diagnostic{ID: "server-warning", Severity: diag.Warning, Position: o.Position(), Message: warning})
		}
	}
	if d.Local != nil {
		local := d.Local(o, old)
		answer.Assumptions, findings = local.Assumptions, merge(findings, local.Findings)
	}
	answer.Verdict, answer.Findings = eval.Decide(findings), check.Locate(findings, o.Locate)
	return answer
}

// merge adds what the server has not said already, as it will have of a policy that is also
// installed. On schemas the server has the last word.
func merge(fromServer []eval.Finding, local []check.Finding) []eval.Finding {
	all := fromServer
	for _, f := range local {
		if f.Policy != check.SchemaPolicy && !slices.ContainsFunc(fromServer, func(said eval.Finding) bool {
			return said.Policy == f.Policy && said.Rule == f.Rule && said.Path == f.Path && said.Action == f.Action
		}) {
			all = append(all, f.Finding)
		}
	}
	return all
}

// send puts the object in its namespace, and returns the live object and the server's refusal, if there are any.
func (d *DryRun) send(ctx context.Context, object *unstructured.Unstructured) (old *unstructured.Unstructured, err error) {
	kind := object.GroupVersionKind()
	mapping, err := d.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	namespace := ""
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespace = cmp.Or(object.GetNamespace(), d.Namespace, metav1.NamespaceDefault)
	}
	object.SetNamespace(namespace)
	resource, dryRun := d.client.Resource(mapping.Resource).Namespace(namespace), []string{metav1.DryRunAll}
	if d.Delete {
		return nil, resource.Delete(ctx, object.GetName(), metav1.DeleteOptions{DryRun: dryRun})
	}

	// A manifest that was saved from a cluster holds these, and the server would refuse it for them.
	object.SetResourceVersion("")
	object.SetUID("")
	object.SetManagedFields(nil)
	if object.GetName() != "" {
		if old, err = resource.Get(ctx, object.GetName(), metav1.GetOptions{}); err == nil {
			_, err = resource.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{DryRun: dryRun, Force: true, FieldManager: "kubectl"})
			return old, err
		} else if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	_, err = resource.Create(ctx, object, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
	return nil, err
}

type warningsKey struct{}

// warningCollector hands the server's warnings to the request that caused them, if it asked for them.
type warningCollector struct{}

func (warningCollector) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if warnings, ok := ctx.Value(warningsKey{}).(*[]string); ok {
		*warnings = append(*warnings, text)
	}
}
