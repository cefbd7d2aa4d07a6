package manifest

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

var (
	// toolFile matches the names of files that Helm and kustomize keep beside manifests.
	toolFile = regexp.MustCompile(`(?i)^(chart|kustomization|(.*[-_.])?values([-_.].*)?)\.(ya?ml|json)$`)
	// objectKey matches the keys of which an object has at least two, however badly it is written.
	objectKey  = regexp.MustCompile(`(?im)(?:^(?:- )?["']?|[{,]\s*["']?)(apiVersion|kind|metadata|spec)["']?\s*:`)
	objectKeys = []string{"apiversion", "kind", "metadata", "spec"}
)

// isForeign reports whether a document is plainly another tool's.
func (d *document) isForeign(object *Object, value any) bool {
	gvk := object.GroupVersionKind()
	switch {
	case gvk.Group == "kustomize.config.k8s.io", strings.HasPrefix(object.GetKind(), "ENC[") && object.Object["sops"] != nil:
		return true
	case object.within != nil:
		return false
	case gvk.Version != "" && gvk.Kind != "":
		// A kubeconfig or a Talos file has an apiVersion with no group, as if it were of the core API.
		_, builtIn := schema.BuiltIn().Successor(gvk)
		return d.file.inFolder && gvk.Group == "" && !builtIn && !strings.HasSuffix(gvk.Kind, "List") &&
			object.Object["metadata"] == nil && object.Object["spec"] == nil && len(object.Object) > 2
	}
	return toolFile.MatchString(filepath.Base(d.file.name)) || d.file.inFolder && !resemblesObject(value)
}

// resemblesObject reports whether a value has two of an object's keys, or a built-in kind or API version.
func resemblesObject(value any) bool {
	if items, ok := value.([]any); ok && len(items) > 0 {
		value = items[0]
	}
	fields, _ := value.(map[string]any)
	found := 0
	for key := range fields {
		if slices.Contains(objectKeys, strings.ToLower(key)) {
			found++
		}
	}
	return found >= 2 || found == 1 && slices.ContainsFunc(schema.BuiltIn().Kinds(), func(kind schema.Kind) bool {
		return fields["kind"] == kind.Kind || fields["apiVersion"] == kind.GroupVersion().String()
	})
}

// resemblesObject is for a document that does not parse. One in an unknown encoding may be anything.
func (d *document) resemblesObject() bool {
	found := sets.New[string]()
	for _, key := range objectKey.FindAllSubmatch(bytes.ReplaceAll(d.text, []byte("\r"), []byte("\n")), -1) {
		found.Insert(string(key[1]))
	}
	return len(found) >= 2 || bytes.ContainsRune(d.text, 0)
}

const skippedID = "skipped"

func (d *document) skipped() diag.Diagnostic {
	return diag.Diagnostic{
		ID: skippedID, Severity: diag.Warning, Position: diag.Position{File: d.file.name, Line: d.contentLine},
		Message: "skipped: not a Kubernetes object",
	}
}

// foldSkipped leaves one warning for all documents that were skipped.
func foldSkipped(diagnostics diag.List) diag.List {
	var files []string
	rest := slices.DeleteFunc(slices.Clone(diagnostics), func(d diag.Diagnostic) bool {
		if d.ID == skippedID {
			files = append(files, d.File)
		}
		return d.ID == skippedID
	})
	if len(files) < 2 {
		return diagnostics
	}
	return append(rest, diag.Diagnostic{
		ID: skippedID, Severity: diag.Warning,
		Message: fmt.Sprintf("skipped %d documents that are not Kubernetes objects, in %s", len(files), Some(slices.Compact(files))),
	})
}

// Some names the first few of a list, and counts the others.
func Some(names []string) string {
	const few = 3
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}
