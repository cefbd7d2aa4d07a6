// Package gatekeeper turns Gatekeeper's constraints into bylaws, by the CEL or the Rego of their templates.
//
// It follows Gatekeeper's webhook as it is installed by default, and not the
// ValidatingAdmissionPolicies that Gatekeeper can generate, which know less of a constraint's match.
package gatekeeper

import (
	"fmt"
	"slices"
	"strings"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

const (
	groupSuffix      = ".gatekeeper.sh"
	groupTemplates   = "templates" + groupSuffix
	groupConstraints = "constraints" + groupSuffix
	groupMutations   = "mutations" + groupSuffix
	groupExternal    = "externaldata" + groupSuffix
)

// Reads reports whether Translate takes objects of the kind.
func Reads(kind runtimeschema.GroupVersionKind) bool {
	return strings.HasSuffix(kind.Group, groupSuffix)
}

type translator struct {
	convert.Input
	convert.Result
	lowerer *convert.Lowerer
	names   convert.Names
	// templates holds each template by the kind of its constraints.
	templates  map[string]*template
	exemptions []v1alpha1.Match
	expansions []expansion
	// unmutated holds the namespaces that the Config keeps from mutators.
	unmutated []string
}

// Translate makes a bylaw of each constraint. Gatekeeper's Config and its ExpansionTemplates for
// Pods apply to them all.
func Translate(in convert.Input) convert.Result {
	t := &translator{Input: in, lowerer: convert.NewLowerer(in.Version), names: convert.Names{}, templates: map[string]*template{}}
	var kinds []string
	for _, object := range in.Policies {
		kinds = convert.Union(kinds, object.GetKind())
	}
	var constraints, mutators []*manifest.Object
	var templates []*template
	for _, kind := range kinds {
		for _, object := range t.Distinct(in.Policies, kind) {
			switch group := object.GroupVersionKind().Group; {
			case group == groupConstraints:
				constraints = append(constraints, object)
			case group == groupMutations:
				mutators = append(mutators, object)
			case group == groupTemplates && kind == "ConstraintTemplate":
				templates = append(templates, t.readTemplate(object))
			default:
				t.readOther(object)
			}
		}
	}
	t.lowerTemplates(templates)
	t.translateAll(constraints)
	for _, template := range templates {
		t.accountUnused(template)
	}
	validating := len(t.Bylaws)
	t.translateMutators(mutators)
	t.followWebhook("validation"+groupSuffix, t.Bylaws[:validating])
	t.followWebhook("mutation"+groupSuffix, t.Bylaws[validating:])
	return t.Result
}

func (t *translator) readOther(object *manifest.Object) {
	at := convert.At(object)
	switch group, kind := object.GroupVersionKind().Group, object.GetKind(); {
	case kind == "Config":
		t.readConfig(object)
	case kind == "ExpansionTemplate":
		t.readExpansion(object)
	case group == groupExternal:
		t.RefuseKind(object, "unsupported-lookup", "lookups of external data")
	case slices.Contains([]string{"SyncSet", "Connection", "GVKManifest", "Suite"}, kind) || group == "status"+groupSuffix:
		t.Skipped(at, "", "a "+kind+" decides no request, so it needs no bylaw")
	default:
		t.Refused(at, "", at.Key("kind").Diagnostic(diag.Error, "unknown-kind", fmt.Sprintf("Gatekeeper has no kind %s in %s", kind, group), ""))
	}
}
