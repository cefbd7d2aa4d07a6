package kyverno

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/jmespath"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/sym"
)

const (
	nameObject    = "object"
	nameOldObject = "oldObject"
	nameSelf      = "self"

	serviceAccountPrefix = "system:serviceaccount:"
)

func username() expr.Expr { return expr.Template(`request.userInfo.?username.orValue("")`) }

// view is a rule as it applies to one target and operation.
type view struct {
	*rule
	target    *target
	operation admissionv1.OperationType
	// spelledOut makes the bylaw find pod templates itself, in a variable. That is needed where
	// what `podControllers` shows of them is not what Kyverno's rules for controllers see.
	spelledOut bool
	// replay names the object that is judged as if it were being created, to see whether a violation is an old one.
	replay string
}

// subject names the object that the rule is matched against.
func (v view) subject() string {
	switch {
	case v.replay != "":
		return v.replay
	case v.operation == admissionv1.Delete:
		return nameOldObject
	}
	return nameObject
}

// resource returns what a pattern is matched against: the object with the name, or its pod template.
func (v view) resource(name string) sym.Value {
	if !v.spelledOut {
		return sym.Of(expr.Ident(name), v.target.typ)
	}
	t := v.target.typ
	for _, key := range []string{"apiVersion", "kind", "metadata"} {
		field, _ := t.FieldType(key)
		t = withField(t, key, field, sym.Maybe)
	}
	return sym.Of(podOf(name), t)
}

// whole returns the object with the name, even where the rule is for its pod template.
func (v view) whole(name string) sym.Value {
	if v.spelledOut {
		return sym.Of(expr.Ident(name), customType)
	}
	return v.resource(name)
}

// selected returns the field of a typed CEL value, which may be absent.
func selected(holder expr.Expr, key string, t sym.Type) (sym.Value, expr.Expr) {
	return sym.Of(expr.Select(holder, key), t), expr.Has(holder, key)
}

func (v view) request(key string) (sym.Value, expr.Expr) {
	request, read := expr.Ident("request"), v.whole
	if root, ok := strings.CutSuffix(key, templateSuffix); ok && v.spelledOut {
		key, read = root, v.resource
	}
	switch key {
	case "operation":
		v.operationReads++
		return sym.Const(string(v.operation)), expr.True
	case nameObject:
		if v.operation == admissionv1.Delete {
			return sym.Nil, expr.True
		}
		return read(v.subject()), expr.True
	case nameOldObject:
		v.operationReads++
		return v.oldObject(read), expr.True
	case "namespace":
		value, present := selected(request, key, plainText)
		return value, expr.Or(expr.Bool(v.target.namespaced), present)
	case "name", "subResource", "requestSubResource":
		return selected(request, key, text)
	case "dryRun":
		return sym.Of(expr.Template("request.?dryRun.orValue(false)"), sym.Type{Kinds: sym.Bool}), expr.True
	case "options":
		value, present := selected(request, key, sym.Type{Kinds: sym.Null | sym.Object})
		return sym.Choose(present, value, sym.Nil), expr.True
	case "kind", "requestKind":
		return names(expr.Select(request, key), "group", "kind", "version"), expr.True
	case "resource", "requestResource":
		return names(expr.Select(request, key), "group", "resource", "version"), expr.True
	case "userInfo":
		return userInfo(), expr.True
	case "roles", "clusterRoles":
		sym.Refuse("unsupported-lookup", "request.%s needs a lookup of role bindings, which the API server cannot do during admission", key)
	case "uid":
		sym.Refuse("unsupported-variable", "the API server does not show request.uid to a policy")
	}
	return sym.Nil, expr.False
}

// names returns a typed CEL value whose fields are all names, and always there.
func names(holder expr.Expr, keys ...string) sym.Value {
	var fields sym.Seq[sym.Entry]
	for _, key := range keys {
		fields = append(fields, sym.One(sym.Entry{Key: sym.Const(key), Value: sym.Of(expr.Select(holder, key), plainText)})...)
	}
	return sym.NewObject(fields)
}

func (v view) oldObject(read func(name string) sym.Value) sym.Value {
	switch {
	case v.replay != "":
		return sym.Const(map[string]any{})
	case v.operation == admissionv1.Update || v.operation == admissionv1.Delete:
		return read(nameOldObject)
	}
	return sym.Nil
}

func userInfo() sym.Value {
	user := expr.Template("request.userInfo")
	entry := func(key string, value sym.Value) sym.Seq[sym.Entry] {
		return sym.One(sym.Entry{Key: sym.Const(key), Value: value}).If(expr.Has(user, key))
	}
	return sym.NewObject(slices.Concat(
		entry("extra", sym.Of(expr.Dyn(expr.Select(user, "extra")), mapOf(sym.ListOf(text), sym.Free))),
		entry("groups", sym.Of(expr.Select(user, "groups"), sym.ListOf(text))),
		entry("uid", sym.Of(expr.Select(user, "uid"), text)),
		sym.One(sym.Entry{Key: sym.Const("username"), Value: sym.Of(username(), text)}),
	))
}

// builtInVariable returns one of the names that every rule can read.
func (v view) builtInVariable(name string) (sym.Value, expr.Expr) {
	switch name {
	case "request":
		return sym.Record("request", v.request), expr.True
	case "serviceAccountNamespace", "serviceAccountName":
		part := expr.Int(int64(slices.Index([]string{"serviceAccountNamespace", "serviceAccountName"}, name)))
		// Kyverno cuts off as much as the prefix has, whether or not the name starts with it.
		return sym.Text(expr.Template(`_0.matches("^.{22}.*:") ? _0.substring(22).split(":")[_1] : ""`, username(), part), sym.Free), expr.True
	case "images":
		return v.images()
	}
	return sym.Nil, expr.False
}

// images returns the parts of each container's image, by the list and then the name of the container.
func (v view) images() (sym.Value, expr.Expr) {
	if expr.IsGlob(v.target.kind) {
		sym.Refuse("unsupported-variable", "images can be translated only in a rule that names its kinds")
	}
	pod := v.resource(v.subject())
	for _, c := range compile.PodControllers {
		if path, _ := fieldpath.Parse(c.Path); c.Kind == v.target.kind {
			for _, step := range path {
				pod = pod.Field(step.Key)
			}
		}
	}
	if v.operation == admissionv1.Delete || !v.target.builtIn || v.target.kind != kindPod && !isController(v.target.kind) {
		return sym.Nil, expr.False
	}
	var lists sym.Seq[sym.Entry]
	for _, list := range containerLists {
		images := sym.FlatMap(pod.Field("spec").Field(list).Items(), func(container sym.Value) sym.Seq[sym.Entry] {
			return sym.One(sym.Entry{Key: container.Field("name"), Value: jmespath.Image(container.Field("image"))})
		})
		// A Pod has at least one container, and an empty list of the others is left out.
		present := expr.Or(expr.Bool(list == "containers"), pod.Field("spec").Has(sym.Const(list)))
		lists = append(lists, sym.One(sym.Entry{Key: sym.Const(list), Value: sym.NewObject(images)}).If(present)...)
	}
	return sym.NewObject(lists), pod.Field("spec").Has(sym.Const("containers"))
}
