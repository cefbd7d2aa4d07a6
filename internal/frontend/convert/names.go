package convert

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
)

// Names holds the names that bylaws have taken.
type Names map[string]bool

// Take returns the first of the candidates that is free, or else the last with a number.
func (n Names) Take(candidates ...string) string {
	const room = validation.DNS1123SubdomainMaxLength - len("-99999")
	name := candidates[len(candidates)-1]
	for _, candidate := range candidates {
		if !n[candidate] {
			name = candidate
			break
		}
	}
	stem := strings.TrimRight(name[:min(len(name), room)], "-.")
	for number := 2; n[name] || len(name) > validation.DNS1123SubdomainMaxLength; number++ {
		name = stem + "-" + strconv.Itoa(number)
	}
	n[name] = true
	return name
}

// AvoidNames puts a prefix before the name of each bylaw that one of the others has, and of its
// ConfigMap. Violations still show the name of the original.
func (r *Result) AvoidNames(others []compile.Bylaw, prefix string) {
	names, taken := Names{}, map[string]bool{}
	for _, b := range slices.Concat(others, r.Bylaws) {
		names[b.Name] = true
	}
	for _, b := range others {
		taken[b.Key()] = true
	}
	for i, b := range r.Bylaws {
		if !taken[b.Key()] {
			continue
		}
		name := names.Take(prefix + "-" + b.Name)
		r.Bylaws[i].Name, r.Bylaws[i].Annotations = name, map[string]string{v1alpha1.AnnotationReportAs: b.ReportedName()}
		for _, configMap := range r.Objects {
			if p := b.Spec.Params; p != nil && p.ConfigMap != nil && p.ConfigMap.Namespace == configMap.GetNamespace() && p.ConfigMap.Name == configMap.GetName() {
				p.ConfigMap.Name = name
				configMap.SetName(name)
			}
		}
	}
}
