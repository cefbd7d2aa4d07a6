package symbolic

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
)

// NewList returns the list of some items.
func NewList(items Seq[Value]) Value {
	return Value{items: &items, typ: Type{Kinds: List, Item: func() Type { return typeOfItems(items) }}}
}

// NewSet returns the set of some items, which may repeat. Members reads them.
func NewSet(items Seq[Value]) Value { return Value{items: &items, typ: Type{Kinds: Set}} }

// Members returns the items of a set, in no certain order and perhaps more than once. Other values have none.
func (v Value) Members() Seq[Value] {
	return Spread(v, Set, func(set Value) Seq[Value] { return *set.items })
}

// CountOf returns a count, with a test for whether it is above zero that spares the counting.
func CountOf(count, positive expr.Expr) Value {
	v := Of(count, Type{Kinds: Int})
	v.positive = positive
	return v
}

// Positive returns the test that CountOf was given, or nil.
func (v Value) Positive() expr.Expr { return v.positive }

// Tuple returns the list of some values.
func Tuple(values ...Value) Value {
	constants := []any{}
	for _, v := range values {
		if constant, ok := v.Constant(); ok {
			constants = append(constants, constant)
		}
	}
	if len(constants) == len(values) {
		return Const(constants)
	}
	return NewList(FromSlice(values, Identity))
}

// Strings returns the list of some constant strings.
func Strings(texts []string) Value {
	items := make([]any, len(texts))
	for i, text := range texts {
		items[i] = text
	}
	return Const(items)
}

func typeOfItems(items Seq[Value]) Type {
	var t Type
	for _, item := range items.Samples() {
		t = union(t, item.typ)
	}
	return t
}

// Items returns the items of the value, which has none unless it is a list.
func (v Value) Items() Seq[Value] {
	return Spread(v, List, func(list Value) Seq[Value] {
		if list.items != nil {
			return *list.items
		}
		if list.constant == nil {
			items := ItemsOf(list.cel, ItemName(list.cel), list.typ.ItemType())
			items[0].filled = list.typ.Filled
			return items
		}
		return FromSlice((*list.constant).([]any), Const)
	})
}

// ItemsOf returns the items of a CEL list, which have the type. The hint names the loop variable.
func ItemsOf(list expr.Expr, hint string, t Type) Seq[Value] {
	return Over(list, hint, func(item expr.Expr) Seq[Value] { return One(Of(item, t)) })
}

// Flatten returns the items of a list, or else the value itself.
func (v Value) Flatten() Seq[Value] {
	return Spread(v, AnyKind, func(leaf Value) Seq[Value] {
		switch {
		case leaf.typ.Kinds&List == 0:
			return One(leaf)
		case leaf.typ.Kinds&^(List|Null) == 0:
			return slices.Concat(leaf.Items(), One(Nil).If(leaf.Is(Null)))
		}
		item := union(leaf.narrow(^List).typ, leaf.typ.ItemType())
		return ItemsOf(expr.Template("type(_0) == list ? _0 : [_0]", leaf.cel), ItemName(leaf.cel), item)
	})
}

// reservedNames may not name a loop variable.
var reservedNames = strings.Fields(`as break const continue else for function if import let loop package namespace return var void while
	bool bytes double dyn int list map string type uint object oldObject param request self oldSelf variable authorizer optional key`)

// CanName reports whether a loop variable may have the name.
func CanName(name string) bool { return expr.IsField(name) && !slices.Contains(reservedNames, name) }

// ItemName names a loop variable after its list: volume for volumes.
func ItemName(list expr.Expr) string {
	_, access, _ := expr.AsAccess(list)
	if strings.HasSuffix(access.Key, "ontainers") {
		return "container"
	}
	name, plural := strings.CutSuffix(access.Key, "s")
	if !plural || len(name) < 3 || !CanName(name) || strings.HasSuffix(name, "s") || strings.HasSuffix(name, "ie") {
		return "item"
	}
	return name
}

