package manifest

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// objects parses the document. It holds one object, a List of them, or none.
func (d *document) objects() ([]*Object, diag.List) {
	if d.err != nil {
		return nil, diag.List{d.failure(d.err)}
	}
	value, repeats, err := d.value()
	if err != nil {
		return nil, diag.List{d.failure(err)}
	}
	found := collector{document: d}
	if repeats {
		found.diagnostics = d.duplicateKeys(d.tree())
	}
	if value != nil {
		found.add(value, nil)
	}
	return found.objects, found.diagnostics
}

type collector struct {
	*document
	objects     []*Object
	diagnostics diag.List
}

func (c *collector) add(value any, within fieldpath.Path) {
	fields, _ := value.(map[string]any)
	object := &Object{
		Unstructured: &unstructured.Unstructured{Object: fields},
		File:         c.file.name, Line: c.contentLine, source: c.document, within: within,
	}
	if within != nil {
		object.Line = c.locate(nil, within, c.contentLine)
	}
	if fault := c.whyNoObject(object, value); fault != nil {
		c.diagnostics = append(c.diagnostics, *fault)
		return
	}
	items, hasItems := fields["items"].([]any)
	itemKind, namedList := strings.CutSuffix(object.GetKind(), "List")
	if !namedList || !hasItems && itemKind != "" {
		c.objects = append(c.objects, object)
		return
	}
	if !hasItems && fields["items"] != nil {
		c.diagnostics = append(c.diagnostics, diag.Diagnostic{
			ID: "not-an-object", Severity: diag.Error, Position: object.Position(), Message: "the items of the List are not a list",
		})
	}
	for i, item := range items {
		// The API server leaves the kind out of the items of a PodList and its like.
		if fields, ok := item.(map[string]any); ok && itemKind != "" && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["apiVersion"], fields["kind"] = object.GetAPIVersion(), itemKind
		}
		c.add(item, within.Key("items").Index(i))
	}
}

// toolFile matches the names of files that Helm and kustomize keep beside manifests.
var toolFile = regexp.MustCompile(`(?i)^(chart|kustomization|(.*[-_.])?values([-_.].*)?)\.(ya?ml|json)$`)

// whyNoObject returns nil for a Kubernetes object. Anything else is an error, unless it is
// plainly another tool's file: so a misspelt kind never takes an object out of a check.
func (c *collector) whyNoObject(object *Object, value any) *diag.Diagnostic {
	apiVersion, kind := object.GetAPIVersion(), object.GetKind()
	groupVersion, err := runtimeschema.ParseGroupVersion(apiVersion)
	fault := &diag.Diagnostic{ID: "not-an-object", Severity: diag.Error, Position: object.Position()}
	switch {
	case groupVersion.Group == "kustomize.config.k8s.io":
		fault.ID, fault.Severity = "skipped", diag.Warning
		fault.Message, fault.Remedy = "skipped: kustomizations are not built", "to use its output, pipe in `kubectl kustomize`"
	case apiVersion != "" && kind != "" && err == nil, c.file.kindless && object.Object != nil:
		return nil
	case object.within == nil && (toolFile.MatchString(filepath.Base(c.file.name)) || c.file.inFolder && !resemblesObject(value)):
		fault.ID, fault.Severity, fault.Message = "skipped", diag.Warning, "skipped: not a Kubernetes object"
	case object.Object == nil:
		fault.Message, fault.Remedy = "expected a Kubernetes object, with apiVersion and kind", "for several objects, use --- or kind: List"
	case kind == "":
		fault.Message = "the object has no kind"
	case apiVersion == "":
		fault.Message = "the object has no apiVersion"
	default:
		fault.Position = object.Locate(fieldpath.Of("apiVersion"))
		fault.Message = fmt.Sprintf("apiVersion %q is not of the form group/version", apiVersion)
	}
	return fault
}

func resemblesObject(value any) bool {
	if items, ok := value.([]any); ok && len(items) > 0 {
		value = items[0]
	}
	fields, _ := value.(map[string]any)
	return fields["apiVersion"] != nil || fields["kind"] != nil || fields["metadata"] != nil && fields["spec"] != nil
}
