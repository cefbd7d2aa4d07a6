package install

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/guard"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// The files that every installation has. The first comes before the features' and the second after.
const (
	base       = "base"
	controller = "controller"
)

// secretParams is the file with the right that SecretParams grants.
const secretParams = "secret-params"

// Options says what to install.
type Options struct {
	Settings
	// Image is the controller's. Without one there is no Deployment, and someone has to run the controller.
	Image string
	// SkipUnsupported takes over from HNC although some of what it enforces would lapse.
	SkipUnsupported bool
}

// Scheme returns a scheme with the built-in kinds, CRDs and bylaw's own kinds.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, api.AddToScheme)
	utilruntime.Must(kinds.AddToScheme(scheme))
	return scheme
}

// Manifests returns all that an installation consists of, in an order that can be applied. Guards
// come before the roles that let tenants write what they guard.
func Manifests(options Options) ([]client.Object, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	guards, err := guardObjects(options.Guards)
	if err != nil {
		return nil, err
	}
	objects := embedded(base)
	for _, f := range options.chosen() {
		objects = append(objects, f.ownCRDs()...)
	}
	objects = append(objects, guards...)
	for _, f := range options.chosen() {
		objects = append(objects, embedded(f.name)...)
	}
	if options.grantsSecrets() {
		objects = append(objects, embedded(secretParams)...)
	}
	return append(objects, controllerObjects(options)...), nil
}

// guardObjects returns the policies and bindings of some guards, for a cluster with only bylaw's CRDs.
func guardObjects(guards func(*schema.Catalog) guard.Set) (objects []client.Object, err error) {
	catalog := schema.BuiltIn().WithCRDs(api.CRDs()...)
	policies, err := guards(catalog).Compile(catalog, nil)
	for _, policy := range policies {
		for _, object := range policy.Objects() {
			objects = append(objects, object)
		}
	}
	return objects, err
}

func (f feature) ownCRDs() []client.Object {
	var own []client.Object
	for _, crd := range api.CRDs() {
		if slices.Contains(f.crds, crd.Name) {
			own = append(own, labelled(crd, f.name))
		}
	}
	return own
}

func controllerObjects(options Options) []client.Object {
	settings := &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: settingsName},
		Data:       options.record(),
	}
	objects := []client.Object{labelled(settings, controller)}
	if options.Image == "" {
		return objects
	}
	for _, object := range embedded(controller) {
		if kindOf(object) == "Deployment" {
			deployment := &appsv1.Deployment{}
			utilruntime.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(object.(runtime.Unstructured).UnstructuredContent(), deployment))
			pod := &deployment.Spec.Template
			pod.Spec.Containers[0].Image = options.Image
			// The controller reads its settings once, so a change to them has to replace its Pods.
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "bylaw.dev/settings", fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, settings.Data))))
			object = deployment
		}
		objects = append(objects, object)
	}
	return objects
}

//go:embed manifests/*.yaml
var files embed.FS

// embedded returns the objects in the files of a feature. The files are part of the program, so a
// fault in one is a panic.
func embedded(name string) []client.Object {
	var objects []client.Object
	for _, pattern := range []string{name + "-*.yaml", name + ".yaml"} {
		paths, err := fs.Glob(files, "manifests/"+pattern)
		utilruntime.Must(err)
		for _, path := range paths {
			data, err := files.ReadFile(path)
			utilruntime.Must(err)
			parsed, diagnostics := manifest.Parse(path, data)
			if len(diagnostics) > 0 {
				panic(fmt.Sprint(diagnostics))
			}
			for _, object := range parsed {
				if !isCRD(object) {
					labelled(object, name)
				}
				objects = append(objects, object.Unstructured)
			}
		}
	}
	return objects
}

func labelled(object client.Object, feature string) client.Object {
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{"app.kubernetes.io/name": "bylaw", v1alpha1.LabelFeature: feature}))
	return object
}
