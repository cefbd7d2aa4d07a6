package frontend

import (
	"cmp"
	"errors"
	"slices"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/exception"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

func isRequest(o *manifest.Object) bool {
	return o.GroupVersionKind() == v1alpha1.GroupVersion.WithKind(exception.Kind)
}

// grantRequests adds the approved BylawExceptions to their bylaws, and says why each other one has no effect.
func (s *Set) grantRequests(requests []*manifest.Object) {
	for _, o := range requests {
		var request v1alpha1.BylawException
		if !s.decode(o, &request) || !s.isNamed(o) {
			continue
		}
		request.Namespace = cmp.Or(request.Namespace, s.Options.Namespace)
		if err := s.grant(&request); err != nil {
			s.Report(convert.At(o).Diagnostic(diag.Warning, "inactive-policy", "the exception has no effect: "+err.Error(), ""))
		}
	}
}

func (s *Set) grant(request *v1alpha1.BylawException) error {
	i := slices.IndexFunc(s.Bylaws, func(b compile.Bylaw) bool { return b.Key() == request.Spec.Bylaw })
	if i < 0 {
		return errors.New("the bylaw " + request.Spec.Bylaw + " is not among the policies")
	}
	if err := exception.Approved(request); err != nil {
		return err
	}
	granted, err := exception.Convert(request, s.Bylaws[i], compile.Options{Catalog: s.Catalog, Version: s.Options.Version})
	if err == nil {
		s.Bylaws[i].Spec.Exceptions = append(slices.Clip(s.Bylaws[i].Spec.Exceptions), granted)
	}
	return err
}
