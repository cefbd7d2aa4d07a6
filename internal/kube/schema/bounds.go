package schema

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// OverBudget reports whether the fault is that CEL in a CRD may cost more than the API server allows.
func (f Fault) OverBudget() bool {
	return strings.Contains(f.Message, "exceeds budget by factor") || strings.Contains(f.Message, "contributed to estimated rule")
}

// nameMissingBounds adds to the server's advice, which is to add bounds, where they are needed.
// The path of such a fault is spec.versions[i].schema.openAPIV3Schema, a node, x-kubernetes-validations[j] and a field.
func nameMissingBounds(fault *Fault, crd *apiextensionsv1.CustomResourceDefinition) {
	const before, after = 5, 3
	if !fault.OverBudget() || len(fault.Path) < before+after {
		return
	}
	node := crd.Spec.Versions[fault.Path[2].Index].Schema.OpenAPIV3Schema
	var path fieldpath.Path
	var bounds []string
	for steps := fault.Path[before : len(fault.Path)-after]; len(steps) > 0; steps = steps[1:] {
		switch steps[0].Key {
		case "properties":
			steps = steps[1:]
			node, path = new(node.Properties[steps[0].Key]), path.Key(steps[0].Key)
		case "items":
			if node.MaxItems == nil {
				bounds = append(bounds, "maxItems to "+path.String())
			}
			node, path = node.Items.Schema, path.Each()
		case "additionalProperties":
			if node.MaxProperties == nil {
				bounds = append(bounds, "maxProperties to "+path.String())
			}
			node, path = node.AdditionalProperties.Schema, path.Each()
		default:
			return
		}
	}
	rule := node.XValidations[fault.Path[len(fault.Path)-2].Index]
	if fault.Bounds = slices.Concat(bounds, boundsWithin(node, path, rule)); len(fault.Bounds) > 0 {
		fault.Message += "; add " + strings.Join(fault.Bounds, ", ")
	}
}

var word = regexp.MustCompile(`\w+`)

// boundsWithin returns the bounds at or below a node that a rule's cost depends on. It gives every
// value that the rule may read a bound, and then lifts one at a time to see whether the estimate rises.
func boundsWithin(node *apiextensionsv1.JSONSchemaProps, path fieldpath.Path, rule apiextensionsv1.ValidationRule) []string {
	structural, err := toStructural(node)
	if err != nil {
		return nil
	}
	structural.XValidations = apiextensionsv1.ValidationRules{rule}
	trial := boundTrial{words: word.FindAllString(rule.Rule+" "+rule.MessageExpression, -1)}
	trial.bound(structural, path)
	bounded := estimatedCost(structural, len(path) == 0)
	var bounds []string
	for _, added := range trial.added {
		*added.size = 1 << 16
		if estimatedCost(structural, len(path) == 0) > bounded {
			bounds = append(bounds, added.advice)
		}
		*added.size = trialSize
	}
	return bounds
}

const trialSize = 16

type boundTrial struct {
	words []string
	added []trialBound
}

type trialBound struct {
	size   *int64
	advice string
}

func (t *boundTrial) bound(node *structuralschema.Structural, path fieldpath.Path) {
	if node.ValueValidation == nil {
		node.ValueValidation = &structuralschema.ValueValidation{}
	}
	limits := node.ValueValidation
	add := func(limit **int64, keyword string) {
		if *limit == nil {
			*limit = new(int64(trialSize))
			t.added = append(t.added, trialBound{size: *limit, advice: keyword + " to " + path.String()})
		}
	}
	switch {
	case node.Items != nil:
		add(&limits.MaxItems, "maxItems")
		t.bound(node.Items, path.Each())
	case node.AdditionalProperties != nil && node.AdditionalProperties.Structural != nil:
		add(&limits.MaxProperties, "maxProperties")
		t.bound(node.AdditionalProperties.Structural, path.Each())
	case node.Type == "string" && len(limits.Enum) == 0 || node.XIntOrString:
		add(&limits.MaxLength, "maxLength")
	}
	for _, name := range slices.Sorted(maps.Keys(node.Properties)) {
		if escaped, _ := apiservercel.Escape(name); slices.Contains(t.words, name) || slices.Contains(t.words, escaped) {
			inner := node.Properties[name]
			t.bound(&inner, path.Key(name))
			node.Properties[name] = inner
		}
	}
}

// estimatedCost returns the worst cost of one evaluation of the node's own rules.
func estimatedCost(node *structuralschema.Structural, isRoot bool) (cost uint64) {
	results, _ := cel.Compile(node, model.SchemaDeclType(node, isRoot || node.XEmbeddedResource), celconfig.PerCallLimit,
		environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()), cel.StoredExpressionsEnvLoader())
	for _, result := range results {
		cost += result.MaxCost + result.MessageExpressionMaxCost
	}
	return cost
}
