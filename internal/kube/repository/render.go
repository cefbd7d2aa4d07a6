package repository

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// render does to an object what happens between Git and the API server. The delivery may be nil.
func (r *repository) render(o *manifest.Object, d *delivery) {
	if d != nil {
		d.finish(o)
	}
	if !r.Policies {
		decrypt(o)
	}
	r.substitute(o, d)
	slices.SortFunc(o.Hidden, func(a, b manifest.Hidden) int { return cmp.Compare(a.Path.String(), b.Path.String()) })
}

// encrypted starts each value that SOPS has encrypted.
const encrypted = "ENC[AES256_GCM,"

// decrypt takes SOPS's own field off an object, and puts a stand-in of the right type for each encrypted value.
func decrypt(o *manifest.Object) {
	envelope, _ := o.Object["sops"].(map[string]any)
	if envelope["mac"] != nil {
		delete(o.Object, "sops")
	} else if o.Kustomization == "" || o.GetKind() != "Secret" && o.GetKind() != "ConfigMap" {
		return
	}
	replaceStrings(o.Object, nil, func(path fieldpath.Path, text string) any {
		// A generator of kustomize may have taken in a whole encrypted file, and encoded it.
		decoded, _ := base64.StdEncoding.DecodeString(strings.ReplaceAll(text, "\n", ""))
		if !strings.Contains(text, encrypted) && !strings.Contains(string(decoded), encrypted) {
			return text
		}
		o.Hidden = append(o.Hidden, manifest.Hidden{Path: slices.Clone(path)})
		switch {
		case strings.HasSuffix(text, ",type:int]"), strings.HasSuffix(text, ",type:float]"):
			return int64(1)
		case strings.HasSuffix(text, ",type:bool]"):
			return true
		}
		return "sops" // It is both a name and base64.
	})
}

// replaceStrings replaces each string in a JSON value. The path is valid only during the call.
func replaceStrings(value any, path fieldpath.Path, replace func(fieldpath.Path, string) any) any {
	switch value := value.(type) {
	case string:
		return replace(path, value)
	case map[string]any:
		for key, inner := range value {
			value[key] = replaceStrings(inner, append(path, fieldpath.Step{Key: key}), replace)
		}
	case []any:
		for i, item := range value {
			value[i] = replaceStrings(item, append(path, fieldpath.Step{Kind: fieldpath.Index, Index: i}), replace)
		}
	}
	return value
}

// clusterScoped guesses for a custom kind, whose CRD settles it later.
func clusterScoped(o *manifest.Object) bool {
	if kind, known := schema.BuiltIn().Lookup(o.GroupVersionKind()); known {
		return !kind.Namespaced
	}
	return strings.HasPrefix(o.GetKind(), "Cluster")
}
