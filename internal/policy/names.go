package policy

import (
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// The names that expressions read.
const (
	NameObject     = "object"
	NameOldObject  = "oldObject"
	NameSelf       = "self"
	NameOldSelf    = "oldSelf"
	NameParams     = "params"
	NameVariables  = "variables"
	NameRequest    = "request"
	NameNamespace  = "namespaceObject"
	NameAuthorizer = "authorizer"
)

// Trees and paths that many stages need.
var (
	Object    = expr.Ident(NameObject)
	OldObject = expr.Ident(NameOldObject)
	Self      = expr.Ident(NameSelf)
	SpecPath  = fieldpath.Of("spec")
)
