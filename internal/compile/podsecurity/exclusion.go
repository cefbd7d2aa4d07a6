package podsecurity

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	psa "k8s.io/pod-security-admission/api"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// anyKey stands for the key of an annotation among the fields of a demand.
const anyKey = "[KEY]"

var (
	inContainers = regexp.MustCompile(`^spec\.(containers|initContainers|ephemeralContainers)(\[\*\].*)$`)
	inAnnotation = regexp.MustCompile(`^(metadata\.annotations)\["?([^"]+)"?\]$`)
)

// exclusion is a PodSecurityExclusion that is known to exempt something.
type exclusion struct {
	control        string
	images, values []string
	// field is spelt as demand.path spells it. It is empty for the whole control.
	field string
	// list is the one list of containers that the field was written with, if any.
	list string
	// key is the glob for annotations that the field was written with, if any.
	key string
}

func parseExclusions(written []v1alpha1.PodSecurityExclusion) ([]exclusion, error) {
	exclusions := make([]exclusion, len(written))
	var faults []error
	for i, entry := range written {
		e := exclusion{control: entry.Control, images: entry.Images, values: entry.Values, field: entry.Field}
		if found := inContainers.FindStringSubmatch(e.field); found != nil {
			e.list, e.field = found[1], "containers"+found[2]
		} else if found := inAnnotation.FindStringSubmatch(e.field); found != nil {
			e.field, e.key = found[1]+anyKey, found[2]
		}
		if err := e.validate(); err != nil {
			faults = append(faults, fmt.Errorf("exclude[%d]: %w", i, err))
		}
		exclusions[i] = e
	}
	return exclusions, errors.Join(faults...)
}

// validate refuses an exclusion that would exempt nothing at any level or version, since its
// author believes that it does.
func (e exclusion) validate() error {
	index := slices.IndexFunc(controls, func(c control) bool { return c.title == e.control })
	if index < 0 {
		var titles []string
		for _, c := range controls {
			titles = append(titles, c.title)
		}
		return fmt.Errorf("%q is not a control; they are %s", e.control, strings.Join(titles, ", "))
	}
	if e.field == "" && len(e.values) > 0 {
		return errors.New("values need the field that they are values of")
	}
	demands := slices.Concat(
		controls[index].demands(standard{restricted: true, version: psa.LatestVersion(), volumeTypesExcluded: true}),
		controls[index].demands(standard{version: psa.MajorMinorVersion(1, 0)}),
	)
	var fields []string
	for _, d := range demands {
		if e.reaches(d) {
			return nil
		}
		for _, field := range d.fields {
			fields = append(fields, d.path(field))
		}
	}
	switch {
	case e.field != "" && !slices.Contains(fields, e.field):
		slices.Sort(fields)
		return fmt.Errorf("%s does not restrict that field; it restricts %s", e.control, strings.Join(slices.Compact(fields), ", "))
	case len(e.images) == 0:
		return errors.New(`it is about containers, so it needs images; ["*"] chooses all`)
	default:
		return errors.New("it is about the whole Pod, so it takes no images")
	}
}

// path returns the whole path of one of a demand's fields.
func (d demand) path(field string) string {
	if field == anyKey {
		return d.on.String() + field
	}
	return d.on.String() + "." + field
}

// reaches reports whether the exclusion exempts something from a demand of its control.
func (e exclusion) reaches(d demand) bool {
	onContainers := len(e.images) > 0
	if e.field == "" {
		return onContainers == d.onContainers() || d.inherited
	}
	return onContainers == d.onContainers() && slices.ContainsFunc(d.fields, func(field string) bool { return d.path(field) == e.field })
}

// applies tests whether the exclusion chooses `self`.
func (e exclusion) applies() expr.Expr {
	if len(e.images) == 0 {
		return expr.True
	}
	return expr.Glob(value("image", expr.String("")), e.images...)
}

// exemptionsOn sorts the exclusions that reach a demand into a test of whether it is disabled
// altogether, and those that are narrowed to a field.
func exemptionsOn(on fieldpath.Path, exclusions []exclusion) (whole expr.Expr, narrowed exemptions) {
	whole = expr.False
	for _, e := range exclusions {
		switch {
		case e.field == "":
			whole = expr.Or(whole, e.applies())
		case e.list == "" || on.HasPrefix(podSpec.Key(e.list)):
			narrowed = append(narrowed, e)
		}
	}
	return whole, narrowed
}

// exemptions are exclusions that are narrowed to a field. Without any, each test is the constant false.
type exemptions []exclusion

// of returns the exemptions for one field of a demand.
func (x exemptions) of(field string) exemptions {
	return slices.DeleteFunc(slices.Clone(x), func(e exclusion) bool { return !strings.HasSuffix(e.field, "."+field) })
}

// some tests whether any of the exclusions passes a test.
func (x exemptions) some(test func(exclusion) expr.Expr) expr.Expr {
	found := expr.False
	for _, e := range x {
		found = expr.Or(found, test(e))
	}
	return found
}

// cover tests whether an offending value, as text, is exempt.
func (x exemptions) cover(text expr.Expr) expr.Expr {
	return x.some(func(e exclusion) expr.Expr { return expr.And(e.applies(), e.lists(text)) })
}

// coverAbsence tests whether a fault that has no value is exempt. As in Kyverno, any values will do.
func (x exemptions) coverAbsence() expr.Expr { return x.some(exclusion.applies) }

// coverAnnotation tests whether an offending annotation is exempt.
func (x exemptions) coverAnnotation(key, text expr.Expr) expr.Expr {
	return x.some(func(e exclusion) expr.Expr { return expr.And(expr.Glob(key, e.key), e.lists(text)) })
}

// lists tests whether a text is among the exclusion's values.
func (e exclusion) lists(text expr.Expr) expr.Expr {
	if len(e.values) == 0 {
		return expr.True
	}
	constant, ok := expr.AsString(text)
	if !ok {
		return expr.Glob(text, e.values...)
	}
	return expr.Bool(expr.MatchesGlob(constant, e.values...))
}