func listExpr(items Seq[Value]) expr.Expr {
	if (Value{typ: typeOfItems(items)}).isSimple() {
		if fixed, ok := items.Fixed(); !ok && !slices.ContainsFunc(items, func(p part[Value]) bool { return p.loop == nil }) || len(fixed) == 1 {
			return items.list(Value.Expr)
		}
	}
	return items.list(Value.Dyn)
}

// Size returns the length of a string, list or object.
func (v Value) Size() expr.Expr {
	return walk(v, func(leaf Value) expr.Expr {
		if text, ok := leaf.ConstantText(); ok {
			return expr.Int(int64(len([]rune(text))))
		}
		switch {
		case leaf.cel != nil:
			return expr.Call("size", leaf.cel)
		case leaf.typ.Kinds == List:
			return leaf.Items().Count()
		}
		return leaf.Entries().Count()
	}, simplify.Pick)
}

// Index returns an item of a list, counted from the end if the index is negative. It is null if there is none.
func (v Value) Index(index int) Value {
	return v.Map(List, func(list Value) Value {
		items := list.Items()
		fixed, isFixed := items.Fixed()
		switch {
		case isFixed && (index >= len(fixed) || index < -len(fixed)):
			return Nil
		case isFixed:
			return fixed[(index+len(fixed))%len(fixed)]
		case index == 0:
			return items.First(Identity)
		case index == -1:
			return items.end(Identity, true)
		case index > 0:
			return Choose(simplify.Compare(operators.Greater, list.Size(), expr.Int(int64(index))), list.itemAt(expr.Int(int64(index))), Nil)
		}
		back := expr.Int(-int64(max(index, -1<<31)))
		return Choose(simplify.Compare(operators.GreaterEquals, list.Size(), back), list.itemAt(expr.Template("_0 - _1", list.Size(), back)), Nil)
	})
}

// At returns the item of a list at a CEL int, or null if there is none.
func (v Value) At(index expr.Expr) Value {
	return v.Map(List, func(list Value) Value {
		within := expr.And(simplify.Compare(operators.GreaterEquals, index, expr.Int(0)), simplify.Compare(operators.Less, index, list.Size()))
		return Choose(within, list.itemAt(index), Nil)
	})
}

func (v Value) itemAt(index expr.Expr) Value {
	list := v.cel
	if list == nil {
		list = v.Dyn()
	}
	return Of(expr.Call(operators.Index, list, index), v.ItemType())
}

// Positions returns the items that a function makes of each index of a list and the item there.
func Positions[T any](list Value, f func(index expr.Expr, item Value) Seq[T]) Seq[T] {
	return Spread(list, List, func(list Value) Seq[T] {
		fixed, ok := list.Items().Fixed()
		if !ok {
			indexes := expr.Template("_0.transformList(index, item, index)", list.Expr())
			return Over(indexes, "i", func(i expr.Expr) Seq[T] { return f(i, list.itemAt(i)) })
		}
		var items Seq[T]
		for i, item := range fixed {
			items = append(items, f(expr.Int(int64(i)), item)...)
		}
		return items
	})
}

// SortBy returns a list in the order of a key, which must give strings alone or numbers alone.
// It is sorted only for a reader to whom the order matters.
func (v Value) SortBy(key func(Value) expr.Expr) Value {
	return v.Map(List, func(list Value) Value {
		variable, item := simplify.Variable("item"), list.ItemType()
		if item.Kinds&NotNull == 0 {
			return list
		}
		sorted := ItemsOf(expr.Dyn(simplify.Bind(list.Dyn(), "sortBy", variable, key(Of(variable, item)))), "item", item)
		sorted[0].anyOrder = new(list.Items())
		return NewList(sorted)
	})
}

// ItemType returns the type of a list's items.
func (v Value) ItemType() Type { return typeOfItems(v.Items()) }
