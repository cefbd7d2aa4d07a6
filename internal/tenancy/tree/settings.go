package tree

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Settings are an installation's choices about trees. Most are flags of HNC's manager.
// Every regular expression must match a whole name or key.
type Settings struct {
	// ExcludedNamespaces stay out of all trees, as the system's own namespaces always do.
	ExcludedNamespaces []string `json:"excludedNamespaces,omitempty"`
	// IncludedNamespaceRegex, if set, keeps out of all trees the namespaces that it does not match.
	IncludedNamespaceRegex string `json:"includedNamespaceRegex,omitempty"`
	// ManagedLabels and ManagedAnnotations match the keys that tenants may set on namespaces.
	ManagedLabels      []string `json:"managedNamespaceLabels,omitempty"`
	ManagedAnnotations []string `json:"managedNamespaceAnnotations,omitempty"`
	// UnpropagatedLabels and UnpropagatedAnnotations are keys to leave out of copies.
	UnpropagatedLabels      []string `json:"unpropagatedLabels,omitempty"`
	UnpropagatedAnnotations []string `json:"unpropagatedAnnotations,omitempty"`
	// NoPropagationLabels holds KEY=VALUE. An object with such a label is never copied.
	NoPropagationLabels []string `json:"noPropagationLabels,omitempty"`

	// SelfService says where tenants may create subnamespaces. Empty is SelfServiceOpened.
	SelfService string `json:"selfService,omitempty"`
	// MaxSubnamespaces caps the subnamespaces of one tree. Zero is DefaultMaxSubnamespaces.
	MaxSubnamespaces int `json:"maxSubnamespaces,omitempty"`
}

// The values of Settings.SelfService.
const (
	SelfServiceOpened     = "opened"
	SelfServiceEverywhere = "everywhere"
)

// The bounds on what tenants can add to a tree.
const (
	// DefaultMaxSubnamespaces is the default of Settings.MaxSubnamespaces.
	DefaultMaxSubnamespaces = 1000
	// MaxDepth is the most ancestors that a tenant's new subnamespace may have.
	MaxDepth = 10
)

var systemNamespaces = []string{"bylaw-system", "hnc-system", "kube-node-lease", "kube-public", "kube-system"}

// ReservedKeys matches the keys on a namespace that are never managed, whatever the settings say.
var ReservedKeys = `^([^/]*\.)?(hnc\.x-k8s\.io|bylaw\.dev)/|^(` +
	regexp.QuoteMeta(corev1.LabelMetadataName) + `|` + regexp.QuoteMeta(corev1.LastAppliedConfigAnnotation) + `)$`

var reservedKeys = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(ReservedKeys) })

// Scope is Settings that have been checked and made ready for use.
type Scope struct {
	// Excluded lists, in order, every namespace that is excluded by name.
	Excluded []string
	// Included matches the other namespaces that may take part in a tree.
	Included *regexp.Regexp
	// Labels and Annotations match the managed keys.
	Labels, Annotations Keys
	// OpenEverywhere is true if tenants may create subnamespaces below any namespace.
	OpenEverywhere bool

	settings Settings
}

// Scope checks the settings. Its error names each flag at fault.
func (s Settings) Scope() (*Scope, error) {
	var faults []error
	whole := func(flag string, patterns ...string) *regexp.Regexp {
		var groups []string
		for _, pattern := range patterns {
			if _, err := regexp.Compile(pattern); err != nil {
				faults = append(faults, fmt.Errorf("--%s: %w", flag, err))
				continue
			}
			groups = append(groups, "(?:"+pattern+")")
		}
		compiled, err := regexp.Compile("^(?:" + strings.Join(groups, "|") + ")$")
		if err != nil {
			faults = append(faults, fmt.Errorf("--%s: %w", flag, err))
		}
		return compiled
	}
	scope := &Scope{
		Excluded:    sets.List(sets.New(systemNamespaces...).Insert(s.ExcludedNamespaces...)),
		Included:    whole(flagIncluded, cmp.Or(s.IncludedNamespaceRegex, ".*")),
		Labels:      Keys{whole(flagManagedLabel, s.ManagedLabels...)},
		Annotations: Keys{whole(flagManagedAnnotation, s.ManagedAnnotations...)},
		settings:    s,

		OpenEverywhere: s.SelfService == SelfServiceEverywhere,
	}
	if !slices.Contains([]string{"", SelfServiceOpened, SelfServiceEverywhere}, s.SelfService) {
		faults = append(faults, fmt.Errorf("--%s is %s or %s, not %q", flagSelfService, SelfServiceOpened, SelfServiceEverywhere, s.SelfService))
	}
	if s.MaxSubnamespaces < 0 {
		faults = append(faults, fmt.Errorf("--%s cannot be negative", flagMaxSubnamespaces))
	}
	for _, name := range s.ExcludedNamespaces {
		if len(content.IsDNS1123Label(name)) > 0 {
			faults = append(faults, fmt.Errorf("--%s: %q is not the name of a namespace; give the flag once for each", flagExcluded, name))
		}
	}
	for _, label := range s.NoPropagationLabels {
		if !strings.Contains(label, "=") {
			faults = append(faults, fmt.Errorf("--%s: %q is not of the form KEY=VALUE", flagNoPropagation, label))
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return scope, nil
}

// DefaultScope returns the scope of empty settings.
func DefaultScope() *Scope {
	scope, err := Settings{}.Scope()
	utilruntime.Must(err)
	return scope
}

// Includes reports whether a namespace of this name may take part in a tree.
func (s *Scope) Includes(namespace string) bool {
	return !slices.Contains(s.Excluded, namespace) && s.Included.MatchString(namespace)
}

// Keys is a set of managed label or annotation keys.
type Keys struct {
	// Pattern matches the keys that the settings list, among which ReservedKeys do not count.
	Pattern *regexp.Regexp
}

// Has reports whether a key is managed.
func (k Keys) Has(key string) bool {
	return key != "" && k.Pattern.MatchString(key) && !reservedKeys().MatchString(key)
}
