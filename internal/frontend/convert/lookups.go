package convert

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Lookups lets a translator read other objects from deep inside an expression, before it is known
// which bylaw that will be part of. It is safe for concurrent use.
type Lookups struct{ byToken sync.Map }

const tokenLength = 10

var token = regexp.MustCompile(policy.NameLookups + `\.l_[0-9a-f]{` + strconv.Itoa(tokenLength) + `}\b`)

// Read returns the list of a lookup's objects. The lookup's name is only a suggestion, and by default is its resource.
func (l *Lookups) Read(lookup v1alpha1.Lookup) expr.Expr {
	read := readOf("l_" + digest.OfJSON(lookup)[:tokenLength])
	l.byToken.Store(expr.Print(read), lookup)
	return read
}

func readOf(name string) expr.Expr { return expr.Select(expr.Ident(policy.NameLookups), name) }

// Declare gives each bylaw the lookups that it reads, under names for people to read.
func (l *Lookups) Declare(bylaws []compile.Bylaw) {
	for i, b := range bylaws {
		text, err := json.Marshal(b.Spec)
		utilruntime.Must(err)
		declared, names, taken := b.Spec.Lookups, renaming{}, map[string]bool{}
		for _, lookup := range declared {
			taken[lookup.Name] = true
		}
		for _, read := range token.FindAllString(string(text), -1) {
			if stored, known := l.byToken.Load(read); known && names[read] == nil {
				lookup := stored.(v1alpha1.Lookup)
				lookup.Name = nameOf(lookup, taken)
				names[read], declared = readOf(lookup.Name), append(declared, lookup)
			}
		}
		if len(names) > 0 {
			bylaws[i].Spec = v1alpha1.BylawSpec{}
			utilruntime.Must(json.Unmarshal([]byte(names.text(string(text))), &bylaws[i].Spec))
			bylaws[i].Spec.Lookups = declared
			b.Trees.Derive(names.whole, names.tree)
		}
	}
}

// renaming holds what stands for each token.
type renaming map[string]expr.Expr

func (r renaming) text(text string) string {
	return token.ReplaceAllStringFunc(text, func(read string) string {
		if r[read] == nil {
			return read
		}
		return expr.Print(r[read])
	})
}

// whole is text, but leaves alone one with the token of another bylaw.
func (r renaming) whole(text string) string {
	if renamed := r.text(text); !token.MatchString(renamed) {
		return renamed
	}
	return text
}

func (r renaming) tree(e expr.Expr) expr.Expr {
	if read := e.AsSelect(); expr.IsIdent(read.Operand(), policy.NameLookups) {
		return cmp.Or(r[expr.Print(e)], e)
	}
	return expr.MapChildren(e, r.tree)
}

func nameOf(lookup v1alpha1.Lookup, taken map[string]bool) string {
	kind := lookup.Resource + lookup.Kind
	base := cmp.Or(lookup.Name, strings.ToLower(kind[strings.LastIndex(kind, "/")+1:]))
	if !expr.IsField(base) {
		base = "objects"
	}
	name := expr.Unused(base, func(name string) bool { return taken[name] })
	taken[name] = true
	return name
}
