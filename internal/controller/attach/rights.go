package attach

import (
	"context"
	"fmt"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// askAgainAfter is how soon a missing right is asked about again. The controller may not watch roles.
const askAgainAfter = 3 * time.Second

// rights is what the API server last said of the controller's rights on one kind.
type rights struct {
	// denied is the first verb that it may not use. It is empty if it may use all that it needs.
	denied string
	asked  time.Time
}

func (r rights) mayRead() bool { return !slices.Contains(offer.ReadVerbs, r.denied) }

// rightsOn asks about a kind once, and again only while a right is missing or after a refusal.
func (r *reconciler) rightsOn(ctx context.Context, kind offer.Kind) (rights, error) {
	key := rightsKey{kind.GroupKind(), kind.IsPolicy()}
	if known, found := r.rights.Load(key); found {
		if known := known.(rights); known.denied == "" || time.Since(known.asked) < askAgainAfter {
			return known, nil
		}
	}
	answer := rights{asked: time.Now()}
	for _, verb := range kind.Verbs() {
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: verb, Group: kind.Group, Resource: kind.Resource}
		if err := r.client.Create(ctx, review); err != nil {
			return rights{}, fmt.Errorf("ask for the rights on %s: %w", kind.GroupResource(), err)
		}
		if !review.Status.Allowed {
			answer.denied = verb
			break
		}
	}
	r.rights.Store(key, answer)
	return answer, nil
}

// rightsKey tells a kind from itself before its CRD was labelled, when it needed fewer rights.
type rightsKey struct {
	schema.GroupKind
	isPolicy bool
}

// recheckRights has the rights on a kind asked about again, if the error may mean that they are gone.
func (r *reconciler) recheckRights(kind schema.GroupKind, err error) {
	if apierrors.IsForbidden(err) {
		r.rights.Delete(rightsKey{kind, true})
		r.rights.Delete(rightsKey{kind, false})
		r.survey.addAfter(struct{}{}, time.Second)
	}
}
