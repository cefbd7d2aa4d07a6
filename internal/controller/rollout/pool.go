package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
)

// An API server parses the selector of every binding for every request, and a selector cannot say "in one
// of these subtrees". So a policy that many tenants share becomes a pool: it lists their namespaces, its
// members, and has one binding. For a request outside their subtrees it evaluates nothing of theirs.
//
// Only the cluster holds the list. To the planner and the ledger each member is a binding of its own, so it
// joins, leaves and is proven by the usual steps, and never waits for another member.

const (
	// poolFrom is the number of bindings that cost a request more than a pool does. Each validation adds two.
	poolFrom = 128
	// labelPool marks a pool, its binding and its members, and holds the action of that binding.
	labelPool = "bylaw.dev/pool"
	// poolPrefix starts the names of a pool's own variables.
	poolPrefix = "pool_"
)

type validatingPolicy = admissionv1.ValidatingAdmissionPolicy

func inPool(object client.Object) bool { return object.GetLabels()[labelPool] != "" }

func ownerOf(binding client.Object) string { return binding.GetLabels()[admission.LabelOwner] }

func isMember(object client.Object) bool { return inPool(object) && ownerOf(object) != "" }

// pooled returns the goal with a pool for each policy that has enough bindings. A pool that exists lasts until
// it is much smaller, so that one tenant cannot have all the others' bindings written again and again.
func (g *Goal) pooled(cluster *live, from int) *Goal {
	sharing := map[client.Object][]client.Object{}
	for at, u := range g.units {
		if at.family == validating && ownerOf(u.binding) != "" && u.binding.GetLabels()[v1alpha1.LabelPart] == v1alpha1.PartBylaws {
			sharing[u.policy] = append(sharing[u.policy], u.binding)
		}
	}
	result := *g
	result.units = maps.Clone(g.units)
	for shared, bindings := range sharing {
		p, at := shared.(*validatingPolicy), refOf(shared)
		at.name += "-pool-" + hashOf(p)[:10]
		if len(bindings) < from+2*len(p.Spec.Validations) && len(cluster.members[at]) < from/4 || !canPool(p.Spec) {
			continue
		}
		pool := poolOf(p, at.name, fieldsOf(bindings[0]).actions[0])
		for _, binding := range bindings {
			delete(result.units, refOf(binding))
			member := memberOf(pool, ownerOf(binding))
			result.units[refOf(member)] = Unit{pool, member}
		}
	}
	return &result
}

// canPool reports whether nothing in a policy can fail a request before the pool has looked at its namespace.
// A parameter may be missing, a conversion to one version may fail, and a variable could hide one of the pool's.
func canPool(spec admissionv1.ValidatingAdmissionPolicySpec) bool {
	converts := func(r admissionv1.NamedRuleWithOperations) bool { return !slices.Contains(r.APIVersions, "*") }
	hides := func(v admissionv1.Variable) bool { return strings.HasPrefix(v.Name, poolPrefix) }
	return spec.ParamKind == nil && !slices.ContainsFunc(spec.MatchConstraints.ResourceRules, converts) && !slices.ContainsFunc(spec.Variables, hides)
}

// poolOf returns a pool without its list. The match conditions become variables, since they cannot read the namespace.
func poolOf(shared *validatingPolicy, name string, action admissionv1.ValidationAction) *validatingPolicy {
	pool := shared.DeepCopy()
	pool.Name, pool.Labels[labelPool] = name, string(action)
	var gate []admissionv1.Variable
	applies := "true"
	for i, condition := range pool.Spec.MatchConditions {
		gate = append(gate, admissionv1.Variable{Name: fmt.Sprint(poolPrefix, "condition", i), Expression: condition.Expression})
		applies += " && variables." + gate[i].Name
	}
	gate = append(gate, admissionv1.Variable{Name: poolPrefix + "skips", Expression: "variables.pool_member ? !(" + applies + ") : true"})
	pool.Spec.MatchConditions, pool.Spec.Variables = nil, append(gate, pool.Spec.Variables...)
	for i := range pool.Spec.Validations {
		// A conditional binds less tightly than anything that can follow it, and evaluates one branch.
		v := &pool.Spec.Validations[i]
		if v.Expression = "variables.pool_skips ? true : " + v.Expression; v.MessageExpression != "" {
			v.MessageExpression = `variables.pool_skips ? "" : ` + v.MessageExpression
		}
	}
	complete(pool)
	return pool
}

