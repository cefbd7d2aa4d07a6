package expr

import (
	"hash/maphash"
	"math"
	"reflect"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// Expr is a CEL syntax tree.
type Expr = *Node

// Node is the root of a tree. It sums up what is below it, so that most questions about a tree take no walk.
type Node struct {
	kind   uint8
	method bool
	size   int32
	// name is that of an identifier, a function, a selected field or the type of a struct.
	name     string
	children []Expr
	literal  ref.Val
	marks    *marks
	// hash is equal for trees that are the Same. It differs from run to run, and so shows in no result.
	hash uint64
	// names has the bit of each identifier in the tree, and calls that of each function.
	names, calls bits
}

// marks holds what few lists, maps and structs need.
type marks struct {
	// optional holds the indexes of the items or entries that are written with a ?.
	optional []int32
	fields   []string
}

// bits is a set of names, which may seem to hold more than it does.
type bits uint64

var seed = maphash.MakeSeed()

func bitsOf(names ...string) (set bits) {
	for _, name := range names {
		set |= 1 << (maphash.String(seed, name) % 64)
	}
	return set
}

func newNode(kind ast.ExprKind, name string, children []Expr) Expr {
	e := &Node{kind: uint8(kind), name: name, children: slices.Clip(children), hash: maphash.String(seed, name)}
	switch kind {
	case ast.IdentKind:
		e.names = 1 << (e.hash % 64)
	case ast.CallKind:
		e.calls = 1 << (e.hash % 64)
	}
	size := 1
	for _, child := range children {
		size += int(child.size)
		e.names, e.calls = e.names|child.names, e.calls|child.calls
		e.hash = (e.hash>>29 ^ e.hash ^ child.hash) * 0x9e3779b97f4a7c15
	}
	e.size = int32(min(size, math.MaxInt32)) // Trees share nodes, so a few steps can make a vast one.
	return e
}

func newLiteral(value ref.Val) Expr {
	e := &Node{kind: uint8(ast.LiteralKind), size: 1, literal: value}
	switch value := value.(type) {
	case types.String:
		e.hash = maphash.String(seed, string(value))
	case types.Int:
		e.hash = uint64(value)
	}
	return e
}

// Kind tells a call from an identifier, a list and so on.
func (e *Node) Kind() ast.ExprKind { return ast.ExprKind(e.kind) }

// Size returns the number of nodes in the tree.
func (e *Node) Size() int { return int(e.size) }

// AsLiteral returns the value of a constant that is no list or map, or else nil.
func (e *Node) AsLiteral() ref.Val { return e.literal }

// AsIdent returns the name of an identifier, or else "".
func (e *Node) AsIdent() string { return e.as(ast.IdentKind).name }

// AsCall returns the node as a call. If it is none, the call has no name and no operand.
func (e *Node) AsCall() *CallNode { return (*CallNode)(e.as(ast.CallKind)) }

// AsSelect returns the node as x.field. If it is something else, the field has no name.
func (e *Node) AsSelect() *SelectNode { return (*SelectNode)(e.as(ast.SelectKind)) }

// TypeName returns that of a struct, such as JSONPatch, or else "".
func (e *Node) TypeName() string { return e.as(ast.StructKind).name }

// nothing stands for a part that a node lacks.
var nothing = &Node{}

func (e *Node) as(kind ast.ExprKind) Expr {
	if e.Kind() != kind {
		return nothing
	}
	return e
}

func (e *Node) isOptional(index int) bool {
	return e.marks != nil && slices.Contains(e.marks.optional, int32(index))
}

// CallNode is a call of a function, an operator or a macro.
type CallNode Node

// FunctionName returns the name. Operators go by their names in cel-go's operators package.
func (c *CallNode) FunctionName() string { return c.name }

// IsMemberFunction reports whether the call is written as target.function(args).
func (c *CallNode) IsMemberFunction() bool { return c.method }

// Target returns what stands before the dot.
func (c *CallNode) Target() Expr {
	if !c.method {
		return nothing
	}
	return c.children[0]
}

// Args returns the operands but the target. The slice must not be changed.
func (c *CallNode) Args() []Expr {
	if c.method {
		return c.children[1:]
	}
	return c.children
}

// SelectNode is x.field.
type SelectNode Node

// FieldName returns what stands after the dot.
func (s *SelectNode) FieldName() string { return s.name }

// Operand returns what stands before the dot.
func (s *SelectNode) Operand() Expr {
	if len(s.children) == 0 {
		return nothing
	}
	return s.children[0]
}

// Same reports whether two trees are written alike. To it, size(x) and x.size() are.
func Same(a, b Expr) bool { return a == b || a.hash == b.hash && sameParts(a, b) }

func sameParts(a, b Expr) bool {
	if a.kind != b.kind || a.name != b.name || a.marks != b.marks && !reflect.DeepEqual(a.marks, b.marks) {
		return false
	}
	if a.literal != nil {
		return a.literal.Type() == b.literal.Type() && a.literal.Equal(b.literal) == types.True
	}
	return slices.EqualFunc(a.children, b.children, Same)
}
