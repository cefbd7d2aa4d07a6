package engine

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/jmespath"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
)

// The names by which CEL reads the objects of a request.
const (
	NameObject    = "object"
	NameOldObject = "oldObject"

	serviceAccountPrefix = "system:serviceaccount:"
)

func username() expr.Expr { return expr.Template(`request.userInfo.?username.orValue("")`) }

// View is a rule as it applies to one target and operation.
type View struct {
	*Rule
	Target    *Target
	Operation admissionv1.OperationType
	// SpelledOut makes the bylaw find pod templates itself, in a variable. That is needed where
	// what `podControllers` shows of them is not what Kyverno's rules for controllers see.
	SpelledOut bool
	// Replay names the object that is judged as if it were being created, to see whether a violation is an old one.
	Replay string
}

// Subject names the object that the rule is matched against.
func (v View) Subject() string {
	switch {
	case v.Replay != "":
		return v.Replay
	case v.Operation == admissionv1.Delete:
		return NameOldObject
	}
	return NameObject
}

// Resource returns what a pattern is matched against: the object with the name, or its pod template.
func (v View) Resource(name string) symbolic.Value {
	if !v.SpelledOut {
		return symbolic.Of(expr.Ident(name), v.Target.Typ)
	}
	t := v.Target.Typ
	for _, key := range []string{"apiVersion", "kind", "metadata"} {
		field, _ := t.FieldType(key)
		t = withField(t, key, field, symbolic.Maybe)
	}
	return symbolic.Of(PodOf(name), t)
}

// Whole returns the object with the name, even where the rule is for its pod template.
func (v View) Whole(name string) symbolic.Value {
	if v.SpelledOut {
		return symbolic.Of(expr.Ident(name), customType)
	}
	return v.Resource(name)
}

// selected returns the field of a typed CEL value, which may be absent.
func selected(holder expr.Expr, key string, t symbolic.Type) (symbolic.Value, expr.Expr) {
	return symbolic.Of(expr.Select(holder, key), t), expr.Has(holder, key)
}

// CarriedByRequest holds the fields of `request` whose values a test puts into the request itself.
var CarriedByRequest = []string{"operation", NameObject, NameOldObject, "userInfo"}

func (v View) request(key string) (symbolic.Value, expr.Expr) {
	request, read := expr.Ident("request"), v.Whole
	if root, ok := strings.CutSuffix(key, templateSuffix); ok {
		key, read = root, v.Resource
	} else if key == NameObject || key == NameOldObject {
		v.ReadsController = true
	}
	if given, _ := v.Values["request"].(map[string]any); given[key] != nil && !slices.Contains(CarriedByRequest, key) {
		return symbolic.Const(given[key]), expr.True
	}
	v.readsOperation = v.readsOperation || key == "operation" || key == NameOldObject
	switch key {
	case "operation":
		return symbolic.Const(string(v.Operation)), expr.True
	case NameObject:
		if v.Operation == admissionv1.Delete {
			return symbolic.Nil, expr.True
		}
		return read(v.Subject()), expr.True
	case NameOldObject:
		return v.oldObject(read), expr.True
	case "namespace":
		value, present := selected(request, key, plainText)
		return value, expr.Or(expr.Bool(v.Target.Namespaced), present)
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
		return v.roles(key)
	case "uid":
		symbolic.Refuse("unsupported-variable", "the API server does not show request.uid to a policy")
	}
	return symbolic.Nil, expr.False
}

// names returns a typed CEL value whose fields are all names, and always there.
func names(holder expr.Expr, keys ...string) symbolic.Value {
	return symbolic.NewObject(symbolic.FromSlice(keys, func(key string) symbolic.Entry {
		return symbolic.Entry{Key: symbolic.Const(key), Value: symbolic.Of(expr.Select(holder, key), plainText)}
	}))
}

func (v View) oldObject(read func(name string) symbolic.Value) symbolic.Value {
	switch {
	case v.Replay != "":
		return symbolic.Const(map[string]any{})
	case v.Operation == admissionv1.Update || v.Operation == admissionv1.Delete:
		return read(NameOldObject)
	}
	return symbolic.Nil
}

func userInfo() symbolic.Value {
	user := expr.Template("request.userInfo")
	entry := func(key string, value symbolic.Value) symbolic.Seq[symbolic.Entry] {
		return symbolic.Member(key, value).If(expr.Has(user, key))
	}
	return symbolic.NewObject(slices.Concat(
		entry("extra", symbolic.Of(expr.Dyn(expr.Select(user, "extra")), mapOf(symbolic.ListOf(text), symbolic.Free))),
		entry("groups", symbolic.Of(expr.Select(user, "groups"), symbolic.ListOf(text))),
		entry("uid", symbolic.Of(expr.Select(user, "uid"), text)),
		symbolic.Member("username", symbolic.Of(username(), text)),
	))
}

// builtInVariable returns one of the names that every rule can read.
func (v View) builtInVariable(name string) (symbolic.Value, expr.Expr) {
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
	given, ok := v.Values[name]
	return symbolic.Const(given), expr.Bool(ok)
}

// images returns the parts of each container's image, by the list and then the name of the container.
func (v View) images() (symbolic.Value, expr.Expr) {
	if expr.IsGlob(v.Target.Kind) {
		symbolic.Refuse("unsupported-variable", "images can be translated only in a rule that names its kinds")
	}
	holder := v.Resource(v.Subject())
	for _, c := range pod.Controllers {
		if c.Kind == v.Target.Kind {
			for key := range strings.SplitSeq(c.Path, ".") {
				holder = holder.Field(key)
			}
		}
	}
	if v.Operation == admissionv1.Delete || !v.Target.BuiltIn || v.Target.Kind != KindPod && !IsController(v.Target.Kind) {
		return symbolic.Nil, expr.False
	}
	var lists symbolic.Seq[symbolic.Entry]
	for _, list := range pod.ContainerLists {
		images := symbolic.Map(holder.Field("spec").Field(list).Items(), func(container symbolic.Value) symbolic.Entry {
			return symbolic.Entry{Key: container.Field("name"), Value: jmespath.Image(container.Field("image"), v.Settings.DefaultRegistry)}
		})
		// A Pod has at least one container, and an empty list of the others is left out.
		present := expr.Or(expr.Bool(list == "containers"), holder.Field("spec").Has(symbolic.Const(list)))
		lists = append(lists, symbolic.Member(list, symbolic.NewObject(images)).If(present)...)
	}
	return symbolic.NewObject(lists), holder.Field("spec").Has(symbolic.Const("containers"))
}

// LacksNamespace tests whether the request is for an object that is in no namespace.
func (v View) LacksNamespace() expr.Expr {
	_, present := v.request("namespace")
	return expr.Not(present)
}
