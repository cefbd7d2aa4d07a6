package gatekeeper

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

const engineRego = "Rego"

// regoSource is the source of the Rego engine.
type regoSource struct {
	Rego    string   `json:"rego"`
	Libs    []string `json:"libs"`
	Version string   `json:"version"`
}

// regoProgram is the Rego of a template.
type regoProgram struct {
	// at is the object that holds `rego` and `libs`.
	at     convert.Source
	source rego.Source
	parsed *rego.Template
}

// readRego finds a target's Rego. As in Gatekeeper, the field `rego` goes before the engine of that name.
func (t *translator) readRego(at convert.Source, target target) (*regoProgram, diag.List) {
	source := regoSource{Rego: target.Rego, Libs: target.Libs}
	var faults diag.List
	if engine := target.engine(engineRego); source.Rego == "" && engine >= 0 {
		at = at.Key("code").Index(engine).Key("source")
		faults = t.decodeSource(at, target.Code[engine].Source, &source)
	}
	if source.Version != "" {
		faults = append(faults, convert.OneOf(at.Key("version"), source.Version, "v0", "v1")...)
	}
	if strings.TrimSpace(source.Rego) == "" && faults == nil {
		faults = diag.List{at.Key("rego").Diagnostic(diag.Error, "missing-field", "the template has neither Rego nor a "+engineCEL+" engine", "")}
	}
	return &regoProgram{at: at, source: rego.Source{Modules: append([]string{source.Rego}, source.Libs...), V1: source.Version == "v1"}}, faults
}

func (p *regoProgram) parse() (faults diag.List) {
	parsed, found := rego.Parse(p.source)
	p.parsed = parsed
	for _, fault := range found {
		faults = append(faults, p.diagnostic(fault))
	}
	return faults
}

// diagnostic places a fault on its line of the file. Rego is written as a block, which starts below its key.
func (p *regoProgram) diagnostic(fault rego.Fault) diag.Diagnostic {
	at := p.at.Key("rego")
	if fault.Module > 0 {
		at = p.at.Key("libs").Index(fault.Module - 1)
	}
	remedy := ""
	if fault.ID == "needs-newer-kubernetes" {
		remedy = "pass the cluster's version as --kube-version"
	}
	d := at.Diagnostic(fault.Severity, fault.ID, fault.Message, remedy)
	if fault.Line > 0 {
		d.Message += fmt.Sprintf(" (line %d of the Rego)", fault.Line)
		if d.Line > 0 && strings.Contains(p.source.Modules[fault.Module], "\n") && !strings.HasSuffix(d.File, ".json") {
			d.Line += fault.Line
		}
	}
	return d
}

// compileRego returns the template's Rego as it holds for a constraint.
func (t *translator) compileRego(c constraint) compiled {
	program := c.template.rego
	found, fault := program.parsed.Compile(rego.Constraint{
		Parameters: c.Parameters, Kinds: c.Match.objectKinds(t.Catalog), Catalog: t.Catalog, Version: t.Version, AsWritten: t.Unchecked || t.expandsCustomKinds(), Synced: t.synced(),
		Deletes: slices.Contains(c.operations(), admissionv1.Delete), Expands: len(t.expansions) > 0, Trees: t.Trees,
	})
	if fault != nil {
		return compiled{faults: diag.List{program.diagnostic(*fault)}}
	}
	body := convert.Body{Differences: found.Differences}
	for _, rule := range found.Rules {
		body.Rules = append(body.Rules, convert.Rule{Rule: rule, At: program.at.Key("rego")})
	}
	if len(c.template.operations) == 0 && slices.ContainsFunc(found.Rules, judgesDeletions) {
		body.Differences = append(body.Differences,
			"the Rego has a rule for DELETE, which is not judged; if Gatekeeper's webhook was widened, add operations to the template")
	}
	return compiled{Body: body, lookups: found.Lookups, variables: found.Variables}
}

func judgesDeletions(rule v1alpha1.Rule) bool {
	return strings.Contains(rule.When, `request.operation == "DELETE"`) || strings.Contains(rule.Require, `request.operation != "DELETE"`)
}

// expandsCustomKinds reports whether Pods are made of a template that the API server keeps as it was written.
func (t *translator) expandsCustomKinds() bool {
	return slices.ContainsFunc(t.expansions, func(e expansion) bool {
		return slices.ContainsFunc(e.templates, func(template v1alpha1.PodTemplate) bool { return strings.Contains(template.Kind, ".") })
	})
}

// synced returns the kinds that the Config and the SyncSets put in data.inventory.
func (t *translator) synced() (kinds []runtimeschema.GroupVersionKind) {
	paths := map[string][]string{"Config": {"spec", "sync", "syncOnly"}, "SyncSet": {"spec", "gvks"}}
	for _, object := range t.Policies {
		if path := paths[object.GetKind()]; path != nil {
			entries, _, _ := unstructured.NestedSlice(object.Object, path...)
			for _, entry := range entries {
				var kind metav1.GroupVersionKind
				if fields, ok := entry.(map[string]any); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &kind) == nil {
					kinds = append(kinds, runtimeschema.GroupVersionKind(kind))
				}
			}
		}
	}
	return kinds
}

// objectKinds returns the kinds of the objects that a match selects, in each known version. It is empty if they may be any.
func (m match) objectKinds(catalog *schema.Catalog) []schema.Kind {
	var all []schema.Kind
	for _, k := range m.groupKinds() {
		if k.Group == wildcard || k.Kind == wildcard {
			return nil
		}
		if canBeGroup(k.Group) && kindName.MatchString(k.Kind) {
			all = append(all, kindsNamed(catalog, k.Group, k.Kind)...)
		}
	}
	return all
}

// kindsNamed returns the kinds of a group and a name.
func kindsNamed(catalog *schema.Catalog, group, name string) (kinds []schema.Kind) {
	for _, known := range catalog.Kinds() {
		if known.Group == group && known.Kind == name {
			kinds = append(kinds, known)
		}
	}
	unknown := schema.Kind{GroupVersionKind: runtimeschema.GroupVersionKind{Group: group, Kind: name}}
	switch {
	case len(kinds) > 0 && kinds[0].BuiltIn:
	case slices.ContainsFunc(subresources, func(c subresourceKind) bool { return c.group == group && c.kind == name }):
		unknown.Version = "v1"
		kinds = append(kinds, unknown)
	case !isStray(catalog, group, name):
		kinds = append(kinds, unknown) // Its version is left open, since a CRD may gain more.
	}
	return kinds
}
