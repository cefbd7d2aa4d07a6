package lookup

import (
	"maps"
	"strings"

	"github.com/google/cel-go/common/ast"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

// Extend returns a program whose library has resource and globalContext.
func (c Cluster) Extend(p convert.Program) convert.Program {
	l := &library{Cluster: c, variables: p.Variables, rewrite: p.Rewrite}
	p.Library = maps.Clone(p.Library)
	for name, translate := range map[string]func([]expr.Expr) expr.Expr{
		"resource.List": l.list, "resource.Get": l.get, "resource.Post": l.post, "resource.ToGVR": toGVR, "globalContext.Get": l.globalGet,
	} {
		p.Library[name] = function(translate)
		namespace, method, _ := strings.Cut(name, ".")
		p.Library[namespace+"."+strings.ToLower(method[:1])+method[1:]] = function(translate)
	}
	p.Rewrite = func(e expr.Expr) expr.Expr { return l.unwrapItems(l.rewrite(e)) }
	return p
}

func function(translate func([]expr.Expr) expr.Expr) dialect.Function {
	return dialect.Function{Rewrite: func(operands []expr.Expr) (result expr.Expr, err error) {
		if fault := symbolic.Catch(func() { result = translate(operands) }); fault != nil {
			return nil, &dialect.Unsupported{ID: refusal, Message: "cannot be translated: " + fault.Message}
		}
		return result, nil
	}}
}

type library struct {
	Cluster
	variables []admissionv1.Variable
	rewrite   func(expr.Expr) expr.Expr
}

// definition sees through variables, since a lookup must know its kind when it is compiled.
func (l *library) definition(e expr.Expr) expr.Expr {
	for i := len(l.variables) - 1; i >= 0; i-- {
		if access, ok := expr.AsVariable(bare(e)); ok && access.Key == l.variables[i].Name {
			if tree, err := l.Trees.Parse(l.variables[i].Expression); err == nil {
				e = l.rewrite(tree)
			}
		}
	}
	return bare(e)
}

// known returns the definition of a string if that says more than its name does.
func (l *library) known(e expr.Expr) expr.Expr {
	defined := l.definition(e)
	if _, constant := expr.AsString(defined); constant || isRequestNamespace(defined) {
		return defined
	}
	return e
}

func (l *library) constant(e expr.Expr, what string) string {
	text, ok := expr.AsString(l.definition(e))
	if !ok {
		symbolic.Refuse(refusal, "its %s is not a constant", what)
	}
	return text
}

// entryOf returns the value under a key of a map literal, or nil.
func (l *library) entryOf(e expr.Expr, key string) expr.Expr {
	if e = l.definition(e); e.Kind() != ast.MapKind {
		symbolic.Refuse(refusal, "it takes a map that is not written out")
	}
	for _, entry := range expr.Entries(e) {
		if name, _ := expr.AsString(entry.Key); name == key {
			return entry.Value
		}
	}
	return nil
}

// toGVR stands for a resource by its kind.
func toGVR(operands []expr.Expr) expr.Expr {
	if len(operands) != 2 {
		return nil
	}
	return expr.Template(`{"apiVersion": string(_0), "kind": string(_1)}`, operands...)
}

// subject reads an apiVersion and a resource, or the result of ToGVR, and returns the operands after them.
func (l *library) subject(operands []expr.Expr) (q query, rest []expr.Expr) {
	if len(operands) == 0 {
		symbolic.Refuse(refusal, "it names no resource")
	}
	first := l.definition(operands[0])
	if given := expr.Children(first); (expr.IsCall(first, "ToGVR") || expr.IsCall(first, "toGVR")) && len(given) == 3 {
		first = toGVR(given[1:])
	}
	switch {
	case first.Kind() == ast.MapKind && len(expr.Entries(first)) == 2:
		given := expr.Children(first)
		first, q.kind, rest = given[1], l.constant(given[3], "kind"), operands[1:]
	case len(operands) > 1:
		q.resource, rest = l.constant(operands[1], "resource"), operands[2:]
	}
	var err error
	if q.GroupVersion, err = runtimeschema.ParseGroupVersion(l.constant(first, "apiVersion")); err != nil {
		symbolic.Refuse(refusal, "%v", err)
	}
	return q, rest
}

func (l *library) list(operands []expr.Expr) expr.Expr {
	return expr.Dyn(expr.Map(expr.Entry{Key: expr.String("items"), Value: l.items(operands)}))
}

func (l *library) items(operands []expr.Expr) expr.Expr {
	q, rest := l.subject(operands)
	// A namespaced policy names no namespace.
	if q.namespace = expr.String(l.Home); l.Home == "" && len(rest) > 0 {
		q.namespace, rest = l.known(rest[0]), rest[1:]
	}
	if len(rest) > 0 {
		l.addLabels(&q, rest[0])
	}
	return l.objects(q)
}

func (l *library) addLabels(q *query, labels expr.Expr) {
	written := l.definition(labels)
	if written.Kind() != ast.MapKind {
		q.tests = append(q.tests, func(other expr.Expr) expr.Expr {
			key := expr.Ident(expr.Fresh("key", labels, other))
			return expr.Loop(labels, "all", key.AsIdent(), labelIs(key, expr.Template("_0[_1]", labels, key))(other))
		})
		return
	}
	q.selector.MatchLabels = map[string]string{}
	for _, entry := range expr.Entries(written) {
		key, value := entry.Key, l.known(entry.Value)
		name, isName := expr.AsString(key)
		if text, isText := expr.AsString(value); isName && isText {
			q.selector.MatchLabels[name] = text
		} else {
			q.tests = append(q.tests, labelIs(key, value))
		}
	}
}

// unwrapItems writes resource.List(…).items as the lookup itself. A call that cannot be is left to say why.
func (l *library) unwrapItems(e expr.Expr) expr.Expr {
	e = expr.MapChildren(e, l.unwrapItems)
	call, access, ok := expr.AsAccess(e)
	if !ok || access != (expr.Access{Key: "items"}) || !expr.IsCall(call, "List") && !expr.IsCall(call, "list") {
		return e
	}
	if operands := expr.Children(call); len(operands) > 0 && expr.IsIdent(operands[0], "resource") {
		_ = symbolic.Catch(func() { e = l.items(operands[1:]) })
	}
	return e
}

func (l *library) get(operands []expr.Expr) expr.Expr {
	q, rest := l.subject(operands)
	if len(rest) == 0 {
		return nil
	}
	if q.namespace, q.name = expr.String(l.Home), l.known(rest[len(rest)-1]); len(rest) > 1 {
		q.namespace = l.known(rest[0])
	}
	if q.resource = strings.TrimSuffix(q.resource, "/status"); q.isOwnNamespace() && l.Home == "" {
		return expr.Template("dyn(namespaceObject)")
	}
	return expr.Template("_0[0]", l.objects(q))
}

func (l *library) post(operands []expr.Expr) expr.Expr {
	q, rest := l.subject(operands)
	if !isReview(q.Group, q.resource) || len(rest) == 0 {
		symbolic.Refuse(refusal, "it writes %s, and a bylaw can only read objects and review access", q.resource+q.kind)
	}
	r := review(func(path ...string) expr.Expr {
		value := l.entryOf(rest[len(rest)-1], "spec")
		for i := 0; value != nil && i < len(path); i++ {
			value = l.entryOf(value, path[i])
		}
		if value == nil {
			return nil
		}
		return l.definition(value)
	})
	return expr.Template(`dyn({"status": {"allowed": _0}})`, r.allowed())
}

func (l *library) globalGet(operands []expr.Expr) expr.Expr {
	if len(operands) == 0 {
		return nil
	}
	projection := ""
	if len(operands) > 1 {
		projection = l.constant(operands[1], "projection")
	}
	return l.global(l.constant(operands[0], "name"), projection).Dyn()
}
