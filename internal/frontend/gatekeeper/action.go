package gatekeeper

import (
	"cmp"
	"slices"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

type scopedAction struct {
	Action            string `json:"action"`
	EnforcementPoints []struct {
		Name string `json:"name"`
	} `json:"enforcementPoints"`
}

// actionNames and actions go from the strictest down.
var (
	actionNames = []string{"deny", "warn", "dryrun"}
	actions     = []v1alpha1.Action{v1alpha1.Enforce, v1alpha1.Warn, v1alpha1.Audit}
)

// PointGator is the enforcement point of Gatekeeper's command line.
const PointGator = "gator.gatekeeper.sh"

const (
	pointAudit = "audit.gatekeeper.sh"
	pointVAP   = "vap.k8s.io"
)

var enforcementPoints = []string{"*", "validation.gatekeeper.sh", pointVAP, pointAudit, PointGator}

// action returns the strictest action that a spec takes on a cluster. It is empty if it takes none.
// An action for the API server counts only if Gatekeeper makes a ValidatingAdmissionPolicy of the template.
func action(at convert.Source, name string, scoped []scopedAction, makesVAP bool) (v1alpha1.Action, diag.List) {
	name = cmp.Or(name, "deny")
	if i := slices.Index(actionNames, name); i >= 0 {
		return actions[i], nil
	}
	faults := convert.OneOf(at.Key("enforcementAction"), name, append(slices.Clip(actionNames), "scoped")...)
	at = at.Key("scopedEnforcementActions")
	if faults == nil && len(scoped) == 0 {
		faults = diag.List{at.Diagnostic(diag.Error, "missing-field", "the action scoped needs scopedEnforcementActions", "")}
	}
	strictest := len(actions)
	for i, entry := range scoped {
		faults = append(faults, convert.OneOf(at.Index(i).Key("action"), entry.Action, actionNames...)...)
		for j, point := range entry.EnforcementPoints {
			faults = append(faults, convert.OneOf(at.Index(i).Key("enforcementPoints").Index(j), point.Name, enforcementPoints...)...)
			switch {
			case point.Name == PointGator, point.Name == pointVAP && !makesVAP:
			case point.Name == pointAudit:
				strictest = min(strictest, slices.Index(actions, v1alpha1.Audit))
			default:
				strictest = min(strictest, slices.Index(actionNames, entry.Action))
			}
		}
	}
	if faults != nil || strictest == len(actions) {
		return "", faults
	}
	return actions[strictest], nil
}
