package jmespath

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// Context is what variables are looked up in.
type Context struct {
	Root symbolic.Value
	// Load, if set, tests whether loading the context entries that a query names is an error, and whether that is an absent key.
	Load func(query string) (fails, missing expr.Expr)
	// Respell, if set, may change each query on the Root.
	Respell func(query string) string
	// Deleting makes variables read request.oldObject in place of request.object.
	Deleting bool
	// DefaultRegistry is that of an image that names none. It is empty for docker.io.
	DefaultRegistry string
	// Differs is told how a translation departs from the interpreter. Only ForSet needs it.
	Differs func(difference string)
	// InController is true if the controller runs the CEL, and not the API server.
	InController bool

	asSet func(difference string)
}

// ForSet returns the context for variables whose values are read only as sets of strings.
func (c Context) ForSet() Context {
	c.asSet = c.Differs
	return c
}

// Query translates bare JMESPath, which holds no variables.
func (c Context) Query(query string) Result { return c.query(query, &placeholders{}) }

func (c Context) query(query string, h *placeholders) Result {
	if c.Respell != nil {
		query = c.Respell(query)
	}
	result := (&translator{Context: c, placeholders: h}).search(query, c.Root)
	if c.Load != nil {
		fails, missing := c.Load(query)
		result.Fails, result.Missing = expr.Or(fails, result.Fails), simplify.If(fails, missing, result.Missing)
	}
	return result
}

// Search translates JMESPath that may hold variables, on a value or, without one, on the context.
// The second result tests whether the variables are an error.
func (c Context) Search(query string, on *symbolic.Value) (Result, expr.Expr) {
	h, marked := c.scan(query)
	if on == nil {
		return c.query(h.spell(marked), h), h.fails
	}
	c.asSet = nil
	return (&translator{Context: c, placeholders: h}).search(h.spell(marked), *on), h.fails
}

// Template is a text taken apart at its variables.
type Template struct {
	// Texts has one entry more than Values: the text before each variable, and that after the last.
	Texts  []string
	Values []symbolic.Value
	// Fails tests whether any variable is an error.
	Fails expr.Expr
}

// Template translates the variables in a text.
func (c Context) Template(text string) Template {
	h, marked := c.scan(text)
	t := h.split(marked)
	for i := range t.Texts {
		t.Texts[i] = strings.ReplaceAll(t.Texts[i], `\{{`, "{{")
	}
	return t
}

// Whole returns the value of the variable, if the text is nothing but one.
func (t Template) Whole() (symbolic.Value, bool) {
	if len(t.Values) == 1 && t.Texts[0]+t.Texts[1] == "" {
		return t.Values[0], true
	}
	return symbolic.Nil, false
}

// Text returns the text with its variables filled in, as a leaf.
func (t Template) Text() symbolic.Value {
	var parts []symbolic.Value
	for i, text := range t.Texts {
		if text != "" || len(t.Values) == 0 {
			parts = append(parts, symbolic.Const(text))
		}
		if i < len(t.Values) {
			parts = append(parts, t.Values[i].String().Leaf())
		}
	}
	return symbolic.Concat(parts...)
}

// Substitute translates a JSON document whose strings and keys may hold variables.
func (c Context) Substitute(document any) Result {
	fails := expr.False
	text := func(written string) symbolic.Value {
		t := c.Template(written)
		fails = expr.Or(fails, t.Fails)
		if whole, ok := t.Whole(); ok {
			return whole
		}
		return t.Text()
	}
	value := symbolic.FromJSON(document, func(key string) symbolic.Value { return text(key).String().Leaf() }, text)
	return Result{Value: value, Fails: fails}
}

// variable finds the first variable that holds no other. A backslash escapes one.
var variable = regexp.MustCompile(`(?:^|[^\\])(\{\{(?:\{[^{}]*\}|[^{}])*\}\})`)

// placeholders stands for the variables of one text. Kyverno pastes the value of an inner variable into
// the JMESPath of the outer one. Here a marker is pasted instead, which the parser takes for part of
// a string or name, so that a value from a request is never read as JMESPath.
type placeholders struct {
	prefix string
	marker *regexp.Regexp
	values []symbolic.Value
	// sources holds each variable as it was written.
	sources []string
	fails   expr.Expr
}

var plainMarker = regexp.MustCompile(`_var(\d+)(_|J)`)

