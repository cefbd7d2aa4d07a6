package audit

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bylaw-dev/bylaw/internal/eval/ownership"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestARecordKeepsItsObjectWholeAndLittleOfWhatASiblingHas(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{0, 1, 100, 1000, 5000} {
		values := make([]any, count)
		for i := range values {
			values[i] = random.Int64()
		}
		var sizes []int
		for i := range 3 {
			object := &unstructured.Unstructured{Object: map[string]any{"spec": values}}
			object.SetName(fmt.Sprint("pod-", i))
			object.SetOwnerReferences([]metav1.OwnerReference{{UID: types.UID(fmt.Sprint("owner-", count))}})
			r, err := newRecord(&ownership.Kind{}, object.DeepCopy(), true)
			testcluster.Must(t, err)
			var got map[string]any
			testcluster.Must(t, r.unpack(&got))
			if diff := cmp.Diff(object.Object, got); diff != "" {
				t.Errorf("%d values, object %d:\n%s", count, i, diff)
			}
			sizes = append(sizes, len(r.packed))
		}
		if count == 100 && sizes[2] > sizes[0]/5 {
			t.Errorf("three siblings take %v bytes", sizes)
		}
	}
}
