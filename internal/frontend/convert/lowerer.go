package convert

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Lowerer rewrites and checks CEL for one version of Kubernetes. It is safe for concurrent use.
type Lowerer struct {
	version  expr.Version
	checkers sync.Pool
}

// NewLowerer returns a lowerer. Its first use is costly, so keep it for a whole translation.
func NewLowerer(version expr.Version) *Lowerer {
	return &Lowerer{version: version, checkers: sync.Pool{New: func() any { return expr.NewChecker(version, policy.NameLookups, policy.NameNow) }}}
}

// session is the lowering of one program.
type session struct {
	version expr.Version
	checker *expr.Checker
	Program
	optionals expr.Optionals
	// faultsOf holds, for each variable so far, what keeps it from being used.
	faultsOf       map[string]diag.List
	variableFaults diag.List
}

// lowered is an expression that the server accepts, unless it has faults.
type lowered struct {
	text   string
	tree   expr.Expr
	gives  *cel.Type
	faults diag.List
}

// declare lowers a variable, and makes it known to the expressions after it.
func (s *session) declare(at Source, variable admissionv1.Variable) lowered {
	value := s.lower(at, variable.Expression)
	if _, taken := s.faultsOf[variable.Name]; taken {
		value.faults = append(value.faults, at.Diagnostic(diag.Error, "duplicate-name", fmt.Sprintf("the variable name %q is taken", variable.Name), ""))
	}
	s.checker.Declare(variable.Name, value.gives)
	s.optionals.Declare(variable.Name, value.tree)
	s.faultsOf[variable.Name] = value.faults
	s.variableFaults = Union(s.variableFaults, value.faults...)
	return value
}

// test is lower for an expression that must be true or false.
func (s *session) test(at Source, text string) lowered {
	test := s.lower(at, text)
	if kind := test.gives.Kind(); kind != cel.BoolKind && kind != cel.DynKind && kind != cel.AnyKind {
		test.faults = append(test.faults, at.Diagnostic(diag.Error, "invalid-cel",
			fmt.Sprintf("the expression gives %s, and must give true or false", test.gives), ""))
	}
	return test
}

func (s *session) lower(at Source, text string) lowered {
	result := lowered{text: trim(text), tree: expr.Null, gives: cel.DynType}
	original, err := s.Trees.Parse(result.text)
	if err == nil {
		for _, name := range variablesIn(original) {
			result.faults = Union(result.faults, s.faultsOf[name]...)
		}
		err = s.rewrite(original, &result)
	}
	var refusal *dialect.Unsupported
	switch {
	case errors.As(err, &refusal):
		result.faults = append(result.faults, at.Diagnostic(diag.Unsupported, refusal.ID, refusal.Message, refusal.Remedy))
	case err != nil && result.faults == nil:
		result.faults = append(result.faults, at.Diagnostic(diag.Error, "invalid-cel", "bad CEL: "+err.Error(), ""))
	}
	return result
}

func (s *session) rewrite(original expr.Expr, result *lowered) error {
	tree := original
	if s.Rewrite != nil {
		tree = s.Rewrite(tree)
	}
	tree, err := dialect.Lower(s.optionals.DropIdleOrValue(tree), s.version, s.Library)
	if err != nil {
		return err
	}
	// YAML's folded style leaves a long expression on one line.
	const longestLine = 160
	if result.tree = tree; tree != original || len(result.text) > longestLine && !strings.Contains(result.text, "\n") {
		result.text = s.Trees.Print(tree)
		if _, err := s.Trees.Parse(result.text); err != nil {
			return err // It has outgrown the parser's limits, and would take very long to check.
		}
	}
	gives, strictErr := s.Trees.TypeOf(s.checker, result.text, tree)
	if strictErr != nil {
		loose := dialect.Loosen(tree)
		text := s.Trees.Print(loose)
		if gives, err = s.Trees.TypeOf(s.checker, text, loose); err != nil {
			return s.explain(loose, strictErr)
		}
		result.tree, result.text = loose, text
	}
	result.gives = gives
	return nil
}

// explain says why the server would reject an expression: it is wrong, or merely too new.
func (s *session) explain(tree expr.Expr, err error) error {
	newest := expr.NewChecker(expr.NewestVersion, policy.NameLookups, policy.NameNow)
	for name := range s.faultsOf {
		newest.Declare(name, cel.DynType)
	}
	if _, newestErr := newest.CheckTree(expr.Print(tree), tree); newestErr != nil {
		return err
	}
	return &dialect.Unsupported{
		ID: "needs-newer-kubernetes", Message: fmt.Sprintf("the CEL needs a newer Kubernetes than %s: %v", s.version, err),
		Remedy: "pass the cluster's version as --kube-version",
	}
}

// trim drops the spaces around an expression, and at the ends of its lines, for which YAML would quote it.
func trim(text string) string {
	if strings.Contains(text, `"""`) || strings.Contains(text, "'''") {
		return strings.TrimSpace(text)
	}
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t\r")
	}
	return strings.Join(lines, "\n")
}

// variablesIn returns the variables that an expression reads itself.
func variablesIn(e expr.Expr) []string { return expr.Variables(expr.Reserve(e, policy.NameVariables)) }
