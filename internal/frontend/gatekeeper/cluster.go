package gatekeeper

import (
	"cmp"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

type configSpec struct {
	Match []struct {
		Processes          []string `json:"processes"`
		ExcludedNamespaces []string `json:"excludedNamespaces"`
	} `json:"match"`
	Sync       map[string]any `json:"sync"`
	Validation map[string]any `json:"validation"`
	Readiness  map[string]any `json:"readiness"`
}

// ownNamespace returns the namespace that Gatekeeper runs in. Anyone can make a Deployment like its
// own, so another than the usual one counts only if it is the only one.
func (t *translator) ownNamespace() string {
	const usual = "gatekeeper-system"
	var found []string
	for _, o := range t.Context {
		if o.GetKind() == "Deployment" && o.GetLabels()["gatekeeper.sh/operation"] == "webhook" {
			found = append(found, cmp.Or(o.GetNamespace(), usual))
		}
	}
	if found = slices.Compact(found); len(found) == 1 {
		return found[0]
	}
	return usual
}

func (t *translator) readConfig(object *manifest.Object) {
	spec, ok := convert.Decode[configSpec](&t.Result, object)
	if !ok {
		return
	}
	at := convert.At(object)
	if own := t.ownNamespace(); object.GetName() != "config" || cmp.Or(object.GetNamespace(), own) != own {
		t.Skipped(at, "", "Gatekeeper reads only the Config named config in its own namespace, "+own+"; if it runs elsewhere, give its Deployment with --with")
		return
	}
	var differences []string
	for i, entry := range spec.Match {
		if faults := checkNames(at.Key("spec", "match").Index(i).Key("excludedNamespaces"), entry.ExcludedNamespaces...); faults != nil {
			t.Refused(at, "", faults...)
			return
		}
		covers := func(process string) bool {
			return slices.Contains(entry.Processes, process) || slices.Contains(entry.Processes, wildcard)
		}
		if covers("webhook") && len(entry.ExcludedNamespaces) > 0 {
			t.exemptions = append(t.exemptions, convert.InNamespaces(entry.ExcludedNamespaces))
		}
		if covers("mutation-webhook") {
			t.unmutated = append(t.unmutated, entry.ExcludedNamespaces...)
		}
		if covers("webhook") != covers("audit") {
			differences = []string{"reports leave out the namespaces that admission does, and no others"}
		}
	}
	t.Converted(at, "", differences...)
}

// The values of a match's source.
const (
	sourceAll       = "All"
	sourceOriginal  = "Original"
	sourceGenerated = "Generated"
)

type expansionSpec struct {
	ApplyTo []struct {
		Groups   []string `json:"groups"`
		Versions []string `json:"versions"`
		Kinds    []string `json:"kinds"`
	} `json:"applyTo"`
	TemplateSource    string                  `json:"templateSource"`
	GeneratedGVK      metav1.GroupVersionKind `json:"generatedGVK"`
	EnforcementAction string                  `json:"enforcementAction"`
}

// expansion is an ExpansionTemplate that makes Pods.
type expansion struct {
	name      string
	templates []v1alpha1.PodTemplate
	// action is empty unless it overrides those of the constraints.
	action v1alpha1.Action
}

func (t *translator) readExpansion(object *manifest.Object) {
	spec, ok := convert.Decode[expansionSpec](&t.Result, object)
	if !ok {
		return
	}
	at, e := convert.At(object), expansion{name: object.GetName()}
	var faults diag.List
	if spec.EnforcementAction != "" {
		e.action, faults = action(at.Key("spec"), spec.EnforcementAction, nil, false)
	}
	if spec.GeneratedGVK.Group != "" || spec.GeneratedGVK.Kind != "Pod" {
		faults = append(faults, at.Key("spec", "generatedGVK").Diagnostic(diag.Unsupported, "unsupported-expansion",
			fmt.Sprintf("a bylaw judges the templates of Pods, and not those of a %s", spec.GeneratedGVK.Kind), ""))
	}
	if faults != nil {
		t.Refused(at, "", faults...)
		return
	}
	for _, to := range spec.ApplyTo {
		for _, group := range to.Groups {
			for _, kind := range to.Kinds {
				if !isStray(t.Catalog, group, kind) {
					e.templates = append(e.templates, v1alpha1.PodTemplate{Kind: cmp.Or(group, "core") + "/" + kind, Path: spec.TemplateSource})
				}
			}
		}
	}
	t.expansions = append(t.expansions, e)
	t.Converted(at, "")
}

// drafts returns the bylaws of a constraint, with their matches and actions. Each is named by the
// suffix that tells it from the others.
func (t *translator) drafts(c constraint) []*convert.Draft {
	var drafts []*convert.Draft
	add := func(suffix string, found targets, action v1alpha1.Action) *convert.Draft {
		d := convert.NewDraft(t.Input, convert.At(c.at.Object), suffix)
		d.Spec.Action = action
		if c.Match.apply(d, c.at.Key("match"), found, c.operations()) {
			drafts = append(drafts, d)
		}
		d.Spec.Exclude = append(d.Spec.Exclude, t.exemptions...)
		return d
	}
	found := c.Match.targets(t.Catalog, slices.Contains(c.operations(), admissionv1.Connect))
	var original *convert.Draft
	if c.Match.Source != sourceGenerated {
		original = add("", found, c.action)
	}
	// Whatever matches Pods matches their ephemeral containers.
	if c.Match.Source == sourceOriginal || !slices.Contains(found.resources, "pods/ephemeralcontainers") {
		return drafts
	}
	for _, e := range t.expansions {
		action, d := cmp.Or(e.action, c.action), original
		if len(e.templates) == 0 {
			continue
		}
		if d == nil || action != c.action || !slices.Contains(found.resources, "pods") {
			d = add("-"+e.name, targets{resources: []string{"pods"}}, action)
			// In an exclusion, Pod stands for the templates too, so the request has to tell.
			d.Spec.Match.Conditions = append(d.Spec.Match.Conditions, v1alpha1.Condition{Name: "generated", Expression: `request.kind.kind != "Pod"`})
		}
		d.Spec.PodTemplates = append(d.Spec.PodTemplates, e.templates...)
	}
	return drafts
}
