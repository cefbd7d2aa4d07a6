package schema

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

func volumeDefaults() []defaulter {
	return []defaulter{
		on(func(volume *corev1.Volume) {
			fill(&volume.VolumeSource, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
		}),
		on(func(v *corev1.SecretVolumeSource) { point(&v.DefaultMode, corev1.SecretVolumeSourceDefaultMode) }),
		on(func(v *corev1.ConfigMapVolumeSource) { point(&v.DefaultMode, corev1.ConfigMapVolumeSourceDefaultMode) }),
		on(func(v *corev1.DownwardAPIVolumeSource) {
			point(&v.DefaultMode, corev1.DownwardAPIVolumeSourceDefaultMode)
		}),
		on(func(v *corev1.ProjectedVolumeSource) { point(&v.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode) }),
		on(func(v *corev1.ServiceAccountTokenProjection) { point(&v.ExpirationSeconds, 3600) }),
		on(func(v *corev1.HostPathVolumeSource) { point(&v.Type, corev1.HostPathUnset) }),
		on(func(v *corev1.ImageVolumeSource) { fill(&v.PullPolicy, pullPolicy(v.Reference)) }),
		on(func(v *corev1.ISCSIVolumeSource) { fill(&v.ISCSIInterface, "default") }),
		on(func(v *corev1.ISCSIPersistentVolumeSource) { fill(&v.ISCSIInterface, "default") }),
		on(func(v *corev1.RBDVolumeSource) { defaultRBD(&v.RBDPool, &v.RadosUser, &v.Keyring) }),
		on(func(v *corev1.RBDPersistentVolumeSource) { defaultRBD(&v.RBDPool, &v.RadosUser, &v.Keyring) }),
		on(func(v *corev1.ScaleIOVolumeSource) { defaultScaleIO(&v.StorageMode, &v.FSType) }),
		on(func(v *corev1.ScaleIOPersistentVolumeSource) { defaultScaleIO(&v.StorageMode, &v.FSType) }),
		on(func(v *corev1.AzureDiskVolumeSource) {
			point(&v.CachingMode, corev1.AzureDataDiskCachingReadWrite)
			point(&v.Kind, corev1.AzureSharedBlobDisk)
			point(&v.FSType, "ext4")
			point(&v.ReadOnly, false)
		}),
		on(func(volume *corev1.PersistentVolume) {
			fill(&volume.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
			point(&volume.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
		}),
		on(func(claim *corev1.PersistentVolumeClaim) { fill(&claim.Status.Phase, corev1.ClaimPending) }),
		on(func(spec *corev1.PersistentVolumeClaimSpec) {
			point(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
		}),
		on(func(class *storagev1.StorageClass) {
			point(&class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
			point(&class.VolumeBindingMode, storagev1.VolumeBindingImmediate)
		}),
		on(func(spec *storagev1.CSIDriverSpec) {
			point(&spec.AttachRequired, true)
			point(&spec.PodInfoOnMount, false)
			point(&spec.StorageCapacity, false)
			point(&spec.RequiresRepublish, false)
			point(&spec.SELinuxMount, false)
			point(&spec.FSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
			if len(spec.VolumeLifecycleModes) == 0 {
				spec.VolumeLifecycleModes = []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent}
			}
		}),
	}
}

func defaultRBD(pool, user, keyring *string) {
	fill(pool, "rbd")
	fill(user, "admin")
	fill(keyring, "/etc/ceph/keyring")
}

func defaultScaleIO(mode, fileSystem *string) {
	fill(mode, "ThinProvisioned")
	fill(fileSystem, "xfs")
}
