package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// fault is a diagnostic that does not yet know its bylaw, so that equal bylaws can share it.
type fault struct {
	id       string
	severity diag.Severity
	at       fieldpath.Path
	message  string
	remedy   string
}

type faults struct{ list []*fault }

func (f *faults) errorf(id string, at fieldpath.Path, format string, args ...any) *fault {
	return f.add(&fault{id: id, severity: diag.Error, at: at, message: fmt.Sprintf(format, args...)})
}

func (f *faults) warnf(id string, at fieldpath.Path, format string, args ...any) *fault {
	return f.add(&fault{id: id, severity: diag.Warning, at: at, message: fmt.Sprintf(format, args...)})
}

// add records a fault once, however many kinds it is found on.
func (f *faults) add(found *fault) *fault {
	if !slices.ContainsFunc(f.list, func(known *fault) bool {
		return known.message == found.message && slices.Equal(known.at, found.at)
	}) {
		f.list = append(f.list, found)
	}
	return found
}

func (f *faults) failed() bool {
	return slices.ContainsFunc(f.list, func(found *fault) bool { return found.severity == diag.Error })
}

// diagnostics places the faults in a bylaw.
func (f *faults) diagnostics(b Bylaw) diag.List {
	var list diag.List
	for _, found := range f.list {
		list = append(list, diag.Diagnostic{
			ID: found.id, Severity: found.severity, Position: b.Locate.At(found.at),
			Policy: b.Key(), Path: found.at.String(), Message: found.message, Remedy: found.remedy,
		})
	}
	return list
}

// oneOf checks an enumerated field, which may be empty.
func oneOf[T ~string](f *faults, at fieldpath.Path, value T, allowed ...T) {
	if value == "" || slices.Contains(allowed, value) {
		return
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	f.errorf("invalid-value", at, "%q is not one of %s", value, strings.Join(names, ", "))
}

// uniqueName checks the name of a list entry against those seen before it.
func (f *faults) uniqueName(at fieldpath.Path, name string, seen map[string]bool) {
	switch {
	case name == "":
		f.errorf("missing-field", at, "a name is required")
	case seen[name]:
		f.errorf("duplicate-name", at.Key("name"), "the name %q is used twice", name)
	}
	seen[name] = true
}
