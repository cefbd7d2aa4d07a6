package enforce

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/bylaw-dev/bylaw/internal/controller/follow"
)

const (
	// quick is how long a job may keep others waiting: the pass that started it, and the jobs behind it.
	quick = 150 * time.Millisecond
	// warmUp replaces it for the first pass, which has every owner to compile.
	warmUp = 2 * time.Second

	// Each API server compiles a rewritten policy too, and loads no other meanwhile. So every edit by a
	// tenant earns it a rest: restFactor times as long as its compilation took, within these bounds.
	restFactor, shortestRest, longestRest = 10, time.Second, time.Minute
	// credit is how much rest a tenant may owe before its edits wait, so that a few in a row do not.
	credit = 20 * time.Second

	// perTree is how many namespaces below one root are compiled at a time.
	perTree = 3
)

// schedule compiles owners in the background, so that none waits for another. Only the reconciler's
// goroutine may use it.
type schedule struct {
	compile func(*compiler, *job) *result
	// finished is raised when a job has ended that the pass no longer waits for.
	finished follow.Signal
	accounts map[owner]*account
	// A job below a root takes its tree's gate before a slot, so trees take turns however many namespaces they have.
	gates map[string]chan struct{}
	slots chan struct{}
	// compilers pass from owner to owner, and so compile the equal Bylaws of many tenants once. What they
	// remember is many times the size of their output, so the garbage collector may take those that rest.
	compilers *sync.Pool
}

// account is what the schedule knows of one owner.
type account struct {
	// compiled is the latest run that was collected, and running the one after it. Either may be nil.
	compiled, running *execution
	// rested is when the owner will have had all the rest that it owes.
	rested time.Time
}

// execution is one run of a job. The fields after done are set before that is closed.
type execution struct {
	*job
	charged bool
	done    chan struct{}
	result  *result
	took    time.Duration
}

func newSchedule(finished follow.Signal, compile func(*compiler, *job) *result) schedule {
	return schedule{
		compile: compile, finished: finished, accounts: map[owner]*account{}, gates: map[string]chan struct{}{},
		slots: make(chan struct{}, runtime.GOMAXPROCS(0)), compilers: &sync.Pool{New: func() any { return &compiler{} }},
	}
}

// submit takes the jobs of all owners of a part, starts those that are due, and waits a moment for them.
// The first pass waits for the cluster's own. It returns when to submit again, or the zero time.
func (s *schedule) submit(ctx context.Context, part string, jobs []*job, first bool) (again time.Time) {
	s.forget(part, jobs)
	brief, cancel := context.WithTimeout(ctx, quick)
	if first {
		cancel()
		brief, cancel = context.WithTimeout(ctx, warmUp)
	}
	defer cancel()
	var started []*account
	for _, j := range jobs {
		if s.accounts[j.owner] == nil {
			s.accounts[j.owner] = &account{}
		}
		if a := s.accounts[j.owner]; a.running == nil {
			if due := a.due(j); !due.IsZero() && !j.options.Now.Before(due) {
				started = append(started, a)
				s.start(ctx, brief, a, j)
			}
		}
	}
	for _, a := range started {
		patience := brief
		if first && a.running.namespace == "" {
			patience = ctx
		}
		select {
		case <-a.running.done:
		case <-patience.Done():
		}
	}
	cancel()
	for _, a := range started {
		a.collect()
	}
	for _, j := range jobs {
		if a := s.accounts[j.owner]; a.running == nil {
			again = follow.Earliest(again, a.due(j))
		}
	}
	return again
}

// due returns when a job should run. The zero time is never.
func (a *account) due(j *job) time.Time {
	switch rested := a.rested.Add(-credit); {
	case a.compiled != nil && a.compiled.setting != j.setting:
		return j.options.Now
	case a.compiled != nil && a.compiled.edits == j.edits:
		return a.compiled.result.until
	case rested.Before(j.options.Now):
		return j.options.Now
	case a.compiled != nil:
		return follow.Earliest(rested, a.compiled.result.until)
	default:
		return rested
	}
}

func (s *schedule) start(ctx, brief context.Context, a *account, j *job) {
	e := &execution{job: j, done: make(chan struct{}), charged: j.namespace != "" && (a.compiled == nil || a.compiled.edits != j.edits)}
	a.running = e
	if s.gates[j.tree] == nil {
		s.gates[j.tree] = make(chan struct{}, perTree)
	}
	go func(gate chan struct{}) {
		if j.namespace != j.tree {
			gate <- struct{}{}
			defer func() { <-gate }()
		}
		if j.namespace != "" {
			defer s.takeSlot()()
		}
		own := s.compilers.Get().(*compiler)
		defer s.compilers.Put(own)
		if ctx.Err() != nil {
			return
		}
		start := time.Now()
		e.result = j.safely(func(j *job) *result { return s.compile(own, j) })
		e.took = time.Since(start)
		if close(e.done); brief.Err() != nil {
			s.finished.Raise()
		}
	}(s.gates[j.tree])
}

// takeSlot waits for a slot. It gives that back when told to, or once the job has proven slow.
func (s *schedule) takeSlot() (end func()) {
	s.slots <- struct{}{}
	end = sync.OnceFunc(func() { <-s.slots })
	time.AfterFunc(quick, end)
	return end
}

// collect returns the candidates of the jobs that have ended since the last pass.
func (s *schedule) collect() (candidates []*candidate) {
	idle := true
	for _, a := range s.accounts {
		if a.collect() {
			candidates = append(candidates, a.compiled.result.candidates...)
		}
		idle = idle && a.running == nil
	}
	if idle {
		clear(s.gates)
	}
	return candidates
}

func (a *account) collect() bool {
	if a.running == nil {
		return false
	}
	select {
	case <-a.running.done:
	default:
		return false
	}
	if a.compiled, a.running = a.running, nil; a.compiled.charged {
		owed := max(time.Until(a.rested), 0) + min(max(restFactor*a.compiled.took, shortestRest), longestRest)
		a.rested = time.Now().Add(owed)
	}
	return true
}

// forget drops the results of the owners of a part that have no bylaws left. What they owe outlasts that.
func (s *schedule) forget(part string, jobs []*job) {
	present := map[owner]bool{}
	for _, j := range jobs {
		present[j.owner] = true
	}
	for o, a := range s.accounts {
		if o.part != part || present[o] {
			continue
		}
		if a.compiled = nil; a.running == nil && time.Now().After(a.rested) {
			delete(s.accounts, o)
		}
	}
}

// latest returns the latest result of an owner that was submitted. It is empty before the first.
func (s *schedule) latest(o owner) *result {
	if compiled := s.accounts[o].compiled; compiled != nil {
		return compiled.result
	}
	return &result{}
}
