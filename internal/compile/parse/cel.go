package parse

import (
	"slices"
	"strings"

	"github.com/google/cel-go/cel"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/helper"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// parseCEL returns the tree and type of a user's expression. After a fault it returns a stand-in,
// so that the rest of the bylaw can still be checked.
func (p *parser) parseCEL(at fieldpath.Path, text string, inRule bool) (expr.Expr, *cel.Type) {
	standIn := expr.Dyn(expr.True)
	if strings.TrimSpace(text) == "" {
		p.Errorf("invalid-cel", at, "the expression is empty")
		return standIn, cel.DynType
	}
	tree, text, err := helper.Parse(p.Trees, text)
	if err == nil && p.isTooComplex(at, text, tree) {
		return standIn, cel.DynType
	}
	var gives *cel.Type
	if err == nil {
		gives, err = p.typeOf(text, tree)
	}
	if err != nil {
		p.Errorf("invalid-cel", at, "bad CEL for Kubernetes %s: %v", p.Version, err)
		return standIn, cel.DynType
	}
	tree = expr.Reserve(tree, policy.NameObject, policy.NameOldObject, policy.NameParams, policy.NameVariables, policy.NameRequest, policy.NameNamespace,
		policy.NameLookups, policy.NameNow)
	switch {
	case !inRule && expr.Reads(tree, policy.NameSelf, policy.NameOldSelf):
		p.Errorf("invalid-cel", at, "self and oldSelf exist only in a rule").Remedy = "use object and oldObject"
	case slices.ContainsFunc(expr.Chains(tree, policy.NameVariables), func(c expr.Chain) bool { return len(c.Steps) == 0 }):
		p.Errorf("invalid-cel", at, "variables can only be read one by one, as variables.NAME")
	case p.Tenant && expr.Reads(tree, policy.NameAuthorizer):
		p.Errorf("tenant-limit", at, "a Bylaw cannot use the authorizer").Remedy = "use a ClusterBylaw"
	default:
		p.checkLookupNames(at, tree)
		return p.optionals.DropIdleOrValue(tree), gives
	}
	return standIn, cel.DynType
}

// parseTest is parseCEL for an expression that must be true or false.
func (p *parser) parseTest(at fieldpath.Path, text string, inRule bool) expr.Expr {
	tree, t := p.parseCEL(at, text, inRule)
	switch t.Kind() {
	case cel.BoolKind:
	case cel.DynKind, cel.AnyKind:
		return expr.Call("bool", tree) // The API server wants exactly bool.
	default:
		p.Errorf("invalid-cel", at, "the expression gives %s, and must give true or false", t)
	}
	return tree
}

// NewChecker returns a checker that knows the names which a bylaw's expressions may read.
func NewChecker(version expr.Version) *expr.Checker {
	return expr.NewChecker(version, policy.NameSelf, policy.NameOldSelf, policy.NameLookups, policy.NameNow)
}
