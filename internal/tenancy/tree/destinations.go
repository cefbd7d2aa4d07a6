package tree

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
)

// destinations is which descendants the annotations of a source send it to.
type destinations struct {
	selector labels.Selector
	// asked is true if an annotation asks for copies, as the mode AllowPropagate requires.
	asked bool
}

func (r *destinations) covers(mode hnc.Mode, namespace labels.Set) bool {
	return r != nil && (mode == hnc.ModePropagate || mode == hnc.ModeAllowPropagate && r.asked) && r.selector.Matches(namespace)
}

// parseDestinations returns nil for a source that stays where it is, as one with a faulty annotation does.
// Where there are several annotations, a namespace must satisfy them all.
func parseDestinations(annotations map[string]string) (*destinations, error) {
	var requirements labels.Requirements
	var none, all bool
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		value := annotations[key]
		if !strings.HasPrefix(key, "propagate."+hnc.Group+"/") || value == "" {
			continue
		}
		var more labels.Requirements
		var err error
		switch key {
		case hnc.AnnotationSelect:
			more, err = labels.ParseToRequirements(value)
		case hnc.AnnotationTreeSelect:
			more, err = parseTreeSelect(value)
		case hnc.AnnotationNone:
			none, err = strconv.ParseBool(value)
		case hnc.AnnotationAll:
			all, err = strconv.ParseBool(value)
		default:
			err = errors.New("the known ones are select, treeSelect, none and all")
		}
		if err != nil {
			return nil, fmt.Errorf("the annotation %s is not valid: %w", key, err)
		}
		requirements = append(requirements, more...)
	}
	if none {
		return nil, nil
	}
	return &destinations{selector: labels.NewSelector().Add(requirements...), asked: all || len(requirements) > 0}, nil
}

func parseTreeSelect(value string) (labels.Requirements, error) {
	var terms []string
	wanted := 0
	for term := range strings.SplitSeq(value, ",") {
		term = strings.TrimSpace(term)
		name, negated := strings.CutPrefix(term, "!")
		if len(content.IsDNS1123Label(name)) > 0 {
			return nil, fmt.Errorf("%q is not the name of a namespace", name)
		}
		if !negated {
			wanted++
		}
		terms = append(terms, hnc.TreeLabel(term))
	}
	if wanted > 1 {
		return nil, errors.New("only one namespace may stand without a ! before it")
	}
	return labels.ParseToRequirements(strings.Join(terms, ","))
}
