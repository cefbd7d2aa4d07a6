package enforce

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/controller/rollout"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/index"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// owner is a namespace, or with none the cluster. Rules of different owners never share a binding, so
// each owner's bylaws can be compiled alone.
type owner struct{ part, namespace string }

// job is the bylaws of one owner, to be compiled. It does not change once it is sealed.
type job struct {
	owner
	// tree is the root of the owner's tree.
	tree       string
	options    compile.Options
	candidates []*candidate

	// edits stands for what the owner controls, and setting for the rest of the input.
	edits   string
	setting setting
}

type setting struct {
	catalog *schema.Catalog
	text    string
}

func (j *job) seal() *job {
	var signatures []string
	for _, c := range j.candidates {
		c.signature = digest.OfJSON([]any{c.hash, fmt.Sprint(c.diagnostics), c.lostSecrets})
		signatures = append(signatures, c.signature)
	}
	j.edits = digest.OfJSON(slices.Sorted(slices.Values(signatures)))
	j.setting = setting{j.options.Catalog, fmt.Sprint(j.options.Version, j.options.InTree.Has(j.namespace))}
	return j
}

// result is what became of a job.
type result struct {
	// candidates are copies of the job's, with their verdicts.
	candidates []*candidate
	units      []rollout.Unit
	// until is when an exception ends. The zero time is never.
	until time.Time
}

// compiler compiles time after time, and remembers its latest work.
type compiler struct{ cache, fallback compile.Cache }

// compile settles which version of each candidate is in force, and returns their policies.
func (c *compiler) compile(j *job) *result {
	r := j.start()
	prefix := "bylaw-" + j.part
	if j.part == v1alpha1.PartBylaws {
		prefix = "bylaw-managed" // Plain "bylaw" is for the output of `bylaw compile`, which may be applied too.
	}
	// Each turn moves the failures one step down: to the last good version, and then out.
	var output compile.Output
	for again := true; again; {
		var found map[string]diag.List
		output, found = run(gather(j.part, r.candidates, j.options), prefix, &c.cache)
		again = false
		for _, each := range r.candidates {
			again = each.judge(found[each.id().Key]) || again
		}
	}
	r.add(j, output)

	// A last good version that no longer fits the cluster's CRDs is compiled as if there were none.
	outdated, kept := slices.DeleteFunc(slices.Clone(r.candidates), func(each *candidate) bool { return !each.outdated }), InForce{Options: j.options}
	if len(outdated) == 0 {
		return r
	}
	kept.Options.Catalog = schema.BuiltIn()
	for _, each := range outdated {
		kept.add(each)
	}
	output, found := run(kept, prefix+"-kept", &c.fallback)
	for _, each := range outdated {
		each.stuck = found[each.id().Key].Has(diag.Error)
	}
	r.add(j, output)
	return r
}

// judge takes the faults of the version that was tried, and reports whether there is another to try.
func (c *candidate) judge(faults diag.List) (again bool) {
	if c.inForce != c.version {
		c.outdated = c.outdated || faults.Has(diag.Error)
		return false
	}
	if c.diagnostics = faults; c.accepted() {
		return false
	}
	c.inForce = c.lastGood
	return c.inForce != nil
}

// start returns a result in which each candidate has the first version to try.
func (j *job) start() *result {
	r := &result{}
	for _, each := range j.candidates {
		own := *each
		if own.inForce = own.version; !own.accepted() {
			own.inForce = own.lastGood
		}
		r.candidates = append(r.candidates, &own)
	}
	return r
}

func (r *result) add(j *job, output compile.Output) {
	var lost []client.ObjectKey
	for _, c := range r.candidates {
		if i := slices.IndexFunc(output.Indexes, func(x admission.Index) bool { return slices.Contains(x.Bylaws, c.id().Key) }); i >= 0 {
			c.index, c.indexName = output.Indexes[i].Plan, output.Indexes[i].Name()
		}
		lost = append(lost, c.lostSecrets...)
		if c.inForce != nil {
			c.edition = fmt.Sprint(c.inForce.hash, c.inForce.expired(j.options.Now), c.lostSecrets)
		}
	}
	r.units, r.until = append(r.units, rollout.Units(output.Objects(), j.part, lost...)...), follow.Earliest(r.until, output.NextExpiry)
}

// safely keeps a panic within one owner. Its policies then stay as they are.
func (j *job) safely(compile func(*job) *result) (r *result) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		log.Log.Error(fmt.Errorf("%v", cause), "compiling panicked", "part", j.part, "namespace", j.namespace, "stack", string(debug.Stack()))
		headline, _, _ := strings.Cut(fmt.Sprint(cause), "\n")
		r = j.start()
		for _, c := range r.candidates {
			c.refuse(internalError, "", "bylaw failed on this bylaw or one beside it: %s", headline)
			c.inForce, c.stuck = c.lastGood, true
		}
	}()
	return compile(j)
}

func gather(part string, candidates []*candidate, options compile.Options) InForce {
	inForce := InForce{Part: part, Versions: map[string]string{}, Indexes: map[string]index.Plan{}, Options: options}
	for _, c := range candidates {
		if c.indexName != "" {
			inForce.Indexes[c.id().Key] = c.index
		}
		if c.inForce != nil && !c.outdated {
			inForce.add(c)
			inForce.Versions[c.id().Key] = c.inForce.hash
		}
	}
	return inForce
}

// run returns the compiler's diagnostics by bylaw.
func run(inForce InForce, prefix string, cache *compile.Cache) (compile.Output, map[string]diag.List) {
	options := inForce.Options
	options.Prefix, options.Cache = prefix, cache
	output, diagnostics := compile.Compile(inForce.Bylaws, options)
	found := map[string]diag.List{}
	for _, d := range diagnostics {
		found[d.Policy] = append(found[d.Policy], d)
	}
	return output, found
}
