package offer

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	catalog "github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Names that Gateway API defines.
const (
	GatewayGroup = "gateway.networking.k8s.io"
	// LabelPolicy marks the CRD of a policy kind, with Direct or Inherited in any letter case.
	LabelPolicy = GatewayGroup + "/policy"
)

// The kinds that attachment treats in a way of their own.
var (
	NamespaceKind = schema.GroupKind{Kind: "Namespace"}
	GatewayKind   = schema.GroupKind{Group: GatewayGroup, Kind: "Gateway"}
	HTTPRouteKind = schema.GroupKind{Group: GatewayGroup, Kind: "HTTPRoute"}
	GRPCRouteKind = schema.GroupKind{Group: GatewayGroup, Kind: "GRPCRoute"}
)

// standardKind is a kind that any offer may be attached to, with its plural.
type standardKind struct {
	schema.GroupKind
	Resource string
}

// standardKinds are the targets that admission always checks and the controller always watches.
// An offer may name others. They are not checked for every offer because Kubernetes copies labels,
// from a Service to its EndpointSlices for one, and refusing the copy would break the original.
var standardKinds = []standardKind{
	{HTTPRouteKind, "httproutes"},
	{GRPCRouteKind, "grpcroutes"},
	{schema.GroupKind{Group: GatewayGroup, Kind: "TLSRoute"}, "tlsroutes"},
	{schema.GroupKind{Group: GatewayGroup, Kind: "TCPRoute"}, "tcproutes"},
	{schema.GroupKind{Group: GatewayGroup, Kind: "UDPRoute"}, "udproutes"},
	{GatewayKind, "gateways"},
	{schema.GroupKind{Group: GatewayGroup, Kind: "ListenerSet"}, "listenersets"},
	{schema.GroupKind{Kind: "Service"}, "services"},
	{NamespaceKind, "namespaces"},
	{schema.GroupKind{Group: "apps", Kind: "Deployment"}, "deployments"},
	{schema.GroupKind{Group: "apps", Kind: "StatefulSet"}, "statefulsets"},
	{schema.GroupKind{Group: "apps", Kind: "DaemonSet"}, "daemonsets"},
	{schema.GroupKind{Group: "batch", Kind: "CronJob"}, "cronjobs"},
	{schema.GroupKind{Group: "batch", Kind: "Job"}, "jobs"},
}

func isStandard(kind schema.GroupKind) bool {
	return slices.ContainsFunc(standardKinds, func(standard standardKind) bool { return standard.GroupKind == kind })
}

// CanClose reports whether objects of a kind have filters by which they can be closed.
func CanClose(kind schema.GroupKind) bool { return kind == HTTPRouteKind || kind == GRPCRouteKind }

// Kind is a kind that the cluster serves, at its preferred version.
type Kind struct {
	catalog.Kind
	// CRD is nil for a built-in kind.
	CRD *apiextensionsv1.CustomResourceDefinition
}

// IsPolicy reports whether the kind is one that can be offered, or labelled critical. Many vendors
// leave out the label, so the schema counts too.
func (k Kind) IsPolicy() bool {
	return k.CRD != nil && k.Namespaced && k.class() != "false" && (k.class() != "" || slices.ContainsFunc(k.CRD.Spec.Versions, hasTargets))
}

// hasTargets recognises Gateway API's references. An autoscaler's targetRef has an apiVersion in place of the group.
func hasTargets(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
	_, many := specFields(&version)["targetRefs"]
	_, grouped := specFields(&version)["targetRef"].Properties["group"]
	return many || grouped
}

func specFields(version *apiextensionsv1.CustomResourceDefinitionVersion) map[string]apiextensionsv1.JSONSchemaProps {
	if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
		return nil
	}
	return version.Schema.OpenAPIV3Schema.Properties["spec"].Properties
}

// IsInherited reports whether policies of the kind reach the objects below their target.
func (k Kind) IsInherited() bool { return k.IsPolicy() && k.class() == "inherited" }

func (k Kind) class() string { return strings.ToLower(k.CRD.Labels[LabelPolicy]) }

// GroupResource returns the name by which roles know the kind.
func (k Kind) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Resource}
}

// version returns a served version of a custom kind, or nil.
func (k Kind) version(name string) *apiextensionsv1.CustomResourceDefinitionVersion {
	for i, version := range k.CRD.Spec.Versions {
		if version.Name == name && version.Served {
			return &k.CRD.Spec.Versions[i]
		}
	}
	return nil
}

// The rights that the controller needs: to read any kind, and to write the copies of a policy kind.
var (
	ReadVerbs  = []string{"list", "watch"}
	WriteVerbs = []string{"create", "get", "update", "delete"}
)

// Verbs returns all that the controller needs for the kind.
func (k Kind) Verbs() []string {
	if k.IsPolicy() {
		return slices.Concat(ReadVerbs, WriteVerbs)
	}
	return ReadVerbs
}

// MissingRights is the verdict while the controller may not use a verb on the kind. It holds the
// command by which an administrator grants all that the kind needs.
func (k Kind) MissingRights(verb string) Verdict {
	return rejected(ReasonMissingRights, "the controller may not %[1]s %[2]s; an administrator can allow it with: "+
		"kubectl create clusterrole bylaw-attach-%[2]s --verb=%[3]s --resource=%[2]s && "+
		"kubectl create clusterrolebinding bylaw-attach-%[2]s --clusterrole=bylaw-attach-%[2]s --serviceaccount=%[4]s:%[5]s",
		verb, k.GroupResource(), strings.Join(k.Verbs(), ","), v1alpha1.SystemNamespace, v1alpha1.ControllerName)
}

// RegularResource returns the plural that a kind is taken to have until its CRD says otherwise.
// The guards of authors work out the same in CEL, and so it lacks the exceptions of Kubernetes' own guess.
func RegularResource(kind schema.GroupKind) schema.GroupResource {
	singular := strings.ToLower(kind.Kind)
	plural := singular + "s"
	if stem, ok := strings.CutSuffix(singular, "y"); ok {
		plural = stem + "ies"
	} else if strings.HasSuffix(singular, "s") {
		plural = singular + "es"
	}
	return schema.GroupResource{Group: kind.Group, Resource: plural}
}
