package live

import (
	"context"
	"fmt"
	"unique"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/parallel"
)

// Preview judges the objects of a cluster, each as if it were created again.
type Preview struct {
	Checker *check.Checker
	// Namespace, unless empty, leaves out the other namespaces and cluster-scoped objects.
	Namespace string
	User      *authenticationv1.UserInfo
	// Progress is told how many objects are done, of how many.
	Progress func(done, total int)
}

// Judged is a live object's judgement.
type Judged struct {
	check.Object
	// Repeat is true if its findings are history, or all those of an owner or of another Pod.
	Repeat bool
	object *ownership.Object
}

// Run returns the objects of each kind that some policy matches. A kind that cannot be listed gives a diagnostic.
func (p Preview) Run(ctx context.Context, cluster *Cluster) ([]Judged, diag.List, error) {
	kinds, total, diagnostics, err := p.survey(ctx, cluster)
	if err != nil {
		return nil, nil, err
	}
	var all []Judged
	p.Progress(0, total)
	for _, kind := range kinds {
		described := ownership.NewKind(kind, p.Checker.Set().Catalog)
		if _, err := EachPage(ctx, cluster.Resource(kind, p.Namespace), "", func(page []unstructured.Unstructured) error {
			all = append(all, parallel.Map(page, func(object unstructured.Unstructured) Judged {
				return Judged{Object: p.Checker.Judge(check.Request{Object: &object, User: p.User, Stored: true}), object: ownership.NewObject(described, &object)}
			})...)
			p.Progress(len(all), max(total, len(all)))
			return nil
		}); err != nil {
			diagnostics = append(diagnostics, unlisted(kind, err))
		}
	}
	markRepeats(all)
	return all, diagnostics, nil
}

// survey finds the matched kinds that have objects, and counts those.
func (p Preview) survey(ctx context.Context, cluster *Cluster) (kinds []schema.Kind, total int, diagnostics diag.List, err error) {
	stored, err := cluster.StoredKinds(p.Checker.Set().Catalog)
	if err != nil {
		return nil, 0, nil, err
	}
	for _, kind := range stored {
		if p.Namespace != "" && !kind.Namespaced || !p.Checker.Matches(kind) {
			continue
		}
		switch first, err := cluster.Resource(kind, p.Namespace).List(ctx, metav1.ListOptions{Limit: 1}); {
		case apierrors.IsNotFound(err): // Its CRD came from a file.
		case err != nil:
			diagnostics = append(diagnostics, unlisted(kind, err))
		case len(first.Items) > 0:
			kinds, total = append(kinds, kind), total+len(first.Items)+int(ptr.Deref(first.GetRemainingItemCount(), 0))
		}
	}
	return kinds, total, diagnostics, nil
}

func unlisted(kind schema.Kind, err error) diag.Diagnostic {
	d := diag.Diagnostic{ID: "unreadable", Severity: diag.Error, Message: fmt.Sprintf("cannot list %s: %v", kind.Resource, err)}
	if apierrors.IsForbidden(err) && kind.Namespaced {
		d.Remedy = "-n looks at one namespace only"
	}
	return d
}

func markRepeats(all []Judged) {
	byUID, findings := map[types.UID]*ownership.Object{}, map[*ownership.Object][]ownership.Finding{}
	for _, judged := range all {
		byUID[judged.object.UID] = judged.object
		for _, f := range judged.Findings {
			findings[judged.object] = append(findings[judged.object], unique.Make(f.Finding))
		}
	}
	trees := ownership.Fold(findings, func(holder *ownership.Object, reference metav1.OwnerReference) *ownership.Object {
		if byUID[reference.UID] == nil {
			// An owner of a kind that was not listed still makes its Pods one another's copies.
			byUID[reference.UID] = &ownership.Object{Kind: &ownership.Kind{}, Namespace: holder.Namespace, UID: reference.UID}
		}
		if owner := byUID[reference.UID]; owner.Namespace == holder.Namespace {
			return owner
		}
		return nil
	})
	original := map[*ownership.Object]bool{}
	for _, tree := range trees {
		for _, violation := range tree.Violations {
			original[violation.In] = true
		}
	}
	for i, judged := range all {
		all[i].Repeat = len(judged.Findings) > 0 && !original[judged.object]
	}
}
