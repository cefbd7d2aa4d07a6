package rego_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	opa "github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/frontendtest"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// TestMain caps the heap, since OPA's evaluator has no bound of its own.
func TestMain(m *testing.M) {
	const mostBytes = 2 << 30
	go func() {
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for range time.Tick(50 * time.Millisecond) {
			if metrics.Read(heap); heap[0].Value.Uint64() > mostBytes {
				fmt.Fprintln(os.Stderr, "the tests have used more than 2 GiB")
				os.Exit(1)
			}
		}
	}()
	testcluster.Main(m)
}

type object = map[string]any

// policy is a template and one constraint.
type policy struct {
	// modules holds the template's Rego, and then its libs.
	modules    []string
	v1         bool
	parameters object
	// kinds is the constraint's match.kinds.
	kinds []any
	// inventory holds the other objects of the cluster.
	inventory []object
}

var widgets = []any{object{"apiGroups": []any{"example.com"}, "kinds": []any{"Widget"}}}

func widget(spec any) object {
	return object{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": object{"name": "w", "namespace": "shop"}, "spec": spec}
}

func toJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSpace(text.String())
}

func fromJSON[T any](text string) (value T) {
	if err := utiljson.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	return value
}

func documents(t testing.TB, objects ...object) []*manifest.Object {
	var texts []string
	for _, o := range objects {
		texts = append(texts, toJSON(o))
	}
	return frontendtest.Objects(t, "# Flow style is YAML too.\n"+strings.Join(texts, "\n---\n"))
}

func (p policy) objects(t testing.TB) []*manifest.Object { return p.named(t, "Rule", object{}) }

// named returns the template and the constraint, for a kind of that name and a match that is given the policy's kinds.
func (p policy) named(t testing.TB, kind string, match object) []*manifest.Object {
	match["kinds"] = p.kinds
	source := object{"rego": p.modules[0], "libs": p.modules[1:], "version": map[bool]string{false: "v0", true: "v1"}[p.v1]}
	spec := object{"match": match}
	if p.parameters != nil {
		spec["parameters"] = p.parameters
	}
	return documents(t, object{
		"apiVersion": "templates.gatekeeper.sh/v1", "kind": "ConstraintTemplate", "metadata": object{"name": strings.ToLower(kind)},
		"spec": object{
			"crd":     object{"spec": object{"names": object{"kind": kind}}},
			"targets": []any{object{"target": "admission.k8s.gatekeeper.sh", "code": []any{object{"engine": "Rego", "source": source}}}},
		},
	}, object{"apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": kind, "metadata": object{"name": strings.ToLower(kind)}, "spec": spec})
}

// compile returns a checker, and the diagnostics that keep it from being used.
func (p policy) compile(t testing.TB, options convert.Options) (*check.Checker, diag.List) {
	set := frontend.Load(p.objects(t), documents(t, p.inventory...), frontend.Options{Options: options})
	checker, diagnostics := check.New(set, frontendtest.Now)
	return checker, slices.DeleteFunc(diagnostics, func(d diag.Diagnostic) bool { return d.Severity == diag.Warning })
}

// oracle is OPA's evaluator, as Gatekeeper runs it.
type oracle struct {
	policy
	query opa.PreparedEvalQuery
}

func (p policy) oracle() (*oracle, error) {
	version := map[bool]ast.RegoVersion{false: ast.RegoV0, true: ast.RegoV1}[p.v1]
	inventory := object{}
	for _, o := range p.inventory {
		u := unstructured.Unstructured{Object: o}
		keys := []string{"cluster", u.GetAPIVersion(), u.GetKind(), u.GetName()}
		if u.GetNamespace() != "" {
			keys = append([]string{"namespace", u.GetNamespace()}, keys[1:]...)
		}
		if err := unstructured.SetNestedField(inventory, o, keys...); err != nil {
			return nil, err
		}
	}
	options := []func(*opa.Rego){opa.SetRegoVersion(version), opa.Store(inmem.NewFromObject(object{"inventory": inventory}))}
	for i, text := range p.modules {
		module, err := ast.ParseModuleWithOpts(strconv.Itoa(i), text, ast.ParserOptions{RegoVersion: version})
		if err != nil {
			return nil, err
		}
		if options = append(options, opa.ParsedModule(module)); i == 0 {
			options = append(options, opa.Query(module.Package.Path.String()+".violation[v]; msg := v.msg"))
		}
	}
	query, err := opa.New(options...).PrepareForEval(context.Background())
	return &oracle{p, query}, err
}

