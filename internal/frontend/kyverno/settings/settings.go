// Package settings reads what a Kyverno installation does beyond its policies: the requests that its
// ConfigMap leaves out, and the flags that decide which PolicyExceptions count.
package settings

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// Settings is the configuration of one Kyverno installation. The zero value leaves nothing out.
type Settings struct {
	// ConfigMap is nil if none was supplied, and the rest is then assumed.
	ConfigMap *manifest.Object
	// Filters holds the resourceFilters.
	Filters []Filter
	// Excluded holds the users whose requests are not judged, unless they are among Included.
	Excluded, Included Users
	// Webhook selects the requests that the API server sends to Kyverno.
	Webhook Webhook
	// DefaultRegistry is that of an image that names none. It is empty for docker.io.
	DefaultRegistry string
	// Flags is nil if the admission controller's Deployment was not supplied.
	Flags *Flags
}

// Filter is an entry of resourceFilters. Namespace and Name are globs.
type Filter struct {
	Kind            Kind
	Namespace, Name string
}

// Users holds globs for the users of requests.
type Users struct{ Names, Groups, Roles []string }

// Webhook holds what the ConfigMap adds to each of Kyverno's webhooks.
type Webhook struct {
	NamespaceSelector *metav1.LabelSelector        `json:"namespaceSelector"`
	ObjectSelector    *metav1.LabelSelector        `json:"objectSelector"`
	MatchConditions   []admissionv1.MatchCondition `json:"-"`
}

// usualName is that of Kyverno's namespace, its ConfigMap and its container.
const usualName = "kyverno"

// ChartNamespaces holds the namespaces that Kyverno's chart leaves out.
var ChartNamespaces = []string{"kube-system", "kube-public", "kube-node-lease", usualName}

// ChartGroup is the group whose requests Kyverno's chart leaves out.
const ChartGroup = "system:nodes"

// Of returns the settings under which the policies of an input are translated.
func Of(in convert.Input) (Settings, diag.List) {
	if in.AsWritten {
		return Settings{}, nil
	}
	return Read(in.Context)
}

// Read finds Kyverno's ConfigMap and the Deployment of its admission controller among some objects.
// Without the ConfigMap it assumes the namespaces and the group that the chart leaves out.
func Read(objects []*manifest.Object) (Settings, diag.List) {
	flags, faults := readFlags(objects)
	configMap, ambiguous := findConfigMap(objects, flags)
	s := Settings{ConfigMap: configMap, Flags: flags}
	if faults = append(faults, ambiguous...); s.ConfigMap != nil {
		faults = append(faults, s.readConfigMap()...)
		return s, faults
	}
	for _, namespace := range ChartNamespaces {
		s.Filters = append(s.Filters, Filter{Kind: Kind{wildcard, wildcard, wildcard, wildcard}, Namespace: namespace, Name: wildcard})
	}
	s.Excluded.Groups = []string{ChartGroup}
	return s, faults
}

// findConfigMap prefers the ConfigMap in Kyverno's own namespace, since anyone can make one of that name elsewhere.
func findConfigMap(objects []*manifest.Object, flags *Flags) (*manifest.Object, diag.List) {
	namespace, name := usualName, usualName
	if flags != nil {
		namespace, name = cmp.Or(flags.Namespace, namespace), flags.ConfigMap
	}
	var elsewhere []*manifest.Object
	for _, o := range slices.Backward(objects) {
		labels := o.GetLabels()
		fromChart := labels["app.kubernetes.io/component"] == "config" && strings.Contains(labels["app.kubernetes.io/part-of"], usualName)
		_, hasFilters, _ := unstructured.NestedString(o.Object, "data", "resourceFilters")
		switch {
		case o.GetAPIVersion() != "v1" || o.GetKind() != "ConfigMap" || o.GetName() != name && (flags != nil || !fromChart || !hasFilters):
		case cmp.Or(o.GetNamespace(), namespace) == namespace:
			return o, nil
		case flags == nil && hasFilters:
			elsewhere = append(elsewhere, o)
		}
	}
	switch len(elsewhere) {
	case 0:
		return nil, nil
	case 1:
		return elsewhere[0], nil
	}
	return nil, diag.List{convert.At(elsewhere[0]).Diagnostic(diag.Error, "duplicate-name",
		fmt.Sprintf("this ConfigMap and the one at %s both look like Kyverno's", elsewhere[1].Position()), "supply only the one that Kyverno reads")}
}

var filterEntry = regexp.MustCompile(`\[([^\[\]]*)\]`)

func (s *Settings) readConfigMap() diag.List {
	var configMap corev1.ConfigMap
	faults := s.ConfigMap.Decode(&configMap)
	data := configMap.Data
	invalid := func(key string, err error) {
		if err != nil {
			faults = append(faults, convert.At(s.ConfigMap, "data", key).Diagnostic(diag.Error, "invalid-value", "Kyverno cannot read this setting: "+err.Error(), ""))
		}
	}
	for _, entry := range filterEntry.FindAllStringSubmatch(data["resourceFilters"], -1) {
		// An entry with fewer parts asks for an empty name, which no object has.
		if parts := strings.Split(entry[1], ","); len(parts) == 3 {
			if kind, ok := ParseKind(parts[0]); ok {
				s.Filters = append(s.Filters, Filter{Kind: kind, Namespace: parts[1], Name: parts[2]})
			}
		}
	}
	s.Excluded.Names, s.Included.Names = splitNegated(data["excludeUsernames"])
	s.Excluded.Groups, s.Included.Groups = splitNegated(data["excludeGroups"])
	s.Excluded.Roles, s.Included.Roles = splitNegated(data["excludeRoles"] + "," + data["excludeClusterRoles"])
	if registry := data["defaultRegistry"]; registry != "docker.io" {
		s.DefaultRegistry = registry
	}
	// Kyverno had a list of one here until 1.13.
	if text := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(data["webhooks"]), "["), "]"); text != "" {
		invalid("webhooks", json.Unmarshal([]byte(text), &s.Webhook))
	}
	if text := data["matchConditions"]; text != "" {
		invalid("matchConditions", json.Unmarshal([]byte(text), &s.Webhook.MatchConditions))
	}
	return faults
}

// splitNegated splits a list at its commas, and sets apart the entries that start with !.
func splitNegated(list string) (plain, negated []string) {
	for entry := range strings.SplitSeq(list, ",") {
		entry, isNegated := strings.CutPrefix(strings.TrimSpace(entry), "!")
		switch entry = strings.TrimSpace(entry); {
		case entry == "":
		case isNegated:
			negated = append(negated, entry)
		default:
			plain = append(plain, entry)
		}
	}
	return plain, negated
}
