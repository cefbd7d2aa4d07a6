package live

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// confining lists what confines a namespace, and reaches a subnamespace only if it is propagated.
var confining = []tree.Resource{
	{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("resourcequotas"), Kind: "ResourceQuota"},
	{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("limitranges"), Kind: "LimitRange"},
	{GroupVersionResource: networkingv1.SchemeGroupVersion.WithResource("networkpolicies"), Kind: "NetworkPolicy"},
}

// Open lets tenants create subnamespaces below a namespace, and says what those would escape.
func (e TreeEditor) Open(ctx context.Context, name string) (string, error) {
	var configuration hnc.HNCConfiguration
	if err := e.Client.Get(ctx, client.ObjectKey{Name: hnc.ConfigurationName}, &configuration); client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
		return "", err
	}
	notes, err := e.notInherited(ctx, name, configuration.Spec.Resources)
	if err != nil {
		return "", err
	}
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "true"}}}`, v1alpha1.LabelSelfService)
	if err := e.Client.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return "", err
	}
	return strings.Join(append([]string{name + " is open: its tenants can create subnamespaces"}, notes...), "\n"), nil
}

// notInherited describes the confining objects of a namespace that a subnamespace would lack, with the remedy.
func (e TreeEditor) notInherited(ctx context.Context, namespace string, configured []hnc.ResourceSpec) (notes []string, err error) {
	wanted := slices.Clone(configured)
	for _, resource := range confining {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(resource.GroupVersion().WithKind(resource.Kind + "List"))
		if err := e.Client.List(ctx, &list, client.InNamespace(namespace)); apierrors.IsForbidden(err) {
			notes = append(notes, fmt.Sprintf("You may not list its %s, so check yourself that they are propagated.", resource.Resource))
		} else if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(wanted, func(spec hnc.ResourceSpec) bool {
			return spec.Resource == resource.Resource && cmp.Or(spec.Group, resource.Group) == resource.Group
		})
		mode := hnc.ModeIgnore
		if at >= 0 {
			mode = cmp.Or(wanted[at].Mode, hnc.ModePropagate)
		}
		left, err := notCopied(list.Items, mode)
		if err != nil {
			return nil, err
		}
		notes = append(notes, left...)
		switch {
		case len(list.Items) == 0:
		case at < 0:
			wanted = append(wanted, hnc.ResourceSpec{Group: resource.Group, Resource: resource.Resource})
		case mode != hnc.ModeAllowPropagate:
			wanted[at].Mode = ""
		}
	}
	if slices.EqualFunc(configured, wanted, func(a, b hnc.ResourceSpec) bool {
		return cmp.Or(a.Mode, hnc.ModePropagate) == cmp.Or(b.Mode, hnc.ModePropagate)
	}) {
		return notes, nil
	}
	resources, err := json.Marshal(wanted)
	return append(notes, "To copy these kinds into the descendants in every tree:",
		fmt.Sprintf(`  kubectl patch hncconfiguration %s --type merge -p '{"spec":{"resources":%s}}'`, hnc.ConfigurationName, resources)), err
}

func notCopied(objects []unstructured.Unstructured, mode hnc.Mode) (notes []string, err error) {
	for i := range objects {
		object, err := tree.DefaultScope().Summarize(&objects[i])
		if err != nil {
			return nil, err
		}
		title := objects[i].GetKind() + " " + object.Name
		switch {
		case object.ReachesAll(mode):
		case mode == hnc.ModeAllowPropagate && object.ReachesAll(hnc.ModePropagate):
			notes = append(notes, fmt.Sprintf("%s is not inherited; annotate it with %s=true.", title, hnc.AnnotationAll))
		case mode == hnc.ModeAllowPropagate || mode == hnc.ModePropagate:
			notes = append(notes, fmt.Sprintf("%s is not inherited by all; remove its finalizers and its annotations under propagate.%s.", title, hnc.Group))
		default:
			notes = append(notes, title+" is not inherited.")
		}
		if objects[i].GetKind() == "ResourceQuota" && i == len(objects)-1 {
			notes = append(notes, "A quota is never shared: a copy gives each subnamespace the same allowance again.")
		}
	}
	return notes, nil
}
