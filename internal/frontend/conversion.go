package frontend

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert/tidy"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/settings"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/parallel"
)

// Conversion is other engines' policies as objects to keep in their place.
type Conversion struct {
	// Objects holds the ConfigMaps that the bylaws need, and then the bylaws. No field is nil.
	Objects     []any             `json:"objects"`
	Rules       []convert.Outcome `json:"rules"`
	Diagnostics diag.List         `json:"diagnostics"`

	// bylaws holds those among the Objects, which know where they came from.
	bylaws []compile.Bylaw
}

// Convert translates policies, and compiles the result, so that no rule is called converted that
// could not be enforced. Bylaws among the policies are left out.
func Convert(policies, with []*manifest.Object, options Options, now time.Time) Conversion {
	c := Conversion{Objects: []any{}, Rules: []convert.Outcome{}, Diagnostics: diag.List{}}
	var foreign []*manifest.Object
	for _, o := range policies {
		if isBylaw(o.GroupVersionKind()) {
			c.Diagnostics = append(c.Diagnostics, convert.At(o).Diagnostic(diag.Warning, "not-converted", "a "+o.GetKind()+" needs no conversion, and is left out", ""))
		} else {
			foreign = append(foreign, o)
		}
	}
	options.TranslateNative, options.ForCluster, options.Now = true, true, now
	set := Load(foreign, with, options)
	compiling := compile.Options{Now: now, Cache: &compile.Cache{}}
	set.tidy(compiling)
	set.Tighten(compiling)
	output, faults := set.Compile(compiling)
	c.Rules = append(c.Rules, set.Outcomes...)
	c.Diagnostics = append(c.Diagnostics, slices.Concat(set.Diagnostics, faults)...)
	c.Diagnostics = append(c.Diagnostics, assumedSettings(set)...)
	for _, object := range set.Objects {
		c.Objects = append(c.Objects, object)
	}
	for _, b := range set.Bylaws {
		if i := slices.IndexFunc(faults, func(d diag.Diagnostic) bool { return d.Policy == b.Key() && d.Severity != diag.Warning }); i >= 0 {
			c.withdraw(b, faults[i])
			continue
		}
		c.noteScans(b, output.Indexes)
		c.Objects, c.bylaws = append(c.Objects, asObject(b)), append(c.bylaws, b)
	}
	return c
}

// Bylaws returns those among the Objects. Each locates its fields in the policy that it came from.
func (c Conversion) Bylaws() []compile.Bylaw { return c.bylaws }

// tidy makes the bylaws fit to read. One that would then pass a limit of the compiler stays as it was.
func (s *Set) tidy(options compile.Options) {
	options, _ = s.Complete(options)
	tidied := parallel.Map(s.Bylaws, func(b compile.Bylaw) compile.Bylaw {
		b.Spec = tidy.Spec(b.Spec)
		return b
	})
	_, faults := compile.Compile(tidied, options)
	for i, b := range tidied {
		if !slices.ContainsFunc(faults, func(d diag.Diagnostic) bool { return d.Policy == b.Key() && d.Severity != diag.Warning }) {
			s.Bylaws[i] = b
		}
	}
}

// assumedSettings warns where Kyverno's policies were converted without its ConfigMap.
func assumedSettings(set *Set) diag.List {
	found, _ := settings.Read(set.Context) // The translators have reported its faults.
	if found.ConfigMap != nil || !set.hasKyverno || len(set.Bylaws) == 0 {
		return nil
	}
	return diag.List{{
		ID: "assumed-settings", Severity: diag.Warning,
		Message: "Kyverno's ConfigMap was not supplied, so the bylaws leave out what its chart does: the namespaces " +
			strings.Join(settings.ChartNamespaces, ", ") + ", and the group " + settings.ChartGroup,
		Remedy: "save it with kubectl get configmap kyverno -n kyverno -o yaml, and give it with --with",
	}}
}

// noteScans says where a bylaw goes through every object of a kind. A webhook can do that in a cluster of any size.
func (c *Conversion) noteScans(b compile.Bylaw, indexes []admission.Index) {
	var notes []string
	for _, x := range indexes {
		for _, t := range x.Tables {
			if slices.Contains(x.Bylaws, b.Key()) && t.IsWholeKind() {
				notes = append(notes, "for some requests the bylaw reads all "+cmp.Or(t.Resource, t.Kind)+
					" of the cluster; past a few thousand, that exceeds the API server's cost limit and is an error")
			}
		}
	}
	for i, o := range c.Rules {
		if len(notes) > 0 && o.IsIn(b) {
			c.Rules[i].Status, c.Rules[i].Notes = convert.Differs, slices.Concat(o.Notes, sets.List(sets.New(notes...)))
		}
	}
}

// withdraw corrects the outcomes of the rules of a bylaw that does not compile.
func (c *Conversion) withdraw(b compile.Bylaw, fault diag.Diagnostic) {
	for i, o := range c.Rules {
		if o.PolicyName() == b.ReportedName() && o.Object == b.Locate.At(nil) && (o.Status == convert.Exact || o.Status == convert.Differs) {
			c.Rules[i].Status, c.Rules[i].Position, c.Rules[i].Notes = convert.Invalid, fault.Position, []string{convert.Note(fault)}
		}
	}
}

// asObject returns a Bylaw or a ClusterBylaw, which have the same fields.
func asObject(b compile.Bylaw) *v1alpha1.Bylaw {
	kind := kindClusterBylaw
	if b.Namespace != "" {
		kind = kindBylaw
	}
	return &v1alpha1.Bylaw{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: b.Name, Annotations: b.Annotations},
		Spec:       b.Spec,
	}
}
