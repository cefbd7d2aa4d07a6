package offer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/google/cel-go/common/operators"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
)

// shardBytes is how much CEL one check of consent holds, well within the API server's limit on an expression.
const shardBytes = 32 << 10

// maxLabels bounds the copies and events that one object can ask for.
const maxLabels = 64

// shard is the offers whose label keys lie in [from, to). It answers for every key in that range,
// so that any number of offers fits, and no shard needs to know another's.
type shard struct {
	suffix   string
	from, to string
	offers   []*Offer
}

func variable(name string, value expr.Expr) v1alpha1.Variable {
	return v1alpha1.Variable{Name: name, Expression: expr.Print(value)}
}

func condition(test expr.Expr) v1alpha1.Condition {
	return v1alpha1.Condition{Expression: expr.Print(test)}
}

func (w *World) makeShards() {
	offers := slices.SortedFunc(maps.Values(w.Offers), func(a, b *Offer) int { return cmp.Compare(LabelKey(a.Key()), LabelKey(b.Key())) })
	current, size := &shard{}, 0
	w.shards = []*shard{current}
	for _, o := range offers {
		if o.consent == nil {
			continue
		}
		if size > 0 && size+o.consentBytes > shardBytes {
			current.to = LabelKey(o.Key())
			current, size = &shard{suffix: fmt.Sprint("-", len(w.shards)+1), from: current.to}, 0
			w.shards = append(w.shards, current)
		}
		o.shard, current.offers, size = current, append(current.offers, o), size+o.consentBytes
	}
}

// No API object can have a colon in its name, so no bylaw of a user's can stand in for one of these.
func (s *shard) consentName() string { return "attach:consent" + s.suffix }

// consentBylaws refuses a new critical label that has no consent, and warns of an optional one. A label
// that is there already is left alone, so that withdrawing an offer blocks no update. Both say the same
// of an offer that does not exist, which keeps tenants from probing for offers.
func (w *World) consentBylaws(s *shard) []compile.Bylaw {
	match, variables := w.consentScope(s)
	lacking := func(value string) []v1alpha1.Variable {
		return append(slices.Clip(variables), variable("lacking", expr.Template(
			"variables.unconsented.filter(k, object.metadata.labels[k] == _0)", expr.String(value))))
	}
	const message = "no PolicyOffer behind the label ${variables.lacking.join(', ')} consents to a ${request.kind.kind} in ${request.namespace}"
	enforce := v1alpha1.BylawSpec{
		Action: v1alpha1.Enforce, Match: match, Existing: v1alpha1.ExistingDeny, PodControllers: v1alpha1.PodControllersNone,
		Variables: append(lacking(v1alpha1.AttachCritical), variable("misspelt", expr.Template(
			"variables.added.filter(k, !(object.metadata.labels[k] in _0))", expr.Strings(v1alpha1.AttachCritical, v1alpha1.AttachOptional)))),
		Rules: []v1alpha1.Rule{
			{Name: "critical", Require: "size(variables.lacking) == 0", Message: message + "; ask the offer's owner to add it to spec.to"},
			{Name: "value", Require: "size(variables.misspelt) == 0", Message: "the label ${variables.misspelt.join(', ')} must be critical or optional"},
			{
				Name: "count", Require: fmt.Sprintf("size(variables.added) == 0 || size(variables.carried) <= %d", maxLabels),
				Message: fmt.Sprintf("an object may have at most %d attach labels", maxLabels),
			},
		},
	}
	warn := enforce
	warn.Action, warn.Variables = v1alpha1.Warn, lacking(v1alpha1.AttachOptional)
	warn.Rules = []v1alpha1.Rule{{Name: "optional", Require: "size(variables.lacking) == 0", Message: message + ", so it has no effect"}}
	return []compile.Bylaw{
		{Name: s.consentName(), Annotations: reportAs("attach-consent"), Spec: enforce},
		{Name: "attach:warning" + s.suffix, Annotations: reportAs("attach-consent"), Spec: warn},
	}
}

