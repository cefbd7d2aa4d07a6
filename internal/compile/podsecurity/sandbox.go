package podsecurity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// The controls that keep the kernel's confinement of a container in place.

var (
	confinedProfiles = []string{"RuntimeDefault", "Localhost"}
	annotationKey    = expr.Ident("k")
)

func appArmor(standard) []demand {
	isProfile := expr.Glob(annotationKey, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix+"*")
	return append(
		limit("appArmor", eachContainer, "securityContext.appArmorProfile.type", confinedProfiles...).onPodToo(),
		limitAnnotations("appArmorAnnotations", isProfile, "runtime/default", "localhost/*", ""),
	)
}

func seccomp(s standard) []demand {
	if !s.since(19) {
		isProfile := expr.Template(`_0 == _1 ||
			["containers", "initContainers", "ephemeralContainers"].exists(list, object.spec[?list].orValue([]).exists(c, _0 == _2 + c.name))`,
			annotationKey, expr.String(corev1.SeccompPodAnnotationKey), expr.String(corev1.SeccompContainerAnnotationKeyPrefix))
		return []demand{limitAnnotations("seccompAnnotations", isProfile, "runtime/default", "docker/default", "localhost/*")}
	}
	const field = "securityContext.seccompProfile.type"
	demands := limit("seccomp", eachContainer, field, confinedProfiles...).unless(s.windows()).onPodToo()
	if s.restricted {
		demands = append(demands, inherit("seccompSet", field, alternatives(confinedProfiles)).unless(s.windows()))
	}
	return demands
}

// limitAnnotations demands that each annotation that names a profile matches one of the globs.
func limitAnnotations(id string, isProfile expr.Expr, allowed ...string) demand {
	profile := expr.Template(`self[_0]`, annotationKey)
	return demand{
		id: id, on: annotations, fields: []string{anyKey},
		holds: func(x exemptions) expr.Expr {
			return all(self, "k", expr.Or(expr.Not(isProfile), expr.Glob(profile, allowed...), x.coverAnnotation(annotationKey, profile)))
		},
		message: expr.String("a profile must be " + alternatives(allowed)),
	}
}

func seLinux(s standard) []demand {
	const options = "securityContext.seLinuxOptions"
	types := []string{"", "container_t", "container_init_t", "container_kvm_t"}
	if s.since(31) {
		types = slices.Concat(types, []string{"container_engine_t"})
	}
	return demand{
		id: "seLinux", on: eachContainer, at: options, fields: []string{options + ".type", options + ".user", options + ".role"},
		holds: func(x exemptions) expr.Expr {
			fine := expr.And(within(x, options+".type", types...), within(x, options+".user", ""), within(x, options+".role", ""))
			return expr.Or(expr.Not(has(options)), fine)
		},
		message: expr.String("must set no user or role, and no type but " + alternatives(types)),
	}.onPodToo()
}

func procMount(s standard) []demand {
	d := limit("procMount", eachContainer, "securityContext.procMount", "Default")
	if !s.restricted {
		d = d.unless(s.userNamespace())
	}
	return []demand{d}
}
