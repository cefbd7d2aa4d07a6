package live_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

func TestAListThatOutlastsEtcdsHistoryVisitsEachObjectOnce(t *testing.T) {
	t.Parallel()
	const objects = 110
	c := testcluster.Start(t, testcluster.Options{NoControllerManager: true, APIServerFlags: []string{"--watch-cache=false"}})
	create := func(name string, labels map[string]string) string {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: labels}}
		testcluster.Must(t, c.Client.Create(t.Context(), object))
		return object.ResourceVersion
	}
	for i := range objects {
		create(fmt.Sprint("listed-", i), map[string]string{"listed": ""})
	}
	compact := func() {
		etcd := strings.TrimPrefix(c.Etcd.Args[1], "--listen-client-urls=")
		response, err := http.Post(etcd+"/v3/kv/compaction", "application/json", strings.NewReader(`{"revision": `+create("later", nil)+`}`))
		testcluster.Must(t, err)
		if testcluster.Must(t, response.Body.Close()); response.StatusCode != http.StatusOK {
			t.Fatalf("compact etcd: %s", response.Status)
		}
	}

	var pages []int
	configMaps := dynamic.NewForConfigOrDie(c.Config).Resource(corev1.SchemeGroupVersion.WithResource("configmaps"))
	_, err := live.EachPage(t.Context(), configMaps, "listed", func(page []unstructured.Unstructured) error {
		if pages = append(pages, len(page)); len(pages) == 1 {
			compact()
		}
		return nil
	})
	if testcluster.Must(t, err); fmt.Sprint(pages) != "[100 0 10]" {
		t.Errorf("the pages held %v objects; want all of the first, none of its repetition, and the rest", pages)
	}
}
