// Package helper holds the functions that a bylaw's CEL has beyond the API server's. Each is short
// for an expression in plain CEL. The compiler expands them, and convert folds them back.
package helper

import (
	"errors"
	"strconv"
	"sync"

	"github.com/google/cel-go/common/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// helper is a call, and the plain CEL that it stands for. Both are templates.
type helper struct {
	call, plain string
	// others holds further spellings with the same value, which Fold knows too.
	others []string
	// shortcut, if set, may give a cheaper expansion for some operands. Otherwise it returns nil.
	shortcut func(operands []expr.Expr) expr.Expr
}

// Regular expressions for text that spells a value.
const (
	NumberSyntax   = `^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$`
	DurationSyntax = `^[-+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)([nuµμm]?s|m|h))+)$`
)

// GlobToRegexp is a template that turns the glob _1 into an RE2 expression at run time. All that is no wildcard is quoted.
const GlobToRegexp = `"(?s)^\\Q" + _1.replace("\\E", "\\E\\\\E\\Q").replace("*", "\\E.*\\Q").replace("?", "\\E.\\Q") + "\\E$"`

// HasRegistry is a template that tests whether the image reference _0 names its registry.
const HasRegistry = `_0.matches("^([^/]*[.:A-Z][^/]*|localhost)/")`

// helpers lists them all. A plain form may not use another helper, and the other spellings may.
var helpers = []helper{
	{
		call: `_0.like(_1)`, plain: `_0 == _1 || _1.matches("[*?]") && _0.matches(` + GlobToRegexp + `)`, shortcut: likeConstant,
		others: []string{`_0.matches(` + GlobToRegexp + `)`, `_0 == _1 || _1.matches("[*?]") && _0.like(_1)`, `_1 == _0 || _1.matches("[*?]") && _0.like(_1)`},
	},
	{
		call: `_0.anyLike(_1)`, plain: `_1 in _0 || _1.matches("[*?]") && _0.exists(item, item.matches(` + GlobToRegexp + `))`,
		others: []string{`_1 in _0 || _1.matches("[*?]") && _0.exists(item, item.like(_1))`},
	},

	{call: `image(_0).registry()`, plain: HasRegistry + ` ? _0.split("/")[0] : "docker.io"`},
	{call: `image(_0).repository()`, plain: HasRegistry + ` ? _0.split("/", 2)[1].find("^[^:@]*") : _0.find("^[^:@]*")`},
	{call: `image(_0).tag()`, plain: `_0.matches("^[^@]*:[^/@]*(@|$)") ? _0.split("@")[0].find("[^:]*$") : _0.contains("@") ? "" : "latest"`},
	{call: `image(_0).digest()`, plain: `_0.find("@.*").replace("@", "")`},

	{call: `allContainers(_0)`, plain: `_0.containers + _0.?initContainers.orValue([]) + _0.?ephemeralContainers.orValue([])`},
	{call: `asList(_0)`, plain: `type(_0) == list ? _0 : [_0]`},
	{call: `isScalar(_0)`, plain: `type(_0) != list && type(_0) != map && _0 != null`},
	{call: `isEmpty(_0)`, plain: `_0 == null || _0 == false || _0 == "" || _0 == [] || _0 == {}`, shortcut: isEmptyOfAnyType},
	{call: `isNumeric(_0)`, plain: `_0.matches(` + strconv.Quote(NumberSyntax) + `)`},
	{call: `isDuration(_0)`, plain: `_0.matches(` + strconv.Quote(DurationSyntax) + `)`},
}

// likeConstant needs no regular expression at run time for a glob, or a list of globs, that is written out.
func likeConstant(operands []expr.Expr) expr.Expr {
	written := operands[1:]
	if operands[1].Kind() == ast.ListKind {
		written = expr.Children(operands[1])
	}
	globs := make([]string, len(written))
	for i, e := range written {
		var ok bool
		if globs[i], ok = expr.AsString(e); !ok {
			return nil
		}
	}
	return expr.Glob(operands[0], globs...)
}

// isEmptyOfAnyType lets a value whose type is known be compared with the empty values of other types.
func isEmptyOfAnyType(operands []expr.Expr) expr.Expr {
	return expr.Template(`_0 in [dyn(null), dyn(false), dyn(""), dyn([]), dyn({})]`, expr.Dyn(operands[0]))
}

// mostNodes bounds the result of one call. An expansion repeats its operands, so nested calls multiply.
const mostNodes = 5000

// Parse reads an expression of a bylaw, and returns its tree and its text in plain CEL.
func Parse(trees *expr.Trees, text string) (expr.Expr, string, error) {
	written, err := trees.Parse(text)
	if err != nil {
		return nil, text, err
	}
	plain, err := Expand(written)
	if err == nil && plain != written {
		text = expr.Print(plain)
	}
	return plain, text, err
}

// Expand replaces each call of a helper with plain CEL. It returns e itself if there is none.
func Expand(e expr.Expr) (expr.Expr, error) {
	var err error
	var expand func(expr.Expr) expr.Expr
	expand = func(e expr.Expr) expr.Expr {
		if e = expr.MapChildren(e, expand); err != nil || e.Kind() != ast.CallKind {
			return e
		}
		for _, h := range byName()[e.AsCall().FunctionName()] {
			if operands, ok := match(expr.Template(h.call), e); ok {
				if e = h.expand(operands); e.Size() > mostNodes {
					err = errors.New("the helpers in the expression are nested too deeply; give the inner ones a variable")
				}
				break
			}
		}
		return e
	}
	expanded := expand(e)
	return expanded, err
}

var byName = sync.OnceValue(func() map[string][]helper {
	found := map[string][]helper{}
	for _, h := range helpers {
		name := expr.Template(h.call).AsCall().FunctionName()
		found[name] = append(found[name], h)
	}
	return found
})

func (h helper) expand(operands []expr.Expr) expr.Expr {
	if h.shortcut != nil {
		if cheaper := h.shortcut(operands); cheaper != nil {
			return cheaper
		}
	}
	return expr.Template(h.plain, operands...)
}

// Plain returns the plain CEL for a template that calls helpers, as a translator needs it.
func Plain(template string, operands ...expr.Expr) expr.Expr {
	plain, _ := Expand(expr.Template(template)) // A template is too small to be refused.
	return expr.Fill(plain, operands...)
}
