package generate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Settings is what classic rules and GeneratingPolicies both say of the objects that they make.
type Settings struct {
	// Policy and Rule name the source. A GeneratingPolicy has no rule.
	Policy, Rule string
	// Namespace is that of a namespaced policy.
	Namespace           string
	Synchronize, Orphan bool
	Triggers            v1alpha1.Triggers
	// AsWritten lets a trigger choose where a copy goes, as a policy's own tests expect.
	AsWritten bool
	// Differs notes how the bylaw departs from the policy.
	Differs func(format string, args ...any)
}

// Complete names the entries, and gives them the settings.
func (s Settings) Complete(name string, entries []v1alpha1.Generate) {
	for i := range entries {
		entry := &entries[i]
		if entry.Name = name; i > 0 {
			entry.Name = fmt.Sprintf("%s-%d", name, i+1)
		}
		entry.Triggers = s.Triggers
		entry.Adopt = map[string]string{"generate.kyverno.io/policy-name": s.Policy}
		if s.Rule != "" {
			entry.Adopt["generate.kyverno.io/rule-name"] = s.Rule
		}
		if !s.Synchronize {
			entry.Sync = new(false)
		}
		// A condition on other objects often asks whether the object is there already, and would delete what it has just made.
		entry.Prune = s.Synchronize && !strings.Contains(entry.When, "lookups.") && (entry.When == "" || !engine.Mentions(entry.Variables, "lookups."))
		// Kyverno keeps its clones when the policy is deleted.
		entry.Orphan = entry.Prune && (s.Orphan || entry.Copy != nil)
	}
}

// ownNamespace holds the ways to write the namespace that a trigger is in.
var ownNamespace = []string{"object.metadata.namespace", "request.namespace", `object.metadata.?namespace.orValue("")`, "namespaceObject.metadata.name"}

// Place sets the namespace of an entry's object or copy. It is a template, and isNamespace says that each trigger is a Namespace.
func (s Settings) Place(at fieldpath.Path, entry *v1alpha1.Generate, object map[string]any, namespace string, isNamespace bool) {
	source := strings.TrimSuffix(strings.TrimPrefix(namespace, "${"), "}")
	own := source != namespace && (slices.Contains(ownNamespace, source) || isNamespace && source == "object.metadata.name")
	if s.Namespace != "" && (!own && namespace != s.Namespace || entry.Copy != nil && entry.Copy.Namespace != s.Namespace) {
		symbolic.RejectAt(at, "invalid-value", "a policy in the namespace %s may copy and generate only there", s.Namespace)
	}
	if own {
		namespace = ""
	} else if strings.Contains(namespace, "${") {
		if entry.Copy != nil && !s.AsWritten {
			symbolic.RefuseAt(at, "unsupported-generation", "the trigger chooses the namespace of the copy, so whoever writes a trigger could have the source sent anywhere; "+
				"write the entry with `namespaces` to say where it may go")
		}
		entry.Namespaces = []string{"*"}
		s.Differs("values of the trigger choose the namespace of the object; list in `namespaces` those that it may go to")
	}
	if entry.Copy != nil {
		if namespace != "" {
			entry.Copy.To = cmp.Or(entry.Copy.To, &v1alpha1.CopyTarget{})
			entry.Copy.To.Namespace = namespace
		}
		return
	}
	unstructured.RemoveNestedField(object, "metadata", "namespace")
	if namespace != "" {
		setMetadata(at, object, "namespace", namespace)
	}
	raw, _ := json.Marshal(object) // It was read from JSON.
	entry.Object = &runtime.RawExtension{Raw: raw}
}

func setMetadata(at fieldpath.Path, object map[string]any, key, value string) {
	if err := unstructured.SetNestedField(object, value, "metadata", key); err != nil {
		symbolic.RefuseAt(at, "unsupported-generation", "the metadata must be written out, field by field")
	}
}

// kindOf spells an apiVersion and a kind as a match does.
func kindOf(apiVersion, kind string) string {
	if apiVersion == "" || apiVersion == "v1" {
		return kind
	}
	return apiVersion + "/" + kind
}