// messages returns what OPA says of a request. It fails where a function or rule has two values.
func (o *oracle) messages(created, old object) ([]string, error) {
	u := unstructured.Unstructured{Object: created}
	kind := u.GroupVersionKind()
	review := object{
		"operation": "CREATE", "object": created, "oldObject": nil, "name": u.GetName(),
		"kind":     object{"group": kind.Group, "version": kind.Version, "kind": kind.Kind},
		"userInfo": object{"username": "alice", "groups": []any{"system:authenticated"}},
	}
	if old != nil {
		review["operation"], review["oldObject"] = "UPDATE", old
	}
	if u.GetNamespace() != "" {
		review["namespace"] = u.GetNamespace()
	}
	input := object{"review": review, "parameters": object{}}
	if o.parameters != nil {
		input["parameters"] = o.parameters
	}
	results, err := o.query.Eval(context.Background(), opa.EvalInput(input))
	var messages []string
	for _, result := range results {
		messages = append(messages, fmt.Sprint(result.Bindings["msg"]))
	}
	return normalized(messages), err
}

var (
	fraction = regexp.MustCompile(`[0-9]+\.[0-9]+(e[-+]?[0-9]+)?`)
	// quotedNumber is what %q makes of a number: a character in OPA, and the digits in CEL.
	quotedNumber = regexp.MustCompile(`'(\\x..|\\.|-?[0-9]+|\x{fffd})'`)
)

// normalized returns a set of messages, each on one line. OPA computes with more digits than a double has.
func normalized(messages []string) []string {
	for i, message := range messages {
		message = quotedNumber.ReplaceAllString(message, "'?'")
		messages[i] = fraction.ReplaceAllStringFunc(strings.Join(strings.Fields(message), " "), func(text string) string {
			number, _ := strconv.ParseFloat(text, 64)
			return strconv.FormatFloat(number, 'g', 5, 64)
		})
	}
	slices.Sort(messages)
	return slices.Compact(messages)
}

func messagesOf(checker *check.Checker, created, old object) []string {
	request := check.Request{Object: &unstructured.Unstructured{Object: created}, User: check.User("alice"), Stored: true}
	if old != nil {
		request.Old = &unstructured.Unstructured{Object: old}
	}
	var messages []string
	for _, f := range checker.Judge(request).Findings {
		if f.Result != eval.Fail {
			f.Message = string(f.Result) + ": " + f.Message
		}
		messages = append(messages, f.Message)
	}
	return normalized(messages)
}

// tally counts the requests on which OPA and the compiled policy were compared.
type tally struct{ compared, violating int }

// agree compares the messages for one request, and reports whether they are the same.
func (n *tally) agree(t *testing.T, o *oracle, checker *check.Checker, created, old object) bool {
	t.Helper()
	want, err := o.messages(created, old)
	if err != nil {
		return true
	}
	if n.compared++; len(want) > 0 {
		n.violating++
	}
	got := messagesOf(checker, created, old)
	if !slices.Equal(got, want) {
		t.Errorf("on %s\nwith %s\n got %q\nwant %q\n%.3000s\n%.3000s", toJSON(created), toJSON(o.parameters), got, want, o.modules[0], toJSON(checker.Set().Bylaws[0].Spec.Rules))
	}
	return slices.Equal(got, want)
}

func mustCompile(t *testing.T, p policy, options convert.Options) (*oracle, *check.Checker) {
	t.Helper()
	o, err := p.oracle()
	if err != nil {
		t.Fatal(err)
	}
	checker, faults := p.compile(t, options)
	if len(faults) > 0 {
		t.Fatalf("for %s with %s: %.2000s", options.Version, toJSON(p.parameters), fmt.Sprint(faults))
	}
	return o, checker
}
