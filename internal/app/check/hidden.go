package check

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// hiddenValues returns the hidden values of an object at the paths where rules will find them.
func hiddenValues(written []manifest.Hidden, kind schema.Kind) []eval.Hidden {
	var all []eval.Hidden
	for _, h := range written {
		hidden := eval.Hidden{Path: h.Path, Why: why(h)}
		if kind.BuiltIn && kind.Kind == "Secret" && h.Path[0].Key == "stringData" {
			hidden.Path = append(fieldpath.Of("data"), h.Path[1:]...)
		}
		all = append(all, hidden)
	}
	return all
}

func why(h manifest.Hidden) string {
	if h.Variable == "" {
		return "is encrypted"
	}
	return fmt.Sprintf("holds the variable ${%[1]s}; give it a value with --var %[1]s=VALUE", h.Variable)
}

// hiddenAt returns the hidden value at a path, if there is one.
func hiddenAt(all []manifest.Hidden, path fieldpath.Path) (manifest.Hidden, bool) {
	if i := slices.IndexFunc(all, func(h manifest.Hidden) bool { return slices.Equal(h.Path, path) }); i >= 0 {
		return all[i], true
	}
	return manifest.Hidden{}, false
}

// withoutEncrypted drops the faults that are only those of the stand-in for an encrypted value.
func withoutEncrypted(faults []schema.Fault, all []manifest.Hidden) []schema.Fault {
	return slices.DeleteFunc(faults, func(fault schema.Fault) bool {
		h, hidden := hiddenAt(all, fault.Path)
		return hidden && h.Variable == "" && !fault.Unknown
	})
}

// decodable reports whether each value of an object has the type of its field. If not, admission never sees the object.
func (c *Checker) decodable(object *unstructured.Unstructured, hidden []manifest.Hidden) bool {
	faults := c.set.Catalog.Type(schema.Kind{GroupVersionKind: object.GroupVersionKind()}).Check(object.Object)
	return !slices.ContainsFunc(withoutEncrypted(faults, hidden), func(fault schema.Fault) bool { return !fault.Unknown })
}

// StandIns returns the assumption behind an API server's verdict on an object with hidden values.
func StandIns(o *manifest.Object) []eval.Assumption {
	if len(o.Hidden) == 0 {
		return nil
	}
	return []eval.Assumption{{Topic: eval.AssumedValue, Subject: o.GetKind() + " " + o.GetName()}}
}
