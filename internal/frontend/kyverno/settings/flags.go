package settings

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// Flags holds what the Deployment of Kyverno's admission controller says.
type Flags struct {
	// Namespace is the Deployment's, and ConfigMap the name of the one that it reads there.
	Namespace, ConfigMap string
	// ExceptionNamespace is where PolicyExceptions count: * for everywhere, or empty if they are off.
	ExceptionNamespace string
}

// readFlags prefers the Deployment in Kyverno's usual namespace, since anyone can make one like it elsewhere.
func readFlags(objects []*manifest.Object) (*Flags, diag.List) {
	var found *Flags
	var faults diag.List
	for _, o := range slices.Backward(objects) {
		var deployment appsv1.Deployment
		if o.GetKind() != "Deployment" || o.GetLabels()["app.kubernetes.io/component"] != "admission-controller" || o.Decode(&deployment).Has(diag.Error) {
			continue
		}
		containers := deployment.Spec.Template.Spec.Containers
		switch i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == usualName }); {
		case i < 0:
		case o.GetNamespace() == usualName:
			return flagsOf(usualName, containers[i]), nil
		case found == nil:
			found = flagsOf(o.GetNamespace(), containers[i])
		case found.Namespace != o.GetNamespace():
			faults = append(faults, convert.At(o).Diagnostic(diag.Error, "duplicate-name",
				"this Deployment and one in the namespace "+found.Namespace+" both look like Kyverno's admission controller", "supply only the real one"))
		}
	}
	if faults != nil {
		return nil, faults
	}
	return found, nil
}

func flagsOf(namespace string, container corev1.Container) *Flags {
	values := map[string]string{}
	for i, arg := range container.Args {
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case !strings.HasPrefix(arg, "-"):
		case hasValue:
			values[name] = value
		case i+1 < len(container.Args) && !strings.HasPrefix(container.Args[i+1], "-"):
			values[name] = container.Args[i+1]
		default:
			values[name] = "true"
		}
	}
	flags := &Flags{Namespace: namespace, ConfigMap: usualName}
	if enabled, _ := strconv.ParseBool(values["enablePolicyException"]); enabled {
		flags.ExceptionNamespace = values["exceptionNamespace"]
	}
	if i := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == "INIT_CONFIG" }); i >= 0 {
		flags.ConfigMap = cmp.Or(container.Env[i].Value, usualName)
	}
	return flags
}
