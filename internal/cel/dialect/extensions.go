package dialect

import (
	"regexp"

	"github.com/google/cel-go/common/ast"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// newerOptionals is when the server's cel-go gained first, last and unwrap. They are not held back a release.
const newerOptionals expr.Feature = 33

// extensions holds cel-go's smaller libraries.
var extensions = Library{
	".first":           As(1, `_0[?0]`).since(newerOptionals),
	".last":            As(1, `[_0].map(items, items[?size(items) - 1])[0]`).since(newerOptionals),
	".unwrapOpt":       unwrap,
	"optional.unwrap":  unwrap,
	"regex.extract":    withoutGroups(`_0.findAll(_1, 1)[?0]`),
	"regex.extractAll": withoutGroups(`_0.findAll(_1)`),
	"regex.":           Missing,
	"base64.decode":    decodeBase64,
	"base64.":          Missing,
	"proto.":           Missing,
}

var bindings = Library{"cel.bind": {Rewrite: bind}}

var unwrap = As(1, `_0.map(item, item.hasValue(), item.value())`).since(newerOptionals)

// bind puts the value in place of its name, because cel.bind evaluates it only on use. Where that
// would make the expression huge, it evaluates the value beforehand.
func bind(operands []expr.Expr) (expr.Expr, error) {
	const largest = 2000
	if len(operands) != 3 || operands[0].Kind() != ast.IdentKind {
		return nil, nil
	}
	name, value, body := operands[0].AsIdent(), operands[1], operands[2]
	inlined := expr.Substitute(body, map[string]expr.Expr{name: value})
	if inlined.Size() > largest {
		return expr.Let(name, value, body), nil
	}
	return inlined, nil
}

// withoutGroups is a function of a text and a pattern. The server's findAll cannot give a group.
func withoutGroups(template string) Function {
	return Function{Rewrite: func(operands []expr.Expr) (expr.Expr, error) {
		if len(operands) != 2 {
			return nil, nil
		}
		pattern, constant := expr.AsString(operands[1])
		if compiled, err := regexp.Compile(pattern); !constant || err == nil && compiled.NumSubexp() > 0 {
			return Refuse("unsupported-function", "can be rewritten only for a constant pattern without groups", "").Rewrite(operands)
		}
		return expr.Template(template, operands...), nil
	}}
}
