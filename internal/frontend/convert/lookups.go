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
	read := expr.Select(expr.Ident(policy.NameLookups), "l_"+digest.OfJSON(lookup)[:tokenLength])
	l.byToken.Store(expr.Print(read), lookup)
	return read
}

// Declare gives each bylaw the lookups that it reads, under names for people to read.
func (l *Lookups) Declare(bylaws []compile.Bylaw) {
	for i := range bylaws {
		text, err := json.Marshal(bylaws[i].Spec)
		utilruntime.Must(err)
		declared, names, taken := bylaws[i].Spec.Lookups, map[string]string{}, map[string]bool{}
		for _, lookup := range declared {
			taken[lookup.Name] = true
		}
		text = token.ReplaceAllFunc(text, func(read []byte) []byte {
			stored, known := l.byToken.Load(string(read))
			if !known {
				return read
			}
			if names[string(read)] == "" {
				lookup := stored.(v1alpha1.Lookup)
				lookup.Name = nameOf(lookup, taken)
				names[string(read)], declared = lookup.Name, append(declared, lookup)
			}
			return []byte(policy.NameLookups + "." + names[string(read)])
		})
		if len(names) > 0 {
			var spec v1alpha1.BylawSpec
			utilruntime.Must(json.Unmarshal(text, &spec))
			spec.Lookups = declared
			bylaws[i].Spec = spec
		}
	}
}

func nameOf(lookup v1alpha1.Lookup, taken map[string]bool) string {
	kind := lookup.Resource + lookup.Kind
	base := cmp.Or(lookup.Name, strings.ToLower(kind[strings.LastIndex(kind, "/")+1:]))
	if !expr.IsField(base) {
		base = "objects"
	}
	name := base
	for n := 2; taken[name]; n++ {
		name = base + strconv.Itoa(n)
	}
	taken[name] = true
	return name
}
