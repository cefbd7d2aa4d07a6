package schema

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// prepareForStorage makes the changes that a kind's registry makes after defaulting and before admission.
// Doing it twice changes nothing, so it also gives an update what `kubectl apply` would have kept.
func prepareForStorage(object any, old *unstructured.Unstructured) {
	switch object := object.(type) {
	case *corev1.Pod:
		preparePod(object)
	case *corev1.Service:
		prepareService(&object.Spec, old)
	case *corev1.Namespace:
		put(&object.Labels, corev1.LabelMetadataName, object.Name)
		object.Status.Phase = corev1.NamespaceActive
		if !slices.Contains(object.Spec.Finalizers, corev1.FinalizerKubernetes) {
			object.Spec.Finalizers = append(object.Spec.Finalizers, corev1.FinalizerKubernetes)
		}
	case *corev1.PersistentVolume:
		object.Status.Phase = corev1.VolumePending
	case *corev1.PersistentVolumeClaim:
		prepareDataSource(&object.Spec)
	case *corev1.ServiceAccount:
		for i, secret := range object.Secrets {
			object.Secrets[i] = corev1.ObjectReference{Name: secret.Name}
		}
	case *appsv1.DaemonSet:
		fillMap(&object.Annotations, map[string]string{appsv1.DeprecatedTemplateGeneration: "1"})
	case *batchv1.Job:
		prepareJobSelector(object)
	case *apiextensionsv1.CustomResourceDefinition:
		apiextensionsv1.SetDefaults_CustomResourceDefinition(object) // It lists the stored version in the status.
	}
}

// prepareDataSource makes a claim's two fields for its source agree.
func prepareDataSource(spec *corev1.PersistentVolumeClaimSpec) {
	source, ref := spec.DataSource, spec.DataSourceRef
	switch {
	case source != nil && ref == nil:
		group := ""
		if source.APIGroup != nil {
			group = *source.APIGroup
		}
		if kind := group + "/" + source.Kind; kind == "/PersistentVolumeClaim" || kind == "snapshot.storage.k8s.io/VolumeSnapshot" {
			spec.DataSourceRef = &corev1.TypedObjectReference{APIGroup: source.APIGroup, Kind: source.Kind, Name: source.Name}
		} else {
			spec.DataSource = nil
		}
	case source == nil && ref != nil && (ref.Namespace == nil || *ref.Namespace == ""):
		spec.DataSource = &corev1.TypedLocalObjectReference{APIGroup: ref.APIGroup, Kind: ref.Kind, Name: ref.Name}
	}
}

func prepareJobSelector(job *batchv1.Job) {
	if *job.Spec.ManualSelector {
		return
	}
	uid := string(job.UID)
	fillMap(&job.Spec.Template.Labels, map[string]string{
		batchv1.JobNameLabel: job.Name, "job-name": job.Name, batchv1.ControllerUidLabel: uid, "controller-uid": uid,
	})
	point(&job.Spec.Selector, metav1.LabelSelector{})
	fillMap(&job.Spec.Selector.MatchLabels, map[string]string{batchv1.ControllerUidLabel: uid})
}
