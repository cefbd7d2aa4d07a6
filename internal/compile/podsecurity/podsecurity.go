// Package podsecurity states the Pod Security Standards as CEL trees, for every level and version,
// in the CEL that Kubernetes 1.30 accepts.
package podsecurity

import (
	"cmp"
	"fmt"
	"slices"

	psa "k8s.io/pod-security-admission/api"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Check is one demand of a standard.
type Check struct {
	// ID is unique among the checks of a standard, and is a CEL identifier.
	ID string
	// Field leads from a Pod to the values to judge, as the field of a rule does. An absent value passes.
	Field fieldpath.Path
	// At leads from such a value to the place to report.
	At fieldpath.Path
	// Holds (a bool) and Message (a string) read the value as `self` and the Pod as `object`.
	Holds, Message expr.Expr
}

// Checks returns the checks of a standard, less what its exclusions exempt.
func Checks(spec v1alpha1.PodSecurity) ([]Check, error) {
	wanted, err := parseStandard(spec)
	if err != nil {
		return nil, err
	}
	exclusions, err := parseExclusions(spec.Exclude)
	if err != nil {
		return nil, err
	}
	// Volume Types covers HostPath Volumes, unless an exclusion opens it.
	wanted.volumeTypesExcluded = slices.ContainsFunc(exclusions, func(e exclusion) bool { return e.control == volumeTypesTitle })

	var checks []Check
	for _, control := range controls {
		for _, demand := range control.demands(wanted) {
			checks = append(checks, demand.checks(control.title, exclusions)...)
		}
	}
	return checks, nil
}

// standard is a level at a version.
type standard struct {
	restricted          bool
	version             psa.Version
	volumeTypesExcluded bool
}

func parseStandard(spec v1alpha1.PodSecurity) (standard, error) {
	level := psa.Level(spec.Level)
	if level != psa.LevelBaseline && level != psa.LevelRestricted {
		return standard{}, fmt.Errorf("the level is %q; write baseline or restricted", spec.Level)
	}
	version, err := psa.ParseVersion(cmp.Or(spec.Version, psa.VersionLatest))
	if err != nil {
		return standard{}, fmt.Errorf("the version is %q; write latest, or a minor version such as v1.34", spec.Version)
	}
	return standard{restricted: level == psa.LevelRestricted, version: version}, nil
}

// since reports whether the standard is that of Kubernetes 1.minor or later.
func (s standard) since(minor int) bool { return !s.version.Older(psa.MajorMinorVersion(1, minor)) }

// windows is true of the Pods that the restricted level exempts from its controls for Linux.
func (s standard) windows() expr.Expr {
	return expr.And(expr.Bool(s.restricted && s.since(25)), expr.Template(`object.?spec.?os.?name.orValue("") == "windows"`))
}

// userNamespace is true of the Pods whose root user the standard knows to be no root on the node.
func (s standard) userNamespace() expr.Expr {
	return expr.And(expr.Bool(s.since(35)), expr.Template(`object.?spec.?hostUsers.orValue(true) == false`))
}

// control is a row of the standard's tables.
type control struct {
	title   string
	demands func(standard) []demand
}

const volumeTypesTitle = "Volume Types"

var controls = []control{
	{"HostProcess", hostProcess},
	{"Host Namespaces", hostNamespaces},
	{"Privileged Containers", privileged},
	{"Capabilities", capabilities},
	{"HostPath Volumes", hostPathVolumes},
	{"Host Ports", hostPorts},
	{"Host Probes / Lifecycle Hooks", hostProbes},
	{"AppArmor", appArmor},
	{"SELinux", seLinux},
	{"/proc Mount Type", procMount},
	{"Seccomp", seccomp},
	{"Sysctls", sysctls},
	{volumeTypesTitle, volumeTypes},
	{"Privilege Escalation", privilegeEscalation},
	{"Running as Non-root", runAsNonRoot},
	{"Running as Non-root user", runAsUser},
}
