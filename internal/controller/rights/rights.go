// Package rights gives a feature rights on just the kinds that are in use.
//
// An installation binds an empty ClusterRole, bylaw-FEATURE-kinds, to the controller, and lets it get,
// update and escalate that one role by name. The guard `rights` keeps everybody else from widening it.
package rights

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Read is the verbs that an informer needs.
var Read = []string{"list", "watch"}

// patience allows for a busy API server, whose authorizer reads roles from a cache.
const patience = 30 * time.Second

// Role is the ClusterRole of one feature. Use it from one goroutine at a time.
type Role struct {
	name   string
	reader client.Reader
	writer client.Writer
}

// Of returns the role of a feature. The reader must not be a cache, since the controller may not list roles.
func Of(feature string, reader client.Reader, writer client.Writer) Role {
	return Role{name: "bylaw-" + feature + "-kinds", reader: reader, writer: writer}
}

// Rules returns a rule for each group among the resources. Their order and any repetition make no difference.
func Rules(verbs []string, resources ...schema.GroupResource) []rbacv1.PolicyRule {
	byGroup := map[string][]string{}
	for _, resource := range resources {
		byGroup[resource.Group] = append(byGroup[resource.Group], resource.Resource)
	}
	var rules []rbacv1.PolicyRule
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		names := slices.Compact(slices.Sorted(slices.Values(byGroup[group])))
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: names, Verbs: verbs})
	}
	return rules
}

// Set makes the rules the only ones of the role, and returns once the API server honours them. Where
// nothing changes it costs one read, so call it on every pass: that also restores a role that was emptied.
func (r Role) Set(ctx context.Context, rules []rbacv1.PolicyRule) error {
	var before []rbacv1.PolicyRule
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var role rbacv1.ClusterRole
		if err := r.reader.Get(ctx, client.ObjectKey{Name: r.name}, &role); err != nil {
			return err
		}
		if before, role.Rules = role.Rules, rules; equality.Semantic.DeepEqual(before, rules) {
			return nil
		}
		return r.writer.Update(ctx, &role)
	})
	if err != nil {
		return fmt.Errorf("keep the ClusterRole %s, which `bylaw install` makes: %w", r.name, err)
	}
	held := rightsIn(before)
	for _, right := range rightsIn(rules) {
		if slices.Contains(held, right) {
			continue
		}
		if err := r.await(ctx, right); err != nil {
			return fmt.Errorf("wait for the right to %s %s: %w", right.Verb, right.Resource, err)
		}
	}
	return nil
}

func (r Role) await(ctx context.Context, right authorizationv1.ResourceAttributes) error {
	return wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		err := r.writer.Create(ctx, review)
		return review.Status.Allowed, err
	})
}

// rightsIn spells the rules out as questions for the authorizer. Of a rule's names, the first stands for all.
func rightsIn(rules []rbacv1.PolicyRule) []authorizationv1.ResourceAttributes {
	var rights []authorizationv1.ResourceAttributes
	for _, rule := range rules {
		var right authorizationv1.ResourceAttributes
		if len(rule.ResourceNames) > 0 {
			right.Name = rule.ResourceNames[0]
		}
		for _, right.Group = range rule.APIGroups {
			for _, resource := range rule.Resources {
				right.Resource, right.Subresource, _ = strings.Cut(resource, "/")
				for _, right.Verb = range rule.Verbs {
					rights = append(rights, right)
				}
			}
		}
	}
	return rights
}
