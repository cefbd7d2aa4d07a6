package expr

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/google/cel-go/cel"
	exprpb "google.golang.org/genproto/googleapis/api/expr/v1alpha1"
	"k8s.io/apimachinery/pkg/util/version"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"
)

// Checker checks expressions as an API server checks those of a new ValidatingAdmissionPolicy.
// It is cheaper to Reset than to make. It is not safe for concurrent use.
type Checker struct {
	env       *cel.Env
	macros    macros
	variables map[string]*apiservercel.DeclField
	version   int
	names     []string
}

// NewChecker returns a checker that knows the names of a ValidatingAdmissionPolicy, `params`
// among them, and the further names given, whose type is dyn.
func NewChecker(v Version, names ...string) *Checker {
	fields := map[string]*apiservercel.DeclField{}
	variables := apiservercel.NewObjectType("kubernetes.variables", fields)
	namespace, request := plugincel.BuildNamespaceType(), plugincel.BuildRequestType()
	declarations := []cel.EnvOption{
		cel.Variable(plugincel.NamespaceVarName, namespace.CelType()),
		cel.Variable(plugincel.RequestVarName, request.CelType()),
		cel.Variable(plugincel.VariableVarName, variables.CelType()),
		cel.Variable(plugincel.AuthorizerVarName, library.AuthorizerType),
		cel.Variable(plugincel.RequestResourceAuthorizerVarName, library.ResourceCheckType),
	}
	for _, name := range append([]string{plugincel.ObjectVarName, plugincel.OldObjectVarName, plugincel.ParamsVarName}, names...) {
		declarations = append(declarations, cel.Variable(name, cel.DynType))
	}
	base := environment.MustBaseEnvSet(version.MajorMinor(1, uint(v.Minor()-1)))
	envs := must(base.Extend(environment.VersionedOptions{
		IntroducedVersion: version.MajorMinor(1, 0),
		EnvOptions:        declarations,
		DeclTypes:         []*apiservercel.DeclType{namespace, request, variables},
	}))
	env := envs.NewExpressionsEnv()
	return &Checker{env: env, macros: macrosOf(env), variables: fields, version: v.Minor(), names: names}
}

// Env returns the checker's environment, from which to make programs.
func (c *Checker) Env() *cel.Env { return c.env }

// Reset forgets all variables.
func (c *Checker) Reset() { clear(c.variables) }

// Declare makes variables.NAME known, with as much of its type as the API server keeps.
func (c *Checker) Declare(name string, t *cel.Type) {
	c.variables[name] = apiservercel.NewDeclField(name, declType(t), true, nil, nil)
}

// Check parses and type-checks an expression.
func (c *Checker) Check(text string) (*cel.Ast, error) { return c.CheckTree(text, nil) }

// CheckTree is Check for a text whose tree is at hand, which saves parsing it. The tree may be nil.
func (c *Checker) CheckTree(text string, tree Expr) (_ *cel.Ast, err error) {
	defer func() {
		// cel-go panics on [?x] and {?k: x} where x is dyn, in the API server as it does here.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("CEL's type checker failed (%v); an element marked with ? must be an optional, not dyn", cause)
		}
	}()
	if tree == nil {
		tree, _ = Parse(text) // An error is met again below.
	}
	if result, ok := c.checkQuietly(tree); ok {
		return result, nil
	}
	// A tree has no positions, so a fault is described from the text.
	result, issues := c.env.Compile(text)
	if issues.Err() != nil {
		return nil, describe(issues.Errors())
	}
	return result, nil
}

func (c *Checker) checkQuietly(tree Expr) (*cel.Ast, bool) {
	if tree == nil {
		return nil, false
	}
	expanded, ok := c.macros.expand(tree)
	if !ok {
		return nil, false
	}
	// Only from a protocol buffer does cel-go make an Ast, so an empty one is given the tree.
	unchecked := cel.ParsedExprToAst(&exprpb.ParsedExpr{Expr: &exprpb.Expr{Id: expanded.ID()}})
	unchecked.NativeRep().Expr().SetKindCase(expanded)
	result, issues := c.env.Check(unchecked)
	return result, issues.Err() == nil
}

// key holds all that checking a text depends on: the version, the text, and each declaration that it may name.
func (c *Checker) key(text string) checkKey {
	var declarations strings.Builder
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if field, ok := c.variables[word]; ok {
			declarations.WriteString(word + " " + field.Type.CelType().String() + ";")
		}
		if slices.Contains(c.names, word) {
			declarations.WriteString(word + ";")
		}
	}
	return checkKey{c.version, text, declarations.String()}
}

type checkKey struct {
	version            int
	text, declarations string
}

func declType(t *cel.Type) *apiservercel.DeclType {
	switch t.Kind() {
	case cel.ListKind:
		return apiservercel.NewListType(declType(t.Parameters()[0]), -1)
	case cel.MapKind:
		return apiservercel.NewMapType(declType(t.Parameters()[0]), declType(t.Parameters()[1]), -1)
	}
	for _, simple := range []*apiservercel.DeclType{
		apiservercel.AnyType, apiservercel.BoolType, apiservercel.BytesType, apiservercel.DoubleType, apiservercel.DurationType,
		apiservercel.IntType, apiservercel.NullType, apiservercel.StringType, apiservercel.TimestampType, apiservercel.UintType,
	} {
		if simple.CelType().IsExactType(t) {
			return simple
		}
	}
	return apiservercel.DynType
}
