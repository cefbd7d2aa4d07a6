package enforce

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/frontend/exception"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// grants remembers what each approved BylawException comes to, which takes a compilation to find out.
type grants map[grantKey]*v1alpha1.Exception

type grantKey struct {
	request         types.UID
	version, target string
	catalog         *schema.Catalog
}

func hasApproval(object client.Object) bool {
	return object.(*unstructured.Unstructured).Object["approval"] != nil
}

// approvalMatters keeps tenants' pending requests from bringing on a compilation.
var approvalMatters = func() predicate.Funcs {
	p := predicate.NewPredicateFuncs(hasApproval)
	p.UpdateFunc = func(e event.UpdateEvent) bool { return hasApproval(e.ObjectOld) || hasApproval(e.ObjectNew) }
	return p
}()

// add gives each candidate the approved exceptions that name it, and seals it again.
func (g *grants) add(ctx context.Context, reader client.Reader, candidates []*candidate, options compile.Options) error {
	stored, err := listKind(ctx, reader, exception.Kind, client.UnsafeDisableDeepCopy)
	if err != nil {
		return err
	}
	slices.SortFunc(stored, func(a, b unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	byBylaw := map[string][]*v1alpha1.BylawException{}
	for i := range stored {
		request := &v1alpha1.BylawException{}
		if hasApproval(&stored[i]) && runtime.DefaultUnstructuredConverter.FromUnstructured(stored[i].Object, request) == nil && exception.Approved(request) == nil {
			byBylaw[request.Spec.Bylaw] = append(byBylaw[request.Spec.Bylaw], request)
		}
	}
	known := grants{}
	for _, c := range candidates {
		requests, own := byBylaw[c.id().Key], c.bylaw()
		for _, request := range requests {
			key := grantKey{request.UID, request.ResourceVersion, c.hash, options.Catalog}
			granted, found := (*g)[key]
			if !found {
				// One that cannot be converted has no effect. `bylaw exception list` says why.
				if converted, err := exception.Convert(request, own, options); err == nil {
					granted = &converted
				}
			}
			if known[key] = granted; granted != nil {
				c.Spec.Exceptions = append(slices.Clip(c.Spec.Exceptions), *granted)
			}
		}
		if len(requests) > 0 {
			c.seal()
		}
	}
	*g = known
	return nil
}
