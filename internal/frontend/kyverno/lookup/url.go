package lookup

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
)

// address is a URL path in which a marker stands for each variable that is not constant. The
// markers pass for names and label values, so the usual parsers can take the path apart, and a
// value from a request is never read as a part of its syntax.
type address struct {
	text, prefix string
	values       []symbolic.Value
}

func newAddress(t jmespath.Template) address {
	a := address{prefix: "v"}
	for a.prefix += "0v"; strings.Contains(strings.Join(t.Texts, " "), a.prefix); {
		a.prefix += "v"
	}
	for i, value := range t.Values {
		text, constant := value.String().ConstantText()
		if !constant {
			// Where it is null the call fails, as it does for a name that nothing has.
			text, a.values = a.prefix+strconv.Itoa(len(a.values))+"x", append(a.values, value.Only(symbolic.NotNull).String().Leaf())
		}
		a.text += t.Texts[i] + text
	}
	a.text = strings.TrimSpace(a.text + t.Texts[len(t.Values)])
	return a
}

func (a address) varies(part string) bool { return strings.Contains(part, a.prefix) }

// value returns a part of the path with its variables filled in.
func (a address) value(part string) expr.Expr {
	var pieces []expr.Expr
	end := 0
	for _, at := range regexp.MustCompile(a.prefix+`([0-9]+)x`).FindAllStringSubmatchIndex(part, -1) {
		i, _ := strconv.Atoi(part[at[2]:at[3]])
		pieces, end = append(pieces, expr.String(part[end:at[0]]), a.values[i].Expr()), at[1]
	}
	return expr.Concat(append(pieces, expr.String(part[end:]))...)
}

// query reads /api/VERSION or /apis/GROUP/VERSION, then [/namespaces/NAMESPACE]/RESOURCE[/NAME].
func (a address) query() (q query) {
	path, parameters, _ := strings.Cut(a.text, "?")
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if len(parts) > 0 && parts[0] == "api" {
		parts = slices.Concat([]string{"apis", ""}, parts[1:])
	}
	if len(parts) < 4 || parts[0] != "apis" {
		symbolic.Refuse(refusal, "the apiCall reads %s, which is not the path of any objects", a.shown(path))
	}
	q.Group, q.Version, parts = parts[1], parts[2], parts[3:]
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" {
		q.namespace, parts = a.value(parts[1]), parts[2:]
	}
	if q.resource = strings.ToLower(parts[0]); len(parts) > 1 {
		q.name = a.value(parts[1])
	}
	switch {
	case a.varies(q.Group + q.Version + parts[0]):
		symbolic.Refuse(refusal, "the request chooses the kind that the apiCall reads, and a lookup names its kind")
	case len(parts) > 3 || len(parts) == 3 && parts[2] != "status":
		symbolic.Refuse(refusal, "the apiCall reads the subresource %s, and a lookup reads whole objects", a.shown(parts[2]))
	}
	a.addParameters(&q, parameters)
	return q
}

func (a address) shown(part string) string {
	return regexp.MustCompile(a.prefix+`[0-9]+x`).ReplaceAllString(part, "{{…}}")
}

func (a address) addParameters(q *query, text string) {
	parameters, err := url.ParseQuery(text)
	if err != nil {
		symbolic.Reject("invalid-value", "the urlPath has a bad query: %v", err)
	}
	a.addLabels(q, parameters.Get("labelSelector"))
	a.addFields(q, parameters.Get("fieldSelector"))
	// A limit is there to save work, and the rest say how fresh or how pretty the answer is.
	for _, name := range []string{"labelSelector", "fieldSelector", "limit", "resourceVersion", "resourceVersionMatch", "timeoutSeconds", "pretty"} {
		parameters.Del(name)
	}
	if len(parameters) > 0 {
		symbolic.Refuse(refusal, "the apiCall has the query %s, which a lookup has nothing for", a.shown(parameters.Encode()))
	}
}

var selectorOperators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
	selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
	selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

func (a address) addLabels(q *query, selector string) {
	requirements, err := labels.ParseToRequirements(selector)
	if err != nil {
		symbolic.Refuse(refusal, "the labelSelector %s cannot be read", a.shown(selector))
	}
	for _, r := range requirements {
		operator, values := selectorOperators[r.Operator()], r.Values().List()
		switch {
		case operator == "" || a.varies(r.Key()):
			symbolic.Refuse(refusal, "the labelSelector %s cannot be translated", a.shown(selector))
		case !a.varies(strings.Join(values, ",")):
			q.selector.MatchExpressions = append(q.selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: values})
			continue
		}
		q.tests = append(q.tests, func(other expr.Expr) expr.Expr {
			test := expr.False
			for _, value := range values {
				test = expr.Or(test, labelIs(expr.String(r.Key()), a.value(value))(other))
			}
			if operator == metav1.LabelSelectorOpNotIn {
				return expr.Not(test)
			}
			return test
		})
	}
}

func labelIs(key, value expr.Expr) func(expr.Expr) expr.Expr {
	return func(other expr.Expr) expr.Expr {
		return expr.Template(`_0.metadata.?labels[?_1].hasValue() && _0.metadata.labels[_1] == _2`, other, key, value)
	}
}

func (a address) addFields(q *query, selector string) {
	parsed, err := fields.ParseSelector(selector)
	if err != nil {
		symbolic.Refuse(refusal, "the fieldSelector %s cannot be read", a.shown(selector))
	}
	for _, r := range parsed.Requirements() {
		if a.varies(r.Field) {
			symbolic.Refuse(refusal, "the request chooses a field of the fieldSelector")
		}
		q.tests = append(q.tests, func(other expr.Expr) expr.Expr {
			absent := ""
			if r.Value == "false" {
				absent = r.Value
			}
			field := expr.OrValue(expr.Optional(other, strings.Split(r.Field, ".")...), expr.String(absent))
			test := expr.Equal(expr.Call("string", field), a.value(r.Value))
			if r.Operator == selection.NotEquals {
				return expr.Not(test)
			}
			return test
		})
	}
}
