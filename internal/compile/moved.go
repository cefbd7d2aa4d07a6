package compile

import (
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/compile/validating"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Names that have moved.
type (
	// Source has moved.
	Source = admission.Source
	// Clause has moved.
	Clause = admission.Clause
	// Target has moved.
	Target = policy.Target
	// MessagePart has moved.
	MessagePart = policy.MessagePart
)

// Names that have moved.
const (
	LabelOwner  = admission.LabelOwner
	LabelKeeper = admission.LabelKeeper
)

// Names that have moved.
var (
	PodControllers = pod.Controllers
	Targets        = policy.Targets
	SplitMessage   = policy.SplitMessage
	Keeper         = validating.Keeper
)
