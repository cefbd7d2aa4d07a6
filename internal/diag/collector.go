package diag

import (
	"fmt"
	"slices"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Fault is a diagnostic that does not yet know its policy or file, so that equal policies can share it.
type Fault struct {
	ID       string
	Severity Severity
	At       fieldpath.Path
	Message  string
	Remedy   string
}

// Collector gathers the faults of one policy. The zero value is ready for use.
type Collector struct{ Faults []*Fault }

// Errorf records an error. The caller may set the Remedy of the result.
func (c *Collector) Errorf(id string, at fieldpath.Path, format string, args ...any) *Fault {
	return c.add(&Fault{ID: id, Severity: Error, At: at, Message: fmt.Sprintf(format, args...)})
}

// Warnf records a warning. The caller may set the Remedy of the result.
func (c *Collector) Warnf(id string, at fieldpath.Path, format string, args ...any) *Fault {
	return c.add(&Fault{ID: id, Severity: Warning, At: at, Message: fmt.Sprintf(format, args...)})
}

// add records a fault once, however many kinds it is found on.
func (c *Collector) add(found *Fault) *Fault {
	if !slices.ContainsFunc(c.Faults, func(known *Fault) bool {
		return known.Message == found.Message && slices.Equal(known.At, found.At)
	}) {
		c.Faults = append(c.Faults, found)
	}
	return found
}

// Failed reports whether any fault is an error.
func (c *Collector) Failed() bool {
	return slices.ContainsFunc(c.Faults, func(found *Fault) bool { return found.Severity == Error })
}

// Diagnostics places the faults in a policy and its file.
func (c *Collector) Diagnostics(policy string, locate Locator) List {
	var list List
	for _, found := range c.Faults {
		list = append(list, Diagnostic{
			ID: found.ID, Severity: found.Severity, Position: locate.At(found.At),
			Policy: policy, Path: found.At.String(), Message: found.Message, Remedy: found.Remedy,
		})
	}
	return list
}
