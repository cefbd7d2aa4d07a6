package live

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/frontend/exception"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Exceptions reads and approves BylawExceptions with the user's own rights.
type Exceptions struct {
	Client client.Client
	// catalog is read on first use. It stays nil for a user who may not list CRDs.
	catalog *schema.Catalog
}

// Standing is a BylawException, and how it stands.
type Standing struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	v1alpha1.BylawExceptionSpec
	// State is Pending, Approved, Expired or Invalid, and Message says why.
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
	// Digest stands for the text, which ApprovedBy may have agreed to.
	Digest     string `json:"digest"`
	ApprovedBy string `json:"approvedBy,omitempty"`
}

// List returns the exceptions of a namespace, or of all if that is empty.
func (e *Exceptions) List(ctx context.Context, namespace string, now time.Time) ([]Standing, error) {
	var list v1alpha1.BylawExceptionList
	if err := e.Client.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	all := make([]Standing, len(list.Items))
	for i := range list.Items {
		request := &list.Items[i]
		s := Standing{Namespace: request.Namespace, Name: request.Name, BylawExceptionSpec: request.Spec, State: "Approved", Digest: exception.Digest(request)}
		fault, err := e.Fault(ctx, request)
		switch unapproved := exception.Approved(request); {
		case err != nil:
			return nil, err
		case request.Spec.Expires != nil && !now.Before(request.Spec.Expires.Time):
			s.State = "Expired"
		case fault != nil:
			s.State, s.Message = "Invalid", fault.Error()
		case unapproved != nil:
			s.State, s.Message = "Pending", unapproved.Error()
		default:
			s.ApprovedBy = request.Approval.By
		}
		all[i] = s
	}
	return all, nil
}

// Fault returns why a request would have no effect even if it were approved, as far as the user can see.
func (e *Exceptions) Fault(ctx context.Context, request *v1alpha1.BylawException) (fault, err error) {
	bylaw, err := e.bylaw(ctx, request.Spec.Bylaw)
	if err == nil && e.catalog == nil {
		var crds apiextensionsv1.CustomResourceDefinitionList
		if err = e.Client.List(ctx, &crds); err == nil {
			definitions := make([]*apiextensionsv1.CustomResourceDefinition, len(crds.Items))
			for i := range crds.Items {
				definitions[i] = &crds.Items[i]
			}
			e.catalog = schema.BuiltIn().WithCRDs(definitions...)
		}
	}
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("there is no bylaw %s", request.Spec.Bylaw), nil
	case apierrors.IsForbidden(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	_, fault = exception.Convert(request, bylaw, compile.Options{Catalog: e.catalog})
	return fault, nil
}

func (e *Exceptions) bylaw(ctx context.Context, key string) (compile.Bylaw, error) {
	if namespace, name, namespaced := strings.Cut(key, "/"); namespaced {
		var stored v1alpha1.Bylaw
		err := e.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &stored)
		return compile.Bylaw{Namespace: namespace, Name: name, Spec: stored.Spec}, err
	}
	var stored v1alpha1.ClusterBylaw
	err := e.Client.Get(ctx, client.ObjectKey{Name: key}, &stored)
	return compile.Bylaw{Name: key, Spec: stored.Spec}, err
}

// Approve agrees to a request as it is stored now, and returns it. A digest, unless empty, must be that text's.
func (e *Exceptions) Approve(ctx context.Context, key client.ObjectKey, digest string) (*v1alpha1.BylawException, error) {
	request, who := &v1alpha1.BylawException{}, &authenticationv1.SelfSubjectReview{}
	if err := errors.Join(e.Client.Get(ctx, key, request), e.Client.Create(ctx, who)); err != nil {
		return nil, err
	}
	if digest != "" && digest != exception.Digest(request) {
		return nil, errors.New("the request has been edited since it had that digest; read it again")
	}
	if fault, err := e.Fault(ctx, request); err != nil || fault != nil {
		return nil, errors.Join(fault, err)
	}
	approved := request.DeepCopy()
	approved.Approval = &v1alpha1.Approval{Digest: exception.Digest(request), By: who.Status.UserInfo.Username}
	return approved, e.Client.Patch(ctx, approved, client.MergeFromWithOptions(request, client.MergeFromWithOptimisticLock{}))
}
