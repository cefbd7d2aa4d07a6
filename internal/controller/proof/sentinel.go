package proof

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
)

const (
	// SentinelName names the sentinel policy, its binding, the ConfigMap of the nonce, and the Lease
	// that the probe pretends to create.
	SentinelName = v1alpha1.SentinelName
	mutatingName = "bylaw-sentinel-mutating"
	echoName     = "bylaw-sentinel-params"
	// labelRevision on the probe makes the binding match, and so shows that the binding is loaded.
	labelRevision = "bylaw.dev/revision"
	pollInterval  = 50 * time.Millisecond
)

// ErrNotShown means that a server answered, but not with what was written.
var ErrNotShown = errors.New("has not loaded the latest change")

// Sentinel returns the policy that refuses the probe of a revision and nothing else.
//
// An API server follows policies and bindings through two ordered watches, and reloads them about
// once a second. When it refuses the probe, both watches have therefore passed all that was written
// before the sentinel. That reload may have read some policies before they arrived, but the next one
// cannot. So one round makes it safe to remove what earlier writes replace, and two prove them in force.
func Sentinel(revision string) []admission.Object {
	policy := refusing(SentinelName, admissionv1.Validation{Expression: "false", Message: "revision " + revision})
	policy.Bindings[0].Spec.MatchResources = probesOf(revision)
	return policy.Objects()
}

// MutatingSentinel is Sentinel for mutating policies. It writes the revision into the probe.
func MutatingSentinel(revision string) []admission.Object {
	metadata := metav1.ObjectMeta{Name: mutatingName}
	stamp := fmt.Sprintf(`[JSONPatch{op: "add", path: "/spec", value: {"holderIdentity": %q}}]`, revision)
	return []admission.Object{
		&admissionv1.MutatingAdmissionPolicy{ObjectMeta: metadata, Spec: admissionv1.MutatingAdmissionPolicySpec{
			MatchConstraints:   probesNamed(mutatingName),
			ReinvocationPolicy: admissionv1.NeverReinvocationPolicy,
			Mutations:          []admissionv1.Mutation{{PatchType: admissionv1.PatchTypeJSONPatch, JSONPatch: &admissionv1.JSONPatch{Expression: stamp}}},
		}},
		&admissionv1.MutatingAdmissionPolicyBinding{ObjectMeta: metadata, Spec: admissionv1.MutatingAdmissionPolicyBindingSpec{
			PolicyName: mutatingName, MatchResources: probesOf(revision),
		}},
	}
}

// Echo returns the policy that quotes the nonce as the API server last saw it.
func Echo() []admission.Object {
	policy := refusing(echoName, admissionv1.Validation{Expression: "false", MessageExpression: "'nonce ' + string(params.data.nonce)"})
	policy.VAP.Spec.ParamKind = &admissionv1.ParamKind{APIVersion: "v1", Kind: "ConfigMap"}
	policy.Bindings[0].Spec.ParamRef = &admissionv1.ParamRef{
		Namespace: v1alpha1.SystemNamespace, Name: SentinelName, ParameterNotFoundAction: ptr.To(admissionv1.DenyAction),
	}
	return policy.Objects()
}

// Nonce returns the ConfigMap that Echo reads. A server that quotes it has seen all earlier edits of ConfigMaps.
func Nonce(nonce string) *corev1ac.ConfigMapApplyConfiguration {
	return corev1ac.ConfigMap(SentinelName, v1alpha1.SystemNamespace).WithData(map[string]string{"nonce": nonce})
}

// probesNamed matches the creation of the Lease with a name, beside the controller's own.
func probesNamed(name string) *admissionv1.MatchResources {
	return &admissionv1.MatchResources{
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: v1alpha1.SystemNamespace}},
		ResourceRules: []admissionv1.NamedRuleWithOperations{{
			ResourceNames: []string{name},
			RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{coordinationv1.GroupName}, APIVersions: []string{"v1"}, Resources: []string{"leases"}},
			},
		}},
	}
}

func probesOf(revision string) *admissionv1.MatchResources {
	return &admissionv1.MatchResources{ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{labelRevision: revision}}}
}

// refusing returns a policy on the probe that has its name.
func refusing(name string, validation admissionv1.Validation) admission.Policy {
	return admission.Policy{
		VAP: &admissionv1.ValidatingAdmissionPolicy{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: admissionv1.ValidatingAdmissionPolicySpec{
				MatchConstraints: probesNamed(name),
				Validations:      []admissionv1.Validation{validation},
			},
		},
		Bindings: []*admissionv1.ValidatingAdmissionPolicyBinding{{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
			},
		}},
	}
}

// AwaitSentinel waits until every server applies the sentinel of the revision.
func AwaitSentinel(ctx context.Context, servers []Server, revision string, patience time.Duration) error {
	return await(ctx, servers, SentinelName, revision, patience)
}

// AwaitMutatingSentinel waits until every server applies the mutating sentinel of the revision.
func AwaitMutatingSentinel(ctx context.Context, servers []Server, revision string, patience time.Duration) error {
	return await(ctx, servers, mutatingName, revision, patience)
}

// AwaitNonce waits until every server quotes the nonce.
func AwaitNonce(ctx context.Context, servers []Server, nonce string, patience time.Duration) error {
	return await(ctx, servers, echoName, nonce, patience)
}

func await(ctx context.Context, servers []Server, name, token string, patience time.Duration) error {
	errs := make([]error, len(servers))
	var all sync.WaitGroup
	for i, server := range servers {
		all.Go(func() { errs[i] = server.await(ctx, name, token, patience) })
	}
	all.Wait()
	return errors.Join(errs...)
}

// await gives up at once if the server fails, and after a while if it only lags.
func (s Server) await(ctx context.Context, name, token string, patience time.Duration) error {
	probe := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{labelRevision: token}}}
	leases, lagging := s.Client.CoordinationV1().Leases(v1alpha1.SystemNamespace), false
	err := wait.PollUntilContextTimeout(ctx, pollInterval, patience, true, func(ctx context.Context) (bool, error) {
		admitted, err := leases.Create(ctx, probe.DeepCopy(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil && !apierrors.IsInvalid(err) {
			return false, err
		}
		lagging = true
		if err == nil {
			return ptr.Deref(admitted.Spec.HolderIdentity, "") == token, nil
		}
		return strings.Contains(err.Error(), token), nil
	})
	switch {
	case err == nil:
		return nil
	case lagging && wait.Interrupted(err):
		return fmt.Errorf("the API server %s %w after %s", s.URL, ErrNotShown, patience)
	}
	return fmt.Errorf("ask the API server %s: %w", s.URL, err)
}
