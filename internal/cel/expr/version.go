package expr

import (
	"fmt"
	"regexp"
	"strconv"
)

// Version is the minor version of a Kubernetes 1.x API server. The zero value means DefaultVersion.
type Version int

// The versions that bylaw compiles for.
const (
	OldestVersion  Version = 30
	DefaultVersion Version = 34
	// NewestVersion is the newest whose CEL is known. Newer servers get the same output.
	NewestVersion Version = 37
)

// Feature is the first version whose API server accepts a part of CEL in a new policy. A server
// accepts the libraries of the release before its own, so that it can be rolled back.
type Feature Version

// The parts of CEL that not every supported version has.
const (
	IPAndCIDR        Feature = 31
	NamedFormats     Feature = 32
	TwoVariableLoops Feature = 33
	Semver           Feature = 34
	// ListExtensions are flatten, distinct, sort, slice, reverse and lists.range.
	ListExtensions Feature = 35
	// StrictOrValue makes x.orValue(y) an error where x is no optional. Before, it gives x.
	StrictOrValue Feature = 37
)

var versionText = regexp.MustCompile(`^v?1\.([0-9]{1,3})([.+-].*)?$`)

// ParseVersion reads a version such as 1.34 or v1.34.3-eks.
func ParseVersion(text string) (Version, error) {
	found := versionText.FindStringSubmatch(text)
	if found == nil {
		return 0, fmt.Errorf("%q is not a Kubernetes version such as %s", text, DefaultVersion)
	}
	minor, err := strconv.Atoi(found[1])
	if err != nil || Version(minor) < OldestVersion {
		return 0, fmt.Errorf("version %s has no stable ValidatingAdmissionPolicy; the oldest supported is %s", text, OldestVersion)
	}
	return min(Version(minor), NewestVersion), nil
}

// Minor returns the minor version.
func (v Version) Minor() int {
	if v == 0 {
		return int(DefaultVersion)
	}
	return int(v)
}

// Has reports whether a server of this version accepts the feature.
func (v Version) Has(feature Feature) bool { return v.Minor() >= int(feature) }

// String returns the version in the form 1.34.
func (v Version) String() string { return fmt.Sprintf("1.%d", v.Minor()) }
