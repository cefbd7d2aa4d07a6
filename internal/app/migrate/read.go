package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/settings"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

const groupConstraints = "constraints.gatekeeper.sh"

// installation is what a cluster holds of the old engines.
type installation struct {
	catalog  *schema.Catalog
	policies []*policy
	// context holds the CRDs, the Namespaces, the engines' settings and the policies' parameters.
	context []*manifest.Object
	// installed holds the names of the cluster's ClusterBylaws. It is nil if bylaw is not installed.
	installed map[string]bool
	// mutates is true if the cluster serves MutatingAdmissionPolicies.
	mutates     bool
	diagnostics diag.List
}

// policy is one of the old engine's objects. Its File is its name for kubectl, by which its bylaws lead back to it.
type policy struct {
	*manifest.Object
	evidence
	kind schema.Kind
	// written is when its spec last changed.
	written  time.Time
	bylaws   []compile.Bylaw
	outcomes []convert.Outcome
	// kept says why the old engine must keep it, if it must.
	kept string
}

func (p *policy) key() string   { return strings.TrimPrefix(p.GetNamespace()+"/"+p.GetName(), "/") }
func (p *policy) title() string { return p.GetKind() + " " + p.key() }

func (p *policy) note(reason string) Note {
	return Note{Kind: p.GetKind(), Policy: p.key(), Reason: reason}
}

func (p *policy) keep(reason string) { p.kept = cmp.Or(p.kept, reason) }

func (p *policy) isConstraint() bool { return p.kind.Group == groupConstraints }
func (p *policy) isKyverno() bool    { return strings.HasSuffix(p.kind.Group, "kyverno.io") }

// has reports whether any of the policy's bylaws passes a test.
func (p *policy) has(test func(v1alpha1.BylawSpec) bool) bool {
	return slices.ContainsFunc(p.bylaws, func(b compile.Bylaw) bool { return test(b.Spec) })
}

// needs reports whether a policy depends on another of its engine's objects.
func (p *policy) needs(other *policy) bool {
	names := func(list, field, name string) bool {
		return slices.ContainsFunc(manifest.MapsAt(other.Object.Object, "spec", list), func(item map[string]any) bool { return item[field] == name })
	}
	switch other.GetKind() {
	case "PolicyException":
		return p.isKyverno() && (names("exceptions", "policyName", p.key()) || names("policyRefs", "name", p.GetName()))
	case "GlobalContextEntry":
		return p.isKyverno() && strings.Contains(fmt.Sprint(p.Object.Object["spec"]), other.GetName())
	case "ConstraintTemplate":
		return p.isConstraint() && other.GetName() == strings.ToLower(p.GetKind())
	case "Config", "SyncSet", "ExpansionTemplate", "Provider":
		return p.isConstraint() || p.kind.Group == "mutations.gatekeeper.sh" && other.GetKind() == "Config"
	}
	return false
}

func (in *installation) objects() []*manifest.Object {
	objects := make([]*manifest.Object, len(in.policies))
	for i, p := range in.policies {
		objects[i] = p.Object
	}
	return objects
}

// isPolicyKind leaves out the kinds in which the engines keep their own working state.
func isPolicyKind(kind schema.Kind) bool {
	switch kind.Group {
	case "kyverno.io":
		return strings.Contains(kind.Kind, "Policy") || kind.Kind == "GlobalContextEntry"
	case "status.gatekeeper.sh", "connection.gatekeeper.sh":
		return false
	}
	return kind.Group == "policies.kyverno.io" || strings.HasSuffix(kind.Group, ".gatekeeper.sh")
}

