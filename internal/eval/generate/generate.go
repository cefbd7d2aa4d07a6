// Package generate works out which objects a bylaw's generate entries call for. The controller and
// the offline commands share it.
package generate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// MostObjects bounds what one entry makes for one trigger, whose author may be a tenant.
const MostObjects = 500

// Cluster holds the stored objects. The results must not be changed.
type Cluster interface {
	// List returns the objects of a kind in a namespace, or in all if that is empty, in no order.
	List(kind schema.Kind, namespace string) ([]*unstructured.Unstructured, error)
	// Namespace returns nil for one that is not known.
	Namespace(name string) *corev1.Namespace
}

// Generator evaluates the entries of one bylaw. It is safe for concurrent use.
type Generator struct {
	*admission.Generator
	selection *eval.Evaluator
}

// New prepares a compiled generator. The catalog and the version are those that it was compiled for.
func New(compiled *admission.Generator, catalog *schema.Catalog, version expr.Version) (*Generator, error) {
	selection := compile.Bylaw{Name: compiled.Bylaw, Spec: compiled.Selection, Lenient: true}
	output, diagnostics := compile.Compile([]compile.Bylaw{selection}, compile.Options{Catalog: catalog, Version: version, Offline: true, Subnamespaces: true})
	if i := slices.IndexFunc(diagnostics, func(d diag.Diagnostic) bool { return d.Severity == diag.Error }); i >= 0 {
		return nil, fmt.Errorf("the match of %s cannot select stored objects: %s", compiled.Bylaw, diagnostics[i].Message)
	}
	return &Generator{compiled, eval.New(output.Policies, eval.Context{Catalog: catalog, Version: version})}, nil
}

// Result is what one entry calls for, for one trigger.
type Result struct {
	Entry  *admission.GenerateEntry
	Action v1alpha1.Action
	// Objects lack the marks of their origin.
	Objects []*unstructured.Unstructured
	// Err means that the entry may call for other objects as well.
	Err error
}

// ErrNoSource is in the error of a copy whose source does not exist.
var ErrNoSource = errors.New("does not exist")

// Wanted returns a result for each entry that applies to a stored object of a kind, in the order of the entries.
func (g *Generator) Wanted(kind schema.Kind, trigger *unstructured.Unstructured, cluster Cluster) []Result {
	home := Home(replica.RefOf(trigger))
	if slices.Contains(g.Exempt, home) {
		return nil
	}
	request := eval.Request{Kind: kind, Object: trigger}
	if trigger.GetNamespace() != "" {
		request.Namespace = cluster.Namespace(home)
	}
	findings := g.selection.Judge(request).Findings
	var results []Result
	for _, entry := range g.Entries {
		i := slices.IndexFunc(findings, func(f eval.Finding) bool { return f.Rule == entry.Name })
		if i < 0 {
			continue
		}
		result := Result{Entry: entry, Action: findings[i].Action}
		if findings[i].Result == eval.Fail {
			result.Objects, result.Err = (&run{g.Generator, entry, kind, trigger, home, cluster}).objects()
		} else {
			result.Err = errors.New(findings[i].Message)
		}
		results = append(results, result)
	}
	return results
}

// Home returns the namespace that holds an object, or that it is.
func Home(object replica.Ref) string {
	if object.GroupKind().String() == "Namespace" {
		return object.Name
	}
	return object.Namespace
}

// run is the evaluation of one entry for one trigger.
type run struct {
	*admission.Generator
	entry   *admission.GenerateEntry
	kind    schema.Kind
	trigger *unstructured.Unstructured
	home    string
	cluster Cluster
}

func (r *run) objects() ([]*unstructured.Unstructured, error) {
	items, err := r.items()
	var objects []*unstructured.Unstructured
	seen := map[replica.Ref]bool{}
	for _, item := range items {
		made, fault := r.objectsFor(r.bind(item))
		err = cmp.Or(err, fault)
		for _, object := range made {
			if ref := replica.RefOf(object); !seen[ref] {
				seen[ref], objects = true, append(objects, object)
			}
		}
		if len(objects) > MostObjects {
			return nil, errTooMany
		}
	}
	return objects, err
}

var errTooMany = fmt.Errorf("an entry makes at most %d objects for one trigger", MostObjects)

