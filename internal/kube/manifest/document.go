package manifest

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// objects parses the document. It holds one object, a List of them, or none.
func (d *document) objects() ([]*Object, diag.List) {
	switch {
	case d.made != nil:
		return []*Object{d.made}, nil
	case d.file == nil:
		return nil, d.notices
	case d.err != nil:
		return nil, diag.List{d.failure(d.err)}
	}
	value, repeats, err := d.value()
	if err != nil {
		return nil, diag.List{d.failure(err)}
	}
	found := collector{document: d}
	if value != nil {
		found.add(value, nil)
	}
	if repeats && len(found.objects) > 0 {
		found.diagnostics = append(d.duplicateKeys(d.tree()), found.diagnostics...)
	}
	if in := d.file.input; in != nil && in.rewrite != nil {
		for _, o := range found.objects {
			in.rewrite(o)
		}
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
	if c.file.input != nil {
		c.file.input.heldList.Store(true)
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

// whyNoObject returns nil for a Kubernetes object. Anything else is an error, unless it is
// plainly another tool's file: so a misspelt kind never takes an object out of a check.
func (c *collector) whyNoObject(object *Object, value any) *diag.Diagnostic {
	apiVersion, kind := object.GetAPIVersion(), object.GetKind()
	_, err := runtimeschema.ParseGroupVersion(apiVersion)
	fault := &diag.Diagnostic{ID: "not-an-object", Severity: diag.Error, Position: object.Position()}
	switch {
	case c.file.kindless && object.Object != nil:
		return nil
	case c.isForeign(object, value):
		return new(c.skipped())
	case apiVersion != "" && kind != "" && err == nil:
		return nil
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
