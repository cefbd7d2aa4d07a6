package generate

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
)

const recordKey = "record.json"

// record is what the objects of a bylaw do not show. It is kept in a ConfigMap of the controller's, and
// outlives the bylaw until its objects are pruned or released.
type record struct {
	Bylaw string    `json:"bylaw"`
	UID   types.UID `json:"uid"`
	// Kinds holds those of which it may have objects, and Grants the rights on roles that it needs to edit them.
	Kinds  []runtimeschema.GroupVersionKind `json:"kinds"`
	Grants []rbacv1.PolicyRule              `json:"grants,omitempty"`
	// Since says when each entry came to be. Triggers from before then are old.
	Since map[string]metav1.Time `json:"since"`
	// Once holds digests: by trigger, the objects without sync that were made for it, which are not made again,
	// and those that an old trigger had already, which are.
	Once map[string][]string `json:"once,omitempty"`

	// saved is the text that the ConfigMap holds.
	saved string
}

// update takes in a new version of the bylaw.
func (r *record) update(stored *v1alpha1.ClusterBylaw, g *admission.Generator, now time.Time) {
	if r.UID != stored.UID {
		r.Bylaw, r.UID, r.Since, r.Once = stored.Name, stored.UID, nil, nil
	}
	since := map[string]metav1.Time{}
	for _, entry := range g.Entries {
		known, found := r.Since[entry.Name]
		switch {
		case found:
			since[entry.Name] = known
		// An entry may rely on the bylaw's rules to vouch for a trigger, and those were not in force until now.
		case stored.Generation == 1 && len(stored.Spec.Rules) == 0:
			since[entry.Name] = stored.CreationTimestamp
		default:
			since[entry.Name] = metav1.NewTime(now).Rfc3339Copy()
		}
		if entry.Kind.Resource != "" {
			r.Kinds = slices.DeleteFunc(r.Kinds, func(k runtimeschema.GroupVersionKind) bool { return k.GroupKind() == entry.Kind.GroupKind() })
			r.Kinds = append(r.Kinds, entry.Kind.GroupVersionKind)
		}
		r.Grants = withGrants(r.Grants, entry)
	}
	r.Since = since
}

func withGrants(rules []rbacv1.PolicyRule, entry *admission.GenerateEntry) []rbacv1.PolicyRule {
	for _, grant := range grantsOf(entry) {
		if !slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool { return reflect.DeepEqual(rule, grant) }) {
			rules = append(rules, grant)
		}
	}
	return rules
}

// narrow drops the kinds and rights that only earlier versions needed, and reports whether there were any.
func (r *record) narrow(g *admission.Generator) bool {
	before := len(r.Kinds) + len(r.Grants)
	r.Kinds = slices.DeleteFunc(r.Kinds, func(k runtimeschema.GroupVersionKind) bool {
		return !slices.ContainsFunc(g.Entries, func(entry *admission.GenerateEntry) bool { return entry.Kind.GroupVersionKind == k })
	})
	r.Grants = nil
	for _, entry := range g.Entries {
		r.Grants = withGrants(r.Grants, entry)
	}
	return len(r.Kinds)+len(r.Grants) < before
}

// The digests are short, so that a ConfigMap has room for some 35,000 triggers.
func triggerDigest(uid types.UID) string { return digest.Of([]byte(uid))[:12] }

func objectDigest(entry string, object replica.Ref) string {
	return digest.Of([]byte(entry + " " + object.String()))[:8]
}

func (r *record) wasMade(trigger types.UID, entry string, object replica.Ref) bool {
	return slices.Contains(r.Once[triggerDigest(trigger)], objectDigest(entry, object))
}

func (r *record) noteMade(trigger types.UID, entry string, object replica.Ref) {
	if r.Once == nil {
		r.Once = map[string][]string{}
	}
	if !r.wasMade(trigger, entry, object) {
		r.Once[triggerDigest(trigger)] = append(r.Once[triggerDigest(trigger)], objectDigest(entry, object))
	}
}

// forgetAllBut drops what is known of the triggers that no longer exist.
func (r *record) forgetAllBut(triggers []types.UID) {
	alive := make(map[string]bool, len(triggers))
	for _, uid := range triggers {
		alive[triggerDigest(uid)] = true
	}
	maps.DeleteFunc(r.Once, func(trigger string, _ []string) bool { return !alive[trigger] })
}

func recordName(bylaw string) string { return "bylaw-generate-" + digest.Of([]byte(bylaw)) }

func (c *Controller) loadRecords(ctx context.Context) error {
	var stored corev1.ConfigMapList
	if err := c.live.List(ctx, &stored, client.InNamespace(v1alpha1.SystemNamespace), client.MatchingLabels{v1alpha1.LabelPart: v1alpha1.PartGenerate}); err != nil {
		return fmt.Errorf("list the records of generation: %w", err)
	}
	bylaws := map[string]*bylaw{}
	for _, configMap := range stored.Items {
		r := &record{saved: configMap.Data[recordKey]}
		if err := json.Unmarshal([]byte(r.saved), r); err != nil {
			return fmt.Errorf("read the ConfigMap %s: %w", configMap.Name, err)
		}
		bylaws[r.Bylaw] = &bylaw{name: r.Bylaw, record: r}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.bylaws = bylaws
	return nil
}

// save writes a bylaw's record if it has changed. Only the configuring loop calls it.
func (c *Controller) save(ctx context.Context, b *bylaw) error {
	c.mutex.Lock()
	text, err := json.Marshal(b.record)
	c.mutex.Unlock()
	if err != nil || string(text) == b.record.saved {
		return err
	}
	configMap := corev1apply.ConfigMap(recordName(b.name), v1alpha1.SystemNamespace).
		WithLabels(map[string]string{v1alpha1.LabelPart: v1alpha1.PartGenerate}).WithData(map[string]string{recordKey: string(text)})
	if err := c.client.Apply(ctx, configMap, client.ForceOwnership); err != nil {
		return fmt.Errorf("write the record of %s: %w", b.name, err)
	}
	b.record.saved = string(text)
	return nil
}

func (c *Controller) deleteRecord(ctx context.Context, bylaw string) error {
	return client.IgnoreNotFound(c.client.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: recordName(bylaw)}}))
}
