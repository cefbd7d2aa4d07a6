package celpolicy

import (
	"maps"
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/autogen"
)

var (
	otherLookup = dialect.Refuse("unsupported-lookup", "is no get, list or access review, and the API server can make no other call during admission", "")
	// serviceAccount gives empty names for any other user.
	serviceAccount = dialect.As(1, `[_0].map(user, user.matches("^system:serviceaccount:[^:]*:")
		? {"Namespace": user.split(":", 4)[2], "Name": user.split(":", 4)[3]} : {"Namespace": "", "Name": ""})[0]`)
	random = dialect.Refuse("unsupported-function", "is random, and the API server's CEL is not", "")
)

// library holds the functions that Kyverno adds to CEL.
var library = withImages(dialect.Library{
	"resource.":      otherLookup,
	"globalContext.": otherLookup,
	"http.":          dialect.Refuse("unsupported-lookup", "is a lookup over HTTP, an API call that the API server cannot make during admission", ""),
	"image.":         dialect.Refuse("unsupported-registry", "reads an image registry, which the API server cannot do", ""),
	"time.now":       dialect.As(0, "now"),
	"time.toCron": dialect.As(1, `[_0].map(t, [t.getMinutes(), t.getHours(), t.getDate(), t.getMonth() + 1, t.getDayOfWeek()]
		.map(n, string(n)).join(" "))[0]`),

	// The API server reverses no string, in any version.
	".reverse": dialect.As(1, `[dyn(_0)].map(whole, [type(whole) == string ? dyn(whole.split("")) : whole].map(items,
		items.transformList(i, item, items[size(items) - 1 - i])).map(items, type(whole) == string ? dyn(items.join()) : dyn(items))[0])[0]`),

	"regex.replace": regexReplace,

	"parseServiceAccount":      serviceAccount,
	"user.parseServiceAccount": serviceAccount,

	"random": random, "random.": random,
	"hash.": dialect.Missing, "md5": dialect.Missing, "sha1": dialect.Missing, "sha256": dialect.Missing,
	"transform.": dialect.Missing, "listObjToMap": dialect.Missing,
	"gzip.": dialect.Missing, "json.": dialect.Missing, "time.": dialect.Missing, "x509.": dialect.Missing, "yaml.": dialect.Missing,
})

// withImages adds the functions on image references, which follow go-containerregistry. A parsed
// reference is simply its text, once that is known to be one.
func withImages(functions dialect.Library) dialect.Library {
	const (
		host      = `localhost|[\w~-]*\.[\w.~-]*(:[0-9]*)?|[\w~-]*:[0-9]*|\[[0-9a-fA-F:.]+\]:[0-9]*`
		path      = `[a-z0-9_./-]`
		name      = `(` + host + `)/` + path + `{2,255}|[a-z0-9_.-]{2,255}|[a-z0-9_-]+/` + path + `*`
		reference = `^(` + name + `)(:[\w.-]{1,128})?(@sha256:[0-9a-f]{64})?$`
		// prefix is the registry as it was written, with its slash.
		prefix = `_0.find("^(localhost|[^/]*[.:][^/]*)/")`
	)
	parse := dialect.As(1, `[_0].map(text, isImage(text) ? string(text) : string(dyn({})["no image reference: " + text]))[0]`)
	maps.Copy(functions, dialect.Library{
		"isImage":             dialect.As(1, `_0.matches(r"`+reference+`")`),
		"image":               parse,
		"parseImageReference": parse,
		".registry":           dialect.As(1, `[`+prefix+`].map(host, host in ["", "docker.io/"] ? "index.docker.io" : host.replace("/", ""))[0]`),
		".repository": dialect.As(1, `[_0].map(text, [text.find("^(localhost|[^/]*[.:][^/]*)/")].map(host,
			[text.substring(size(host)).find("^[^:@]*")].map(path,
				host in ["", "docker.io/", "index.docker.io/"] && !path.contains("/") ? "library/" + path : path)[0])[0])[0]`),
		".tag":            dialect.As(1, `[_0].map(text, text.contains("@") ? "" : text.matches(":[^/]*$") ? text.find("[^:]*$") : "latest")[0]`),
		".digest":         dialect.As(1, `_0.find("@.*").replace("@", "")`),
		".containsDigest": dialect.As(1, `_0.contains("@")`),
		".identifier":     dialect.As(1, `[_0].map(text, text.digest() + text.tag())[0]`),
	})
	return functions
}

// unwrapRequest replaces request.object and request.oldObject, which only Kyverno has.
func unwrapRequest(e expr.Expr) expr.Expr {
	wraps := func(c expr.Chain) bool { return len(c.Steps) > 0 && autogen.IsObject(expr.Ident(c.Steps[0].Key)) }
	if !slices.ContainsFunc(expr.Chains(e, "request"), wraps) {
		return e
	}
	return expr.RewriteChains(expr.Reserve(e, "request", "object", "oldObject"), "request", func(c expr.Chain) expr.Expr {
		if !wraps(c) {
			return c.Expr()
		}
		rest := expr.Chain{Root: expr.Ident(c.Steps[0].Key), Steps: c.Steps[1:], Test: c.Test}
		switch {
		case c.Test && len(rest.Steps) == 0:
			return expr.Template(`_0 != null`, rest.Root)
		case c.IsOptional(1):
			rest.Root = expr.Template(`optional.ofNonZeroValue(_0)`, rest.Root)
		}
		return rest.Expr()
	})
}

// emptyOldObject keeps size(oldObject) and the like working on a creation, where Kyverno has an
// empty map and the API server has null. A test for null stays, and means what its author meant.
func emptyOldObject(e expr.Expr) expr.Expr {
	chain := expr.AsChain(e)
	switch tested, isTest := convert.NullTest(e); {
	case isTest && autogen.IsObject(tested), len(chain.Steps) > 0 && autogen.IsObject(chain.Root), slices.Contains(expr.LoopVariables(e), "oldObject"):
		return e
	case expr.IsIdent(e, "oldObject"):
		return expr.Template(`oldObject == null ? dyn({}) : oldObject`)
	}
	return expr.MapChildren(e, emptyOldObject)
}