// listOf returns the variables that tell whether a request is in the subtree of a member. They go by the labels
// that the member's own bindings would select.
func listOf(members []string) []admissionv1.Variable {
	const fitInAnExpression = 1000
	list := []admissionv1.Variable{{Name: poolPrefix + "path", Expression: fmt.Sprintf(
		"[namespaceObject.metadata.name] + namespaceObject.metadata.labels.map(key, key.endsWith(%q), key.substring(0, size(key) - %d))",
		hnc.LabelTreeSuffix, len(hnc.LabelTreeSuffix))}}
	member := "false"
	for some := range slices.Chunk(members, fitInAnExpression) {
		name := fmt.Sprint(poolPrefix, "members", len(list))
		member += " || variables." + name
		list = append(list, admissionv1.Variable{Name: name, Expression: "variables.pool_path.exists(name, name in ['" + strings.Join(some, "', '") + "'])"})
	}
	return append(list, admissionv1.Variable{Name: poolPrefix + "member", Expression: member})
}

var listedName = regexp.MustCompile(`'[a-z0-9-]+'`)

// bindingOf returns the one binding of a pool.
func bindingOf(pool client.Object) *admissionv1.ValidatingAdmissionPolicyBinding {
	return &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: pool.GetName(), Labels: pool.GetLabels(), Annotations: map[string]string{annotationHash: hashOf(pool)}},
		Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: pool.GetName(), ValidationActions: []admissionv1.ValidationAction{admissionv1.ValidationAction(pool.GetLabels()[labelPool])},
		},
	}
}

// memberOf returns the binding that stands for a member. No cluster holds it.
func memberOf(pool client.Object, owner string) client.Object {
	member := bindingOf(pool)
	member.Name, member.Labels = member.Name+"."+owner, labels.Merge(member.Labels, labels.Set{admission.LabelOwner: owner})
	member.Annotations[v1alpha1.AnnotationSources] = strings.ReplaceAll(pool.GetAnnotations()[v1alpha1.AnnotationSources], "*", owner)
	return member
}

// unfold takes the list out of each pool, and adds its members as bindings. A pool has none
// if someone has spoilt its list or its binding.
func (l *live) unfold() {
	for at, object := range maps.Clone(l.objects) {
		stored, ok := object.(*validatingPolicy)
		if !ok || !inPool(stored) {
			continue
		}
		end := 1 + slices.IndexFunc(stored.Spec.Variables, func(v admissionv1.Variable) bool { return v.Name == poolPrefix+"member" })
		var members []string
		for _, v := range stored.Spec.Variables[:end] {
			for _, quoted := range listedName.FindAllString(v.Expression, -1) {
				members = append(members, strings.Trim(quoted, "'"))
			}
		}
		if !slices.Equal(stored.Spec.Variables[:end], listOf(members)) {
			continue
		}
		pool, binding := *stored, bindingOf(stored)
		pool.Spec.Variables = pool.Spec.Variables[end:]
		if l.set(&pool); l.objects[refOf(binding)] != nil && sameSpec(l.objects[refOf(binding)], binding) {
			l.members[at] = members
			for _, owner := range members {
				l.set(memberOf(&pool, owner))
			}
		}
	}
}

// fold returns the writes that carry out some steps: one of a pool stands for all those of its members.
func (l *live) fold(s steps) steps {
	pools := map[ref]sets.Set[string]{}
	touch := func(pool ref) sets.Set[string] {
		if pools[pool] == nil {
			pools[pool] = sets.New(l.members[pool]...)
		}
		return pools[pool]
	}
	folded := steps{put: maps.Clone(s.put), remove: maps.Clone(s.remove)}
	for at, object := range s.put {
		if isMember(object) {
			touch(policyOf(object)).Insert(ownerOf(object))
			delete(folded.put, at)
		} else if inPool(object) {
			touch(at)
		}
	}
	for at, object := range s.remove {
		if isMember(object) {
			touch(policyOf(object)).Delete(ownerOf(object))
			delete(folded.remove, at)
		}
	}
	for at, members := range pools {
		pool := clone(cmp.Or(s.put[at], l.objects[at])).(*validatingPolicy)
		pool.Spec.Variables = append(listOf(sets.List(members)), pool.Spec.Variables...)
		binding := bindingOf(pool)
		if folded.put[at] = pool; !l.holds(binding) {
			folded.put[refOf(binding)] = binding
		}
		delete(folded.remove, refOf(binding))
	}
	return folded
}

// failMembers gives the step of each member the error of the write that it was folded into.
func (s steps) failMembers(failed map[ref]error) {
	for _, changes := range []map[ref]client.Object{s.put, s.remove} {
		for at, object := range changes {
			if !isMember(object) {
				continue
			}
			if pool := policyOf(object); failed[pool] != nil || failed[ref{at.kind, pool.name}] != nil {
				failed[at] = cmp.Or(failed[pool], failed[ref{at.kind, pool.name}])
			}
		}
	}
}
