package schema

import (
	"context"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ValidateCRD returns the reasons for which the API server would refuse a CRD, as a new one if old is nil.
// The fault of a CEL rule that is over the cost budget also names the bounds that the schema lacks.
func ValidateCRD(crd, old *apiextensionsv1.CustomResourceDefinition) []Fault {
	errs, err := crdErrors(crd, old)
	if err != nil {
		return []Fault{{Message: err.Error()}}
	}
	if len(errs) == 0 {
		return nil
	}
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(crd)
	if err != nil {
		return []Fault{{Message: err.Error()}}
	}
	for _, err := range errs {
		// The server moves what all versions have in common to fields that v1 does not have.
		for internal, written := range map[string]string{
			"spec.validation": "schema", "spec.subresources": "subresources",
			"spec.additionalPrinterColumns": "additionalPrinterColumns", "spec.selectableFields": "selectableFields",
		} {
			if rest, found := strings.CutPrefix(err.Field, internal); found {
				err.Field = "spec.versions[0]." + written + rest
			}
		}
	}
	faults := faultsOf(errs, object)
	for i := range faults {
		nameMissingBounds(&faults[i], crd)
	}
	sortFaults(faults)
	return faults
}

func crdErrors(crd, old *apiextensionsv1.CustomResourceDefinition) (field.ErrorList, error) {
	internal, err := internalCRD(crd)
	if err != nil {
		return nil, err
	}
	if old == nil {
		return validation.ValidateCustomResourceDefinition(context.Background(), internal), nil
	}
	oldInternal, err := internalCRD(old)
	if err != nil {
		return nil, err
	}
	internal.ResourceVersion, internal.Status = "1", *oldInternal.Status.DeepCopy()
	internal.Generation, internal.UID, internal.CreationTimestamp = old.Generation, old.UID, old.CreationTimestamp
	if stored, err := apiextensions.GetCRDStorageVersion(internal); err == nil && !apiextensions.IsStoredVersion(internal, stored) {
		internal.Status.StoredVersions = append(internal.Status.StoredVersions, stored)
	}
	return validation.ValidateCustomResourceDefinitionUpdate(context.Background(), internal, oldInternal), nil
}

func internalCRD(crd *apiextensionsv1.CustomResourceDefinition) (*apiextensions.CustomResourceDefinition, error) {
	crd = crd.DeepCopy()
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
	internal := &apiextensions.CustomResourceDefinition{}
	return internal, apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(crd, internal, nil)
}
