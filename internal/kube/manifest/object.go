// Package manifest reads Kubernetes objects from files as kubectl does, and remembers where each was written.
package manifest

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Object is an object and the place where it was written. One that comes from no file,
// such as a live object, needs only its Unstructured.
type Object struct {
	*unstructured.Unstructured
	File string
	// Line is that of the object's first field, counted from 1.
	Line int
	Rendering

	// locator is set for an object that several files went into.
	locator diag.Locator
	source  *document
	// within leads from the document to the object, when that is an item of a List.
	within fieldpath.Path
}

// Rendering says how an object differs from the text of its file.
type Rendering struct {
	// Kustomization is the folder whose build gave the object, if any.
	Kustomization string
	// Hidden lists the values that only the cluster will know. The object holds stand-ins for them.
	Hidden []Hidden
	// Defaulted names the variables that were given their defaults.
	Defaulted []string
}

// Hidden is a value that is encrypted, or that holds a variable which is not set.
type Hidden struct {
	Path fieldpath.Path
	// Variable is empty for an encrypted value.
	Variable string
}

// Built returns an object that a tool has made from files, in which locate finds its fields.
func Built(content *unstructured.Unstructured, locate diag.Locator) *Object {
	start := locate(nil)
	return &Object{Unstructured: content, File: start.File, Line: start.Line, locator: locate}
}

// Position returns where the object starts.
func (o *Object) Position() diag.Position { return diag.Position{File: o.File, Line: o.Line} }

// Locate returns where a field was written, or else its nearest ancestor that was.
// The first call may parse the document again, so keep it for findings. It is safe for concurrent use.
func (o *Object) Locate(path fieldpath.Path) diag.Position {
	if o.locator != nil {
		return o.locator(path)
	}
	position := o.Position()
	if o.source != nil && len(path) > 0 {
		position.Line = o.source.locate(o.within, path, o.Line)
	}
	return position
}

// Decode stores the object in the Go value that into points to. Field names are case-sensitive,
// and each unknown field or wrong type is an error. After unknown fields alone, the value is complete.
func (o *Object) Decode(into any) diag.List { return o.DecodePart(nil, o.Object, into) }

// DecodePart is Decode for the fields at a path in the object.
func (o *Object) DecodePart(at fieldpath.Path, fields map[string]any, into any) diag.List {
	var diagnostics diag.List
	for _, fault := range schema.TypeOf(into).Check(fields) {
		id, path := "wrong-type", slices.Concat(at, fault.Path)
		if fault.Unknown {
			id = "unknown-field"
		}
		diagnostics = append(diagnostics, diag.Diagnostic{
			ID: id, Severity: diag.Error, Position: o.Locate(path), Path: path.String(), Message: fault.Message,
		})
	}
	data, err := json.Marshal(fields)
	if err == nil {
		err = utiljson.Unmarshal(data, into)
	}
	if err != nil && diagnostics == nil {
		return diag.List{{ID: "wrong-type", Severity: diag.Error, Position: o.Position(), Message: err.Error()}}
	}
	return diagnostics
}
