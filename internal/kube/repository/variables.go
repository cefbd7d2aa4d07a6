package repository

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// VariableName matches the names that Flux allows.
var VariableName = regexp.MustCompile(`^[_a-zA-Z][_a-zA-Z0-9]*$`)

// variable matches $${, which stands for ${, and a variable with its operator and argument. The argument may hold variables.
var variable = regexp.MustCompile(`\$\$\{|\$\{([_a-zA-Z][_a-zA-Z0-9]*)(?:(:?[=-]|[:/#%^,])((?:\$\{[^{}]*\}|[^{}])*))?\}`)

// substitution fills in the variables of one object.
type substitution struct {
	object *manifest.Object
	// given and delivered hold the values of the command line and of Flux.
	given, delivered map[string]string
	// certain is true if Flux is known to substitute. Otherwise ${X} may be meant for a shell or a program.
	certain bool
	// keepUnset leaves a variable with no value as text.
	keepUnset bool
}

// substitute does what Flux's postBuild does, except that a variable with no value is hidden, and not empty:
// the value may come from a Secret in the cluster.
func (r *repository) substitute(o *manifest.Object, d *delivery) {
	s := substitution{object: o, given: r.Variables, keepUnset: r.Policies}
	if d != nil {
		s.delivered, s.certain = d.Variables, d.Variables != nil
	}
	const optOut = fluxGroup + "/substitute"
	if !mentionsVariable(o.Object) || o.GetAnnotations()[optOut] == "disabled" || o.GetLabels()[optOut] == "disabled" {
		return
	}
	// A bylaw's messages have their own ${…}.
	s.keepUnset = s.keepUnset || o.GroupVersionKind().Group == v1alpha1.GroupVersion.Group
	kind := schema.BuiltIn().Type(schema.Kind{GroupVersionKind: o.GroupVersionKind()})
	s.renameKeys(o.Object)
	replaceStrings(o.Object, nil, func(path fieldpath.Path, text string) any {
		expanded, unset := s.expand(text, isScript(path, text))
		if unset != "" && !s.keepUnset && (s.certain || !isFreeText(path, text)) {
			o.Hidden = append(o.Hidden, manifest.Hidden{Path: slices.Clone(path), Variable: unset})
		}
		if expanded == text || unset != "" {
			return expanded
		}
		t, _ := kind.At(path)
		return retype(text, expanded, t.Shape() == schema.String || path[0].Key == "metadata")
	})
}

func mentionsVariable(value any) bool {
	switch value := value.(type) {
	case string:
		return strings.Contains(value, "${")
	case []any:
		return slices.ContainsFunc(value, mentionsVariable)
	case map[string]any:
		for key, inner := range value {
			if strings.Contains(key, "${") || mentionsVariable(inner) {
				return true
			}
		}
	}
	return false
}

func (s substitution) renameKeys(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			s.renameKeys(item)
		}
	case map[string]any:
		renamed := map[string]string{}
		for key, inner := range value {
			s.renameKeys(inner)
			if expanded, _ := s.expand(key, false); expanded != key {
				renamed[key] = expanded
			}
		}
		for key, expanded := range renamed {
			value[expanded] = value[key]
			delete(value, key)
		}
	}
}

// expand returns a text with its variables replaced, and the name of the first that had to stay.
// In a script, a default is taken to be the shell's.
func (s substitution) expand(text string, script bool) (expanded, unset string) {
	if !strings.Contains(text, "${") {
		return text, ""
	}
	expanded = variable.ReplaceAllStringFunc(text, func(written string) string {
		parts := variable.FindStringSubmatch(written)
		name, operator, argument := parts[1], parts[2], parts[3]
		hasDefault := strings.ContainsAny(operator, "=-")
		value, set := s.value(name)
		switch {
		case name == "" && (s.certain || len(s.given) > 0):
			return "${"
		case name == "":
			return written
		case set && (operator == "" || hasDefault && value != ""):
			return value
		case hasDefault && (s.certain || !script && !s.keepUnset):
			s.object.Defaulted = append(s.object.Defaulted, name)
			value, inner := s.expand(argument, script)
			unset = cmp.Or(unset, inner)
			return value
		}
		unset = cmp.Or(unset, name)
		return written
	})
	return expanded, unset
}

func (s substitution) value(name string) (string, bool) {
	if value, set := s.given[name]; set {
		return value, true
	}
	// A Flux Kustomization may hand on a variable that had no value itself.
	value, set := s.delivered[name]
	return value, set && !variable.MatchString(value)
}

// isScript reports whether a shell may read a text.
func isScript(path fieldpath.Path, text string) bool {
	return strings.Contains(text, "\n") || under(path, "command", "args")
}

// isFreeText reports whether a program other than Kubernetes may read a text.
func isFreeText(path fieldpath.Path, text string) bool {
	return isScript(path, text) || under(path, "env", "annotations", "data", "stringData", "description")
}

func under(path fieldpath.Path, keys ...string) bool {
	return slices.ContainsFunc(path, func(step fieldpath.Step) bool { return slices.Contains(keys, step.Key) })
}

// retype reads a value again as YAML, as Flux does: ${REPLICAS} becomes a number. It stays text where the schema wants text.
func retype(written, expanded string, wantsText bool) any {
	var value any
	data, err := yaml.YAMLToJSON([]byte(expanded))
	if err != nil || !strings.HasPrefix(written, "${") || strings.Contains(written, "\n") || withinLimits([]byte(expanded)) != nil || utiljson.Unmarshal(data, &value) != nil {
		return expanded
	}
	_, isText := value.(string)
	if quoted := strings.HasPrefix(expanded, `"`) || strings.HasPrefix(expanded, "'"); isText && quoted || !isText && !wantsText {
		return value
	}
	return expanded
}