// consentScope returns the requests that a shard judges, and the variables `carried`, `added` and `unconsented`:
// the keys of the object's labels, of those that the request sets, and of those among them that no offer agrees to.
func (w *World) consentScope(s *shard) (v1alpha1.Match, []v1alpha1.Variable) {
	var match v1alpha1.Match
	var standard []schema.GroupKind
	for _, kind := range standardKinds {
		standard, match.Resources = append(standard, kind.GroupKind), append(match.Resources, resourceName(kind.Group, kind.Resource))
	}
	// Tables leave out what is empty, which would cost the type checker as much as a comparison.
	var needs, forbids, globs, naming []expr.Entry
	for _, o := range s.offers {
		key, t := LabelKey(o.Key()), o.consent.terms()
		needs = append(needs, expr.Entry{Key: expr.String(key), Value: t.needs})
		if len(expr.Children(t.forbids)) > 0 {
			forbids = append(forbids, expr.Entry{Key: expr.String(key), Value: t.forbids})
		}
		if len(o.consent.globs) > 0 {
			globs = append(globs, expr.Entry{Key: expr.String(key), Value: t.glob})
		}
		others := slices.DeleteFunc(slices.Clone(o.consent.kinds), isStandard)
		if len(others) > 0 {
			naming = append(naming, expr.Entry{Key: expr.String(key), Value: expr.Strings(kindFacts(others...)...)})
		}
		for _, other := range others {
			if kind, installed := w.Kinds[other]; installed {
				match.Resources = appendNew(match.Resources, resourceName(kind.Group, kind.Resource))
			}
		}
	}

	key := expr.Ident("k")
	ours := expr.Template("_0.contains(_1)", key, expr.String(v1alpha1.AttachDomain))
	if s.from != "" {
		ours = expr.And(ours, expr.Call(operators.GreaterEquals, key, expr.String(s.from)))
	}
	if s.to != "" {
		ours = expr.And(ours, expr.Call(operators.Less, key, expr.String(s.to)))
	}
	judged := expr.And(ours, expr.Template("oldObject == null || oldObject.metadata.?labels[?k] != object.metadata.?labels[?k]"))
	if len(naming) > 0 {
		judged = expr.And(judged, expr.Or(expr.OneOf(requestKind(), kindFacts(standard...)...),
			expr.Template("_0 in _1[?k].orValue([])", requestKind(), expr.Map(naming...))))
	}
	match.Conditions = []v1alpha1.Condition{
		condition(expr.Loop(objectLabels(), "exists", "k", ours)),
		// Some gateways copy a Gateway's labels to the Service and Deployment that they make for it.
		condition(expr.Template("request.kind.group == _0 || object.metadata.?ownerReferences[?0].?kind.orValue('') != 'Gateway'",
			expr.String(GatewayGroup))),
	}
	consents := terms{
		needs:   expr.Template("variables.needs[k]"),
		forbids: expr.Template("variables.forbids[?k].orValue([])"),
		glob:    expr.Template("variables.globs[?k].orValue('')"),
	}.hold()
	return match, []v1alpha1.Variable{
		variable("needs", expr.Map(needs...)),
		variable("forbids", expr.Map(forbids...)),
		variable("globs", expr.Map(globs...)),
		variable("carried", expr.Loop(objectLabels(), "filter", "k", ours)),
		variable("added", expr.Loop(objectLabels(), "filter", "k", judged)),
		variable("unconsented", expr.Loop(expr.Template("variables.added"), "filter", "k",
			expr.Not(expr.And(expr.Template("k in variables.needs"), consents)))),
	}
}

// objectLabels allows for the null that a server-side apply leaves when it takes a custom resource's last label.
func objectLabels() expr.Expr {
	return expr.Template("object.metadata.?labels.orValue(null) == null ? {} : object.metadata.labels")
}

func resourceName(group, plural string) string { return cmp.Or(group, "core") + "/*/" + plural }

func reportAs(name string) map[string]string {
	return map[string]string{v1alpha1.AnnotationReportAs: name}
}

// unseenPolicies warns whoever labels a policy critical that the controller cannot see it.
func (w *World) unseenPolicies() []compile.Bylaw {
	spec := v1alpha1.BylawSpec{Action: v1alpha1.Warn, Existing: v1alpha1.ExistingDeny}
	spec.Match.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelCritical: "true"}}
	for _, name := range slices.SortedFunc(maps.Keys(w.Unreadable), func(a, b schema.GroupKind) int { return cmp.Compare(a.String(), b.String()) }) {
		if kind, obstacle := w.Kinds[name], w.Unreadable[name]; kind.IsPolicy() && obstacle.Reason == ReasonMissingRights {
			spec.Match.Resources = append(spec.Match.Resources, resourceName(kind.Group, kind.Resource))
			spec.Rules = append(spec.Rules, v1alpha1.Rule{
				Name:    kind.GroupResource().String(),
				Require: expr.Print(expr.Not(expr.OneOf(requestKind(), kindFacts(name)...))),
				Message: "the label " + v1alpha1.LabelCritical + " has no effect yet: " + obstacle.Message,
			})
		}
	}
	if len(spec.Rules) == 0 {
		return nil
	}
	return []compile.Bylaw{{Name: "attach:rights", Annotations: reportAs("attach-rights"), Spec: spec}}
}
