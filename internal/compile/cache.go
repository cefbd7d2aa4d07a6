package compile

import (
	"sync"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/parse"
	"github.com/bylaw-dev/bylaw/internal/compile/validating"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Cache lets Compile redo only the work for the bylaws that changed and the policies that hold
// their rules. The zero value is ready for use, and safe for concurrent use. It keeps what its
// last few calls needed, for as long as they have the same catalog and version.
type Cache struct {
	mu       sync.Mutex
	catalog  *schema.Catalog
	version  expr.Version
	offline  bool
	checkers *sync.Pool
	jobs     memo[*job]
	written  memo[*validating.Written]
}

// begin takes the cache for one call of Compile.
func (c *Cache) begin(options Options) (end func()) {
	c.mu.Lock()
	if c.checkers == nil || c.catalog != options.Catalog || c.version != options.Version || c.offline != options.Offline {
		c.catalog, c.version, c.offline = options.Catalog, options.Version, options.Offline
		c.checkers = &sync.Pool{New: func() any { return parse.NewChecker(options.Version) }}
		c.jobs, c.written = memo[*job]{}, memo[*validating.Written]{}
	}
	return func() {
		c.jobs.age()
		c.written.age()
		c.mu.Unlock()
	}
}

// withChecker lends a checker to one goroutine.
func withChecker[T any](c *Cache, use func(*expr.Checker) T) T {
	checker := c.checkers.Get().(*expr.Checker)
	defer c.checkers.Put(checker)
	return use(checker)
}

// memo remembers results by key.
type memo[T any] map[string]*remembered[T]

type remembered[T any] struct {
	get  func() T
	idle int
}

// of returns a function that gives the result for a key, and computes it once at most. Only that
// function is safe for concurrent use.
func (m memo[T]) of(key string, compute func() T) func() T {
	if m[key] == nil {
		m[key] = &remembered[T]{get: sync.OnceValue(compute)}
	}
	m[key].idle = 0
	return m[key].get
}

func (m memo[T]) age() {
	const longestIdle = 4
	for key, entry := range m {
		if entry.idle++; entry.idle > longestIdle {
			delete(m, key)
		}
	}
}
