package crd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// plan is a way to put a part in a schema.
type plan struct {
	class class
	// form is the OpenAPI keyword, or CEL.
	form string
	// at is the highest node that gets a constraint, apart from madeRequired.
	at *node
	// choices holds equivalent sets of edits, the best first.
	choices [][]edit
	// reads holds the fields that CEL reads, and madeRequired the edits that let it sink.
	reads        []fieldpath.Path
	madeRequired []edit
}

// outcome is what became of a part in one version.
type outcome struct {
	part    *part
	version *version
	// leaf is the node of the part's field.
	leaf *node
	// plan is nil unless the schema holds the part. Otherwise why says what keeps it in admission.
	plan *plan
	why  string
	// moot is true if the version lacks the field, so that the part holds with nothing done.
	moot bool
	// added is false if the schema held the part already.
	added bool
}

func (o *outcome) open() bool { return o.plan == nil && o.why == "" && !o.moot }

// findField finds the part's field in the version, and decides the outcome if that leaves nothing to plan.
func (o *outcome) findField() {
	p := o.part
	leaf, missing := o.version.root.follow(p.Field)
	o.leaf, o.why = leaf, p.whyNoSchema()
	switch {
	case o.why != "":
	case len(missing) > 0 && leaf.isMetadata():
		o.why = "a schema cannot constrain " + leaf.path.Key(missing[0].Key).String()
	case len(missing) > 0 && leaf.shape() == schema.Object && !leaf.is("x-kubernetes-preserve-unknown-fields") && p.demand != "required":
		o.moot = true
	case len(missing) > 0:
		o.why = "the schema does not declare " + p.Field.String()
	}
	for n := leaf; n != nil && o.open(); n = n.parent {
		if n.is("nullable") {
			o.why = fmt.Sprintf("%s may be null, which a bylaw takes for absent and a schema does not", n)
		}
	}
}

// fitter fills the schema of one version.
type fitter struct {
	*version
	strategy Strategy
	checker  *expr.Checker
	rootType *schema.Type
	// known holds the paths of the faults that the schema had to begin with, which a placed bound may yet cure.
	known map[string]bool
}

// fill places the parts in three rounds, because each makes way for the next: keywords bound the cost
// of CEL, and a field that has become required lets a rule on changes sink.
func (f *fitter) fill(outcomes []*outcome) {
	asCEL := func(transitions bool) func(*outcome) {
		return func(o *outcome) {
			if o.part.isTransition() == transitions {
				field, _ := f.rootType.At(o.part.Field)
				o.plan, o.why = o.part.asCEL(f.root, o.leaf, field.Shape(), f.checker)
			}
		}
	}
	for _, round := range []func(*outcome){func(o *outcome) { o.plan = o.part.asKeyword(o.leaf) }, asCEL(false), asCEL(true)} {
		var planned []*outcome
		for _, o := range outcomes {
			if !o.open() {
				continue
			}
			o.leaf, _ = f.root.follow(o.part.Field)
			if round(o); o.plan != nil && !f.strategy.holds(o.plan.class) {
				o.plan, o.why = nil, fmt.Sprintf("%s, which the strategy %s leaves to admission", o.plan.class.text, f.strategy)
			}
			if o.plan != nil {
				planned = append(planned, o)
			}
		}
		f.fit(planned)
	}
}

// fit applies as many plans as the API server would accept. Validating a large schema is slow, so it tries all at once, and then halves.
func (f *fitter) fit(outcomes []*outcome) {
	if len(outcomes) == 0 {
		return
	}
	var edits []edit
	for _, o := range outcomes {
		edits = append(edits, o.plan.choices[0]...)
	}
	fault := f.newFault(edits)
	switch first := outcomes[0]; {
	case fault == nil:
		for _, o := range outcomes {
			for _, e := range o.plan.choices[0] {
				o.added = e.apply(f.root) || o.added
			}
		}
	case len(outcomes) > 1:
		f.fit(outcomes[:len(outcomes)/2])
		f.fit(outcomes[len(outcomes)/2:])
	case len(first.plan.choices) > 1:
		first.plan.choices = first.plan.choices[1:]
		f.fit(outcomes)
	default:
		first.plan, first.why = nil, whyRefused(*fault)
	}
}

// newFault returns the most telling fault that the edits would add, or nil.
func (f *fitter) newFault(edits []edit) *schema.Fault {
	faults := f.faultsWith(edits)
	if len(faults) > 0 && f.known == nil {
		f.known = map[string]bool{}
		for _, fault := range f.faultsWith(nil) {
			f.known[fault.Path.String()] = true
		}
	}
	faults = slices.DeleteFunc(faults, func(fault schema.Fault) bool { return f.known[fault.Path.String()] })
	if len(faults) == 0 {
		return nil
	}
	// Advice on bounds is of use only if nothing else is wrong.
	telling := slices.IndexFunc(faults, func(fault schema.Fault) bool { return !fault.OverBudget() })
	if telling < 0 {
		telling = slices.IndexFunc(faults, func(fault schema.Fault) bool { return len(fault.Bounds) > 0 })
	}
	return &faults[max(0, telling)]
}

func whyRefused(fault schema.Fault) string {
	_, detail, uncompiled := strings.Cut(fault.Message, "compilation failed: ")
	switch {
	case len(fault.Bounds) > 0:
		return "it is over the schema's cost budget; to move it, " + addBounds(fault)
	case fault.OverBudget():
		return "it is over the schema's cost budget"
	case uncompiled:
		// The message reads "ERROR: <input>:1:2: cause", and goes on to quote the rule.
		line, _, _ := strings.Cut(detail, "\n")
		pieces := strings.SplitN(line, ": ", 3)
		return "it does not compile with the schema's types: " + pieces[len(pieces)-1]
	case strings.Contains(fault.Message, "uncorrelatable"):
		return "a schema pairs old and new items only in a list with x-kubernetes-list-type: map"
	case slices.Contains(fault.Path, fieldpath.Step{Key: "default"}):
		return "a default in the schema breaks it: " + fault.Message
	}
	return "the API server would refuse the CRD: " + fault.Message
}
