package enforce

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/api"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/proof"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/guard"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// decide reads the inputs, and works out what the API server should hold.
func (r *Reconciler) decide(ctx context.Context) error {
	options, err := r.compileOptions(ctx)
	if err != nil {
		return err
	}
	if err := r.records.load(ctx); err != nil {
		return err
	}
	declared, err := readDeclared(ctx, r.cache)
	if err != nil {
		return err
	}
	if err := readParams(ctx, r.params, declared); err != nil {
		return err
	}
	places, err := r.readPlaces(ctx, declared)
	if err != nil {
		return err
	}
	r.Caps.apply(declared, places, r.records.lastGood)
	options.InTree = r.inTree(places)

	next := intent{options: options, units: map[string]unit{}}
	inForce := []InForce{r.accept(&next, v1alpha1.PartBylaws, declared)}
	for _, supplier := range r.suppliers {
		supplied, err := r.readSupplied(ctx, supplier, inForce[0])
		if err != nil {
			log.FromContext(ctx).V(1).Info("keeping bylaws as they were", "part", supplier.Part, "reason", err.Error())
			supplied, next.until = r.records.candidates(supplier.Part), earliest(next.until, options.Now.Add(time.Second))
			next.unread = append(next.unread, supplier.Part)
		}
		inForce = append(inForce, r.accept(&next, supplier.Part, supplied))
	}

	if slices.ContainsFunc(next.candidates, (*candidate).needsNonce) {
		next.add(guard.Label([]compile.Policy{proof.Echo()}, v1alpha1.PartGuards))
	}
	guards, err := r.compileGuards(ctx, options.Catalog)
	if err != nil {
		return err
	}
	next.add(guard.Label(guards, v1alpha1.PartGuards))
	r.intent = next
	r.records.keep(next.candidates)
	r.publish(inForce)
	return nil
}

// compileGuards compiles the guards once for each catalog. Should a cluster's CRDs upset them, it
// falls back on the guards as they are installed, so that bylaws go on being reconciled.
func (r *Reconciler) compileGuards(ctx context.Context, catalog *schema.Catalog) (_ []compile.Policy, err error) {
	if catalog == r.intent.options.Catalog {
		return r.guards, nil
	}
	if r.guards, err = r.Guards(catalog).Compile(catalog, nil); err != nil {
		log.FromContext(ctx).Error(err, "compiling the guards without the cluster's CRDs")
		catalog = schema.BuiltIn().WithCRDs(api.CRDs()...)
		r.guards, err = r.Guards(catalog).Compile(catalog, nil)
	}
	return r.guards, err
}

func (r *Reconciler) compileOptions(ctx context.Context) (compile.Options, error) {
	info, err := r.versions.ServerVersion()
	if err != nil {
		return compile.Options{}, fmt.Errorf("read the cluster's version: %w", err)
	}
	version, err := expr.ParseVersion(info.GitVersion)
	if err != nil {
		return compile.Options{}, err
	}
	if err := r.kinds.refresh(ctx, r.cache); err != nil {
		return compile.Options{}, err
	}
	// During an upgrade the servers differ, and following each answer would rewrite policies to and fro.
	return compile.Options{Catalog: r.kinds.catalog, Version: max(version, r.intent.options.Version), Now: time.Now()}, nil
}

func (r *Reconciler) readSupplied(ctx context.Context, supplier Supplier, declared InForce) ([]*candidate, error) {
	bylaws, err := supplier.Bylaws(ctx, declared)
	if err != nil {
		return nil, err
	}
	candidates := make([]*candidate, len(bylaws))
	for i, b := range bylaws {
		candidates[i] = newCandidate(supplier.Part, b)
	}
	return candidates, readParams(ctx, r.params, candidates)
}

// accept compiles the candidates of one part into the intent.
func (r *Reconciler) accept(next *intent, part string, candidates []*candidate) InForce {
	if r.compilers[part] == nil {
		r.compilers[part] = &compiler{part: part}
	}
	inForce, output := r.compilers[part].compile(candidates, r.records.lastGood, next.options)
	next.add(guard.Label(output.Policies, part))
	next.candidates, next.until = append(next.candidates, candidates...), earliest(next.until, output.NextExpiry)
	return inForce
}

// compiler compiles the bylaws of one part, time after time.
type compiler struct {
	part            string
	cache, fallback compile.Cache
}

// compile settles which version of each candidate is in force, and returns those versions with their policies.
func (c *compiler) compile(candidates []*candidate, lastGood func(*version) *version, options compile.Options) (InForce, compile.Output) {
	for _, each := range candidates {
		if each.accepted() {
			each.inForce = each.version
		} else {
			each.inForce = lastGood(each.version)
		}
	}
	prefix := "bylaw-" + c.part
	if c.part == v1alpha1.PartBylaws {
		prefix = "bylaw-managed" // Plain "bylaw" is for the output of `bylaw compile`, which may be applied too.
	}
	// Each turn moves the failures one step down: to the last good version, and then out.
	var outdated []*candidate
	for sound := candidates; ; {
		inForce := gather(c.part, sound, options)
		output, found := run(inForce, prefix, &c.cache)
		again := false
		sound = slices.DeleteFunc(slices.Clone(sound), func(each *candidate) bool {
			faults := found[each.id().key]
			switch {
			case each.inForce == each.version:
				if each.diagnostics = faults; !each.accepted() {
					each.inForce = lastGood(each.version)
					again = again || each.inForce != nil
				}
			case faults.Has(diag.Error):
				outdated = append(outdated, each)
				return true
			}
			return false
		})
		if !again {
			rest := c.compileOutdated(outdated, prefix, options)
			output.Policies, output.NextExpiry = append(output.Policies, rest.Policies...), earliest(output.NextExpiry, rest.NextExpiry)
			return gather(c.part, sound, options), output
		}
	}
}

// compileOutdated compiles last good versions that no longer fit the cluster's CRDs, as if it had none.
func (c *compiler) compileOutdated(candidates []*candidate, prefix string, options compile.Options) compile.Output {
	options.Catalog = schema.BuiltIn()
	output, found := run(gather(c.part, candidates, options), prefix+"-kept", &c.fallback)
	for _, each := range candidates {
		each.stuck = found[each.id().key].Has(diag.Error)
	}
	return output
}

func gather(part string, candidates []*candidate, options compile.Options) InForce {
	inForce := InForce{Part: part, Options: options}
	for _, c := range candidates {
		if c.inForce != nil {
			inForce.add(c.inForce, c.inForce != c.version)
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

// needsNonce reports whether the API server itself reads the candidate's ConfigMap.
func (c *candidate) needsNonce() bool { return c.inForce == c.version && c.byReference() }