// scan translates the variables of a text from the inside out, and leaves a marker in place of each.
func (c Context) scan(text string) (*placeholders, string) {
	const mostVariables = 200
	h := &placeholders{prefix: "_var", marker: plainMarker, fails: expr.False}
	if !strings.Contains(text, "{{") {
		h.marker = nil
		return h, text
	}
	if strings.Contains(text, h.prefix) {
		for strings.Contains(text, h.prefix) {
			h.prefix += "X"
		}
		h.marker = regexp.MustCompile(h.prefix + `(\d+)(_|J)`)
	}
	for found := variable.FindStringSubmatchIndex(text); found != nil; found = variable.FindStringSubmatchIndex(text) {
		if len(h.values) == mostVariables {
			symbolic.Refuse("too-complex", "a text may have at most %d variables", mostVariables)
		}
		source := text[found[2]:found[3]]
		// A leading minus asks that the value is not searched for variables in turn, as none is here.
		query := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(source[2:len(source)-2]), "-"))
		if query == "@" {
			symbolic.Refuse("unsupported-variable", "{{ @ }} has no dependable meaning in a validate rule; write the path from request.object")
		}
		if c.Deleting {
			query = strings.ReplaceAll(query, "request.object", "request.oldObject")
		}
		result := c.query(h.spell(query), h)
		text = fmt.Sprintf("%s%s%d_%s", text[:found[2]], h.prefix, len(h.values), text[found[3]:])
		h.values, h.sources, h.fails = append(h.values, result.Value), append(h.sources, h.written(source)), expr.Or(h.fails, result.Fails)
	}
	return h, text
}

// firstIndex is the number that stands for the first variable where it is an index.
const firstIndex = 1_900_000_000

// spell makes JMESPath of a query with markers. Constants are pasted in, as Kyverno does.
func (h *placeholders) spell(query string) string {
	for i, value := range h.values {
		marker := h.prefix + strconv.Itoa(i) + "_"
		if _, constant := value.Constant(); constant {
			text, _ := value.String().ConstantText()
			query = strings.ReplaceAll(query, marker, text)
			continue
		}
		query = strings.NewReplacer(
			"`"+marker+"`", "'"+h.prefix+strconv.Itoa(i)+"J'",
			"["+marker+"]", "["+strconv.Itoa(firstIndex+i)+"]",
		).Replace(query)
		h.checkQuoted(query, i)
		if len(query) > MaxLength {
			break
		}
	}
	return query
}

var quoted = regexp.MustCompile("'(?:\\\\'|[^'])*'|\"(?:\\\\.|[^\"\\\\])*\"|`(?:\\\\`|[^`])*`")

// checkQuoted refuses a value that would be pasted into a query as JMESPath.
func (h *placeholders) checkQuoted(query string, i int) {
	marker, bare := h.prefix+strconv.Itoa(i)+"_", quoted.ReplaceAllString(query, "''")
	if asName := regexp.MustCompile(`\.\s*\w*` + marker); strings.Count(bare, marker) > len(asName.FindAllString(bare, -1)) {
		symbolic.Refuse("unsupported-variable", "%s would be pasted in as JMESPath; put it in quotes, or use its expression without the braces", h.sources[i])
	}
}

// written returns a text with its variables in place of the markers.
func (h *placeholders) written(text string) string {
	if h.marker == nil {
		return text
	}
	return h.marker.ReplaceAllStringFunc(text, func(marker string) string {
		if i, ok := h.number(marker); ok {
			return h.sources[i]
		}
		return marker
	})
}

func (h *placeholders) number(marker string) (int, bool) {
	i, err := strconv.Atoi(marker[len(h.prefix) : len(marker)-1])
	return i, err == nil && i < len(h.values)
}

func (h *placeholders) split(text string) Template {
	t := Template{Fails: h.fails}
	end := 0
	if h.marker != nil {
		for _, at := range h.marker.FindAllStringIndex(text, -1) {
			if i, ok := h.number(text[at[0]:at[1]]); ok {
				t.Texts, t.Values, end = append(t.Texts, text[end:at[0]]), append(t.Values, h.values[i]), at[1]
			}
		}
	}
	t.Texts = append(t.Texts, text[end:])
	return t
}

// text returns the value of a string or name in a query.
func (h *placeholders) text(text string) symbolic.Value { return h.split(text).Text() }

// literal returns the value of a string within a literal of a query.
func (h *placeholders) literal(written string) symbolic.Value {
	whole, ok := h.split(written).Whole()
	if !ok || !strings.HasSuffix(written, "J") {
		return h.text(written)
	}
	// Between backticks, the text of a string is read as JSON. Only a number can be read here.
	return whole.Case(symbolic.String, func(text symbolic.Value) symbolic.Value {
		return symbolic.Choose(text.IsNumber(), text.Number(), text)
	}, symbolic.Identity)
}

// index returns the variable that an index in a query stands for, if any.
func (h *placeholders) index(n int) (symbolic.Value, bool) {
	if n < firstIndex || n-firstIndex >= len(h.values) {
		return symbolic.Nil, false
	}
	return h.values[n-firstIndex], true
}
