package kyverno

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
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
func (v view) resource(name string) symbolic.Value {
	if !v.spelledOut {
		return symbolic.Of(expr.Ident(name), v.target.typ)
	}
	t := v.target.typ
	for _, key := range []string{"apiVersion", "kind", "metadata"} {
		field, _ := t.FieldType(key)
		t = withField(t, key, field, symbolic.Maybe)
	}
	return symbolic.Of(podOf(name), t)
}

// whole returns the object with the name, even where the rule is for its pod template.
func (v view) whole(name string) symbolic.Value {
	if v.spelledOut {
		return symbolic.Of(expr.Ident(name), customType)
	}
	return v.resource(name)
}

// selected returns the field of a typed CEL value, which may be absent.
func selected(holder expr.Expr, key string, t symbolic.Type) (symbolic.Value, expr.Expr) {
	return symbolic.Of(expr.Select(holder, key), t), expr.Has(holder, key)
}

func (v view) request(key string) (symbolic.Value, expr.Expr) {
	request, read := expr.Ident("request"), v.whole
	if root, ok := strings.CutSuffix(key, templateSuffix); ok && v.spelledOut {
		key, read = root, v.resource
	}
	switch key {
	case "operation":
		v.operationReads++
		return symbolic.Const(string(v.operation)), expr.True
	case nameObject:
		if v.operation == admissionv1.Delete {
			return symbolic.Nil, expr.True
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
		return symbolic.Of(expr.Template("request.?dryRun.orValue(false)"), symbolic.Type{Kinds: symbolic.Bool}), expr.True
	case "options":
		value, present := selected(request, key, symbolic.Type{Kinds: symbolic.Null | symbolic.Object})
		return symbolic.Choose(present, value, symbolic.Nil), expr.True
	case "kind", "requestKind":
		return names(expr.Select(request, key), "group", "kind", "version"), expr.True
	case "resource", "requestResource":
		return names(expr.Select(request, key), "group", "resource", "version"), expr.True
	case "userInfo":
		return userInfo(), expr.True
	case "roles", "clusterRoles":
		symbolic.Refuse("unsupported-lookup", "request.%s needs a lookup of role bindings, which the API server cannot do during admission", key)
	case "uid":
		symbolic.Refuse("unsupported-variable", "the API server does not show request.uid to a policy")
	}
	return symbolic.Nil, expr.False
}

// names returns a typed CEL value whose fields are all names, and always there.
func names(holder expr.Expr, keys ...string) symbolic.Value {
	var fields symbolic.Seq[symbolic.Entry]
	for _, key := range keys {
		fields = append(fields, symbolic.One(symbolic.Entry{Key: symbolic.Const(key), Value: symbolic.Of(expr.Select(holder, key), plainText)})...)
	}
	return symbolic.NewObject(fields)
}

func (v view) oldObject(read func(name string) symbolic.Value) symbolic.Value {
	switch {
	case v.replay != "":
		return symbolic.Const(map[string]any{})
	case v.operation == admissionv1.Update || v.operation == admissionv1.Delete:
		return read(nameOldObject)
	}
	return symbolic.Nil
}

func userInfo() symbolic.Value {
	user := expr.Template("request.userInfo")
	entry := func(key string, value symbolic.Value) symbolic.Seq[symbolic.Entry] {
		return symbolic.One(symbolic.Entry{Key: symbolic.Const(key), Value: value}).If(expr.Has(user, key))
	}
	return symbolic.NewObject(slices.Concat(
		entry("extra", symbolic.Of(expr.Dyn(expr.Select(user, "extra")), mapOf(symbolic.ListOf(text), symbolic.Free))),
		entry("groups", symbolic.Of(expr.Select(user, "groups"), symbolic.ListOf(text))),
		entry("uid", symbolic.Of(expr.Select(user, "uid"), text)),
		symbolic.One(symbolic.Entry{Key: symbolic.Const("username"), Value: symbolic.Of(username(), text)}),
	))
}

// builtInVariable returns one of the names that every rule can read.
func (v view) builtInVariable(name string) (symbolic.Value, expr.Expr) {
	switch name {
	case "request":
		return symbolic.Record("request", v.request), expr.True
	case "serviceAccountNamespace", "serviceAccountName":
		part := expr.Int(int64(slices.Index([]string{"serviceAccountNamespace", "serviceAccountName"}, name)))
		// Kyverno cuts off as much as the prefix has, whether or not the name starts with it.
		return symbolic.Text(expr.Template(`_0.matches("^.{22}.*:") ? _0.substring(22).split(":")[_1] : ""`, username(), part), symbolic.Free), expr.True
	case "images":
		return v.images()
	}
	return symbolic.Nil, expr.False
}

// images returns the parts of each container's image, by the list and then the name of the container.
func (v view) images() (symbolic.Value, expr.Expr) {
	if expr.IsGlob(v.target.kind) {
		symbolic.Refuse("unsupported-variable", "images can be translated only in a rule that names its kinds")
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
		return symbolic.Nil, expr.False
	}
	var lists symbolic.Seq[symbolic.Entry]
	for _, list := range containerLists {
		images := symbolic.FlatMap(pod.Field("spec").Field(list).Items(), func(container symbolic.Value) symbolic.Seq[symbolic.Entry] {
			return symbolic.One(symbolic.Entry{Key: container.Field("name"), Value: jmespath.Image(container.Field("image"))})
		})
		// A Pod has at least one container, and an empty list of the others is left out.
		present := expr.Or(expr.Bool(list == "containers"), pod.Field("spec").Has(symbolic.Const(list)))
		lists = append(lists, symbolic.One(symbolic.Entry{Key: symbolic.Const(list), Value: symbolic.NewObject(images)}).If(present)...)
	}
	return symbolic.NewObject(lists), pod.Field("spec").Has(symbolic.Const("containers"))
}