func (r *run) items() ([]any, error) {
	if r.entry.Items == nil {
		return []any{nil}, nil
	}
	value, err := evaluate(r.entry.Items, r.bind(nil))
	items, isList := value.([]any)
	switch {
	case err != nil:
		return nil, fmt.Errorf("forEach: %w", err)
	case !isList:
		return nil, errors.New("forEach gives no list")
	case len(items) > MostObjects:
		return nil, errTooMany
	}
	return items, nil
}

func (r *run) objectsFor(names bindings) ([]*unstructured.Unstructured, error) {
	if r.entry.Condition != nil {
		switch holds, err := evaluate(r.entry.Condition, names); {
		case err != nil:
			return nil, fmt.Errorf("when: %w", err)
		case holds == false:
			return nil, nil
		case holds != true:
			return nil, errors.New("when gives neither true nor false")
		}
	}
	value, err := fill(r.entry.Template, names)
	if err != nil {
		return nil, err
	}
	fields := value.(map[string]any)
	if r.entry.Source != nil {
		return r.copies(fields, names)
	}
	object := &unstructured.Unstructured{Object: fields}
	if err := r.place(object); err != nil {
		return nil, err
	}
	r.dropReserved(object, "labels")
	r.dropReserved(object, "annotations")
	return []*unstructured.Unstructured{object}, nil
}

// dropReserved removes the keys of bylaw and of the trees that the entry does not spell out. Guards let the
// controller write those, so a trigger whose labels are passed on must not get to choose them.
func (r *run) dropReserved(object *unstructured.Unstructured, field string) {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", field)
	pairs, _ := value.(map[string]any)
	maps.DeleteFunc(pairs, func(key string, _ any) bool {
		domain, _, _ := strings.Cut(key, "/")
		reserved := strings.HasSuffix("."+domain, "."+v1alpha1.GroupVersion.Group) || strings.HasSuffix("."+domain, "."+hnc.Group)
		return reserved && !bytes.Contains(r.entry.Object.Raw, []byte(strconv.Quote(key)))
	})
}

// copies returns a copy of each source, with the given fields in its metadata.
func (r *run) copies(to map[string]any, names bindings) ([]*unstructured.Unstructured, error) {
	sources, err := r.list(*r.entry.Source, names)
	if source := r.entry.Copy; err == nil && len(sources) == 0 && source.Name != "" {
		err = fmt.Errorf("the source, %s, %w", replica.Ref{Kind: r.entry.Kind.Kind, Namespace: source.Namespace, Name: source.Name}, ErrNoSource)
	}
	var copies []*unstructured.Unstructured
	for _, source := range sources {
		metadata := map[string]any{"name": source.GetName()}
		maps.Copy(metadata, to)
		copied := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(source.Object)}
		copied.Object["metadata"] = metadata
		delete(copied.Object, "status")
		copied.SetLabels(portable(source.GetLabels()))
		copied.SetAnnotations(portable(source.GetAnnotations()))
		if err := r.place(copied); err != nil {
			return nil, err
		}
		if replica.RefOf(copied) != replica.RefOf(source) {
			copies = append(copies, copied)
		}
	}
	return copies, err
}

// portable drops the labels or annotations that say who manages an object or where it came from.
func portable(pairs map[string]string) map[string]string {
	maps.DeleteFunc(pairs, func(key, _ string) bool {
		return replica.IsTracking(key) || slices.Contains([]string{v1alpha1.LabelManagedBy, v1alpha1.LabelParams, hnc.LabelInheritedFrom, corev1.LastAppliedConfigAnnotation}, key)
	})
	if len(pairs) == 0 {
		return nil
	}
	return pairs
}

// place gives an object its namespace, and checks that it may go there.
func (r *run) place(object *unstructured.Unstructured) error {
	var metadata metav1.ObjectMeta
	fields, _ := object.Object["metadata"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &metadata); err != nil {
		return fmt.Errorf("metadata: %w", err)
	}
	if metadata.Name == "" {
		return errors.New("metadata.name is empty")
	}
	if !r.entry.Kind.Namespaced {
		return nil
	}
	namespace := cmp.Or(metadata.Namespace, r.home)
	if r.entry.Steerable && namespace != r.home && !expr.MatchesGlob(namespace, r.entry.Namespaces...) {
		return fmt.Errorf("the object would go to the namespace %q, which is not the trigger's own and not among the entry's `namespaces`", namespace)
	}
	object.SetNamespace(namespace)
	return nil
}
