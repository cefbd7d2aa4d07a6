package validating

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/fuse"
	"github.com/bylaw-dev/bylaw/internal/compile/pool"
)

// Frame is what says which requests a group's policy is for. A mutating policy has the same.
type Frame struct {
	Metadata    metav1.ObjectMeta
	Constraints *admissionv1.MatchResources
	Conditions  []admissionv1.MatchCondition
	ParamRef    *admissionv1.ParamRef
	// Applies has a test for each unit, and Variables all that the units read.
	Applies   []expr.Expr
	Variables pool.Pool
}

// FrameOf returns the frame for a group of ClusterBylaws.
func FrameOf(group fuse.Group, options Options) Frame {
	g := writer{group}
	f := Frame{
		Metadata:    g.metadata(g.slot(options), ""),
		Constraints: g.constraints(),
		Conditions:  g.matchConditions(), ParamRef: g.paramRef(), Variables: g.variables(),
	}
	for _, u := range g.Units {
		f.Applies = append(f.Applies, g.applies(u))
	}
	return f
}
