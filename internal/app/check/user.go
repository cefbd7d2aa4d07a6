package check

import (
	"cmp"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/bylaw-dev/bylaw/internal/eval"
)

// User returns a user with the groups that the API server adds under kubectl --as.
// Without a name it is the ordinary user.
func User(name string, groups ...string) *authenticationv1.UserInfo {
	if namespace, _, err := serviceaccount.SplitUsername(name); err == nil && len(groups) == 0 {
		groups = serviceaccount.MakeGroupNames(namespace)
	}
	everyone := user.AllAuthenticated
	if name == user.Anonymous {
		everyone = user.AllUnauthenticated
	}
	if !slices.Contains(groups, everyone) && !slices.Contains(groups, user.AllUnauthenticated) {
		groups = append(slices.Clip(groups), everyone)
	}
	return &authenticationv1.UserInfo{Username: cmp.Or(name, eval.OrdinaryUser.Username), Groups: groups}
}
