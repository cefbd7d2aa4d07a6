package podsecurity

import "github.com/bylaw-dev/bylaw/internal/cel/expr"

// The controls on who a container runs as, and with which powers.

func privileged(standard) []demand {
	return []demand{forbid("privileged", eachContainer, "securityContext.privileged", expr.True, expr.False)}
}

// defaultCapabilities are those that container runtimes grant anyway, less NET_RAW.
var defaultCapabilities = []string{
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE",
	"SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
}

func capabilities(s standard) []demand {
	if !s.restricted || !s.since(22) {
		return []demand{addOnly(defaultCapabilities...)}
	}
	return []demand{addOnly("NET_BIND_SERVICE").unless(s.windows()), dropAll().unless(s.windows())}
}

func addOnly(allowed ...string) demand {
	const field = "securityContext.capabilities.add"
	added, capability := value(field, expr.List()), expr.Ident("c")
	fine := expr.OneOf(capability, allowed...)
	return demand{
		id: "capabilitiesAdded", on: eachContainer, at: field, fields: []string{field},
		holds: func(x exemptions) expr.Expr { return all(added, "c", expr.Or(fine, x.cover(capability))) },
		message: expr.Concat(expr.String("must not include "),
			expr.Method(expr.Loop(added, "filter", "c", expr.Not(fine)), "join", expr.String(", "))),
	}
}

func dropAll() demand {
	const field = "securityContext.capabilities.drop"
	dropped := value(field, expr.List())
	return demand{
		id: "capabilitiesDropped", on: eachContainer, at: field, fields: []string{field},
		holds: func(x exemptions) expr.Expr {
			exempt := expr.And(x.coverAbsence(), all(dropped, "c", x.cover(expr.Ident("c"))))
			return expr.Or(expr.Template(`"ALL" in _0`, dropped), exempt)
		},
		message: expr.String("must include ALL"),
	}
}

func privilegeEscalation(s standard) []demand {
	if !s.restricted || !s.since(8) {
		return nil
	}
	const field = "securityContext.allowPrivilegeEscalation"
	return []demand{demand{
		id: "privilegeEscalation", on: eachContainer, at: field, fields: []string{field},
		holds: func(x exemptions) expr.Expr {
			return expr.Or(
				expr.Equal(value(field, expr.True), expr.False),
				expr.And(has(field), x.cover(expr.String("true"))),
				// Kyverno's name for the value of an unset field in a securityContext.
				expr.And(expr.Not(has(field)), x.cover(expr.String("nil"))),
				expr.And(expr.Not(has("securityContext")), x.coverAbsence()),
			)
		},
		message: expr.String("must be set to false"),
	}.unless(s.windows())}
}

func runAsNonRoot(s standard) []demand {
	if !s.restricted {
		return nil
	}
	const field = "securityContext.runAsNonRoot"
	return append(
		forbid("runAsNonRoot", eachContainer, field, expr.False, expr.True).unless(s.userNamespace()).onPodToo(),
		inherit("runAsNonRootSet", field, "true").unless(s.userNamespace()),
	)
}

func runAsUser(s standard) []demand {
	if !s.restricted || !s.since(23) {
		return nil
	}
	return forbid("runAsUser", eachContainer, "securityContext.runAsUser", expr.Int(0), expr.Int(1)).unless(s.userNamespace()).onPodToo()
}
