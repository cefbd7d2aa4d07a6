package audit

import (
	"encoding/json"
	"regexp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/controller/enforce"
	"github.com/bylaw-dev/bylaw/internal/diag"
)

// compiled is the policies that reports judge by.
type compiled struct {
	compile.Output
	options compile.Options
	// of is what they were compiled from.
	of *enforce.InForce
	// caches holds a compiler's cache between edits that follow each other closely.
	caches sync.Pool
}

// update compiles the bylaws and offers, unless the enforcer has published nothing since the last call.
func (c *compiled) update(inForce []enforce.InForce) {
	if c.of == &inForce[0] {
		return
	}
	cache, warm := c.caches.Get().(*compile.Cache)
	if !warm {
		cache = &compile.Cache{}
	}
	defer c.caches.Put(cache)
	c.of, c.Output = &inForce[0], compile.Output{}
	var params []corev1.ConfigMap
	for _, part := range inForce {
		if part.Part == v1alpha1.PartBylaws || part.Part == v1alpha1.PartOffers {
			options := part.Options
			options.Offline, options.Cache = true, cache
			output := compileForReports(part.Bylaws, options)
			c.Policies, c.Indexes = append(c.Policies, output.Policies...), append(c.Indexes, output.Indexes...)
			c.options, params = part.Options, append(params, part.Options.ConfigMaps...)
		}
	}
	c.options.ConfigMaps = params
}

// podOnly matches the fields that a Pod has and its template lacks.
var podOnly = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(ownerReferences|generateName|nodeName)\b`) })

// compileForReports extends the rules on Pods to every template that Pods are made from. Where
// admission judges only the Pod, its owner would otherwise fail with nothing to show for it.
func compileForReports(bylaws []compile.Bylaw, options compile.Options) compile.Output {
	wide := slices.Clone(bylaws)
	options.Preview = true
	for i, b := range wide {
		if text, err := json.Marshal(b.Spec); err == nil && !podOnly().Match(text) {
			wide[i].Spec.PodControllers = v1alpha1.PodControllersDiscover
		}
	}
	output, diagnostics := compile.Compile(wide, options)
	if !diagnostics.Has(diag.Error) {
		return output
	}
	for i, b := range bylaws {
		if slices.ContainsFunc(diagnostics, func(d diag.Diagnostic) bool { return d.Severity == diag.Error && d.Policy == b.Key() }) {
			wide[i] = b
		}
	}
	// The status of a bylaw that still does not compile says why.
	output, _ = compile.Compile(wide, options)
	return output
}