func read(ctx context.Context, cluster *live.Cluster) (*installation, error) {
	known, unreadable, err := cluster.Context(ctx, "")
	if err != nil {
		return nil, err
	} else if len(unreadable) > 0 {
		return nil, fmt.Errorf("%s; migrate needs the right to read the whole cluster", unreadable[0].Message)
	}
	in := &installation{catalog: frontend.Load(nil, known, frontend.Options{}).Catalog, context: known}
	for _, kind := range in.kinds(isPolicyKind) {
		if err := each(ctx, cluster, kind, "", "", func(object *unstructured.Unstructured) {
			p := &policy{kind: kind, written: lastWrite(object), Object: &manifest.Object{Unstructured: object}}
			p.File = kind.Resource + "." + kind.Group + "/" + p.key()
			object.SetManagedFields(nil)
			in.policies = append(in.policies, p)
		}); err != nil {
			return nil, err
		}
	}
	for _, kind := range in.kinds(func(k schema.Kind) bool { return k.GroupVersionKind == v1alpha1.GroupVersion.WithKind("ClusterBylaw") }) {
		in.installed = map[string]bool{}
		if err := each(ctx, cluster, kind, "", "", func(object *unstructured.Unstructured) { in.installed[object.GetName()] = true }); err != nil {
			return nil, err
		}
	}
	if in.mutates, err = cluster.Serves(runtimeschema.GroupKind{Group: admissionv1.GroupName, Kind: "MutatingAdmissionPolicy"}); err != nil {
		return nil, err
	}
	return in, in.readSettings(ctx, cluster)
}

// kinds returns the preferred version of each kind that passes a test.
func (in *installation) kinds(wanted func(schema.Kind) bool) (kinds []schema.Kind) {
	for _, kind := range in.catalog.Kinds() {
		if wanted(kind) && !slices.ContainsFunc(kinds, func(k schema.Kind) bool { return k.GroupKind() == kind.GroupKind() }) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// readSettings adds to the context the engines' Deployments, webhooks and ConfigMap, and the parameters of Kyverno's CEL rules.
func (in *installation) readSettings(ctx context.Context, cluster *live.Cluster) error {
	add := func(gvk runtimeschema.GroupVersionKind, namespace, selector, name string) error {
		kind, served := in.catalog.Lookup(gvk)
		if !served {
			return nil
		}
		return each(ctx, cluster, kind, namespace, selector, func(object *unstructured.Unstructured) {
			if name == "" || object.GetName() == name {
				in.context = append(in.context, &manifest.Object{Unstructured: object})
			}
		})
	}
	deployment := appsv1.SchemeGroupVersion.WithKind("Deployment")
	if err := cmp.Or(
		add(deployment, "", "app.kubernetes.io/component=admission-controller", ""), add(deployment, "", "gatekeeper.sh/operation=webhook", ""),
		add(admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"), "", "", ""),
		add(admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"), "", "", ""),
	); err != nil || !slices.ContainsFunc(in.policies, (*policy).isKyverno) {
		return err
	}
	found, _ := settings.Read(in.context) // The conversion reports the faults.
	flags := cmp.Or(found.Flags, &settings.Flags{Namespace: "kyverno", ConfigMap: "kyverno"})
	err := add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), flags.Namespace, "", flags.ConfigMap)
	for _, p := range in.policies {
		for _, rule := range manifest.MapsAt(p.Object.Object, "spec", "rules") {
			text := func(path ...string) string {
				value, _, _ := unstructured.NestedString(rule, append([]string{"validate", "cel"}, path...)...)
				return value
			}
			kind := runtimeschema.FromAPIVersionAndKind(text("paramKind", "apiVersion"), text("paramKind", "kind"))
			err = cmp.Or(err, add(kind, text("paramRef", "namespace"), "", text("paramRef", "name")))
		}
	}
	return err
}

// each visits the objects of a kind. One that the cluster does not serve has none.
func each(ctx context.Context, cluster *live.Cluster, kind schema.Kind, namespace, selector string, visit func(*unstructured.Unstructured)) error {
	if err := cluster.Each(ctx, kind, namespace, selector, visit); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("list %s: %w", kind.Resource, err)
	}
	return nil
}

// lastWrite returns when anything but an object's status last changed.
func lastWrite(object *unstructured.Unstructured) time.Time {
	last := object.GetCreationTimestamp().Time
	for _, entry := range object.GetManagedFields() {
		if entry.Subresource == "" && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}
