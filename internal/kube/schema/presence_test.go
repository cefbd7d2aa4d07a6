package schema

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestEncoding(t *testing.T) {
	for _, test := range []struct {
		of    any
		field string
		want  Encoding
	}{
		{corev1.Container{}, "name", Encoding{}},
		{corev1.EphemeralContainer{}, "name", Encoding{}},
		{corev1.Container{}, "ports", Encoding{Omitted: true}},
		{corev1.PodSpec{}, "hostNetwork", Encoding{Omitted: true, DropsZero: true}},
		{corev1.SecurityContext{}, "privileged", Encoding{Omitted: true}},
		{rbacv1.ClusterRole{}, "rules", Encoding{Nullable: true}},
		{metav1.ObjectMeta{}, "creationTimestamp", Encoding{Omitted: true, Nullable: true}},
		{corev1.Container{}, "unknown", Encoding{Omitted: true, Nullable: true}},
	} {
		if got := TypeOf(test.of).Encoding(test.field); got != test.want {
			t.Errorf("%T.%s: got %+v, want %+v", test.of, test.field, got, test.want)
		}
	}
}
