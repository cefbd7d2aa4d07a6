package enforce

import (
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
)

// secretInterval spaces the looks at Secrets, which the controller may not watch.
const secretInterval = 3 * time.Second

type secretState int

const (
	// secretUsable is also assumed of one that the controller may not get. Writing its binding then fails.
	secretUsable secretState = iota
	secretUnlabelled
	secretMissing
)

// secrets follows the Secrets that ClusterBylaws name as parameters. It asks only for their metadata.
type secrets struct {
	reader  client.Reader
	changed follow.Signal

	mutex  sync.Mutex
	states map[client.ObjectKey]secretState
}

// check refuses the candidates whose Secret will not do, and follows just their Secrets from now on.
func (s *secrets) check(ctx context.Context, candidates []*candidate, lastGood func(*version) *version) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	states := map[client.ObjectKey]secretState{}
	for _, c := range candidates {
		for _, v := range []*version{c.version, lastGood(c.version)} {
			key, named := v.secret()
			if !named {
				continue
			}
			if _, known := states[key]; !known {
				states[key] = s.look(ctx, key, s.states[key])
			}
			if states[key] == secretMissing {
				c.lostSecrets = append(c.lostSecrets[:0], key)
			}
			if v == c.version && states[key] != secretUsable {
				c.refuse(missingParams, "spec.params.secret", "there is no Secret %s with the label %s=%s", key, v1alpha1.LabelParams, v1alpha1.ParamsCluster)
			}
		}
	}
	s.states = states
}

func (s *secrets) poll(ctx context.Context) error {
	s.mutex.Lock()
	states := maps.Clone(s.states)
	s.mutex.Unlock()
	for key, state := range states {
		if s.look(ctx, key, state) != state {
			s.changed.Raise()
		}
	}
	return nil
}

// look returns the state of a Secret, or the one before if the API server does not say.
func (s *secrets) look(ctx context.Context, key client.ObjectKey, before secretState) secretState {
	secret := &metav1.PartialObjectMetadata{}
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	switch err := s.reader.Get(ctx, key, secret); {
	case apierrors.IsNotFound(err):
		return secretMissing
	case err != nil:
		return before
	case secret.Labels[v1alpha1.LabelParams] != v1alpha1.ParamsCluster:
		return secretUnlabelled
	}
	return secretUsable
}
