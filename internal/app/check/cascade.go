package check

import (
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
)

// Generate returns the objects that the controller would make if a user created the triggers.
func (c *Checker) Generate(triggers []*manifest.Object, user *authenticationv1.UserInfo) ([]runtime.Object, diag.List) {
	g := &cascade{checker: c, given: map[replica.Ref]bool{}, seen: map[replica.Ref]bool{}}
	for _, trigger := range triggers {
		g.given[replica.RefOf(trigger.Unstructured)] = true
	}
	for _, trigger := range triggers {
		request := Create(trigger)
		request.User = user
		g.follow(request, nil)
	}
	return g.objects, g.diagnostics
}

// cascade collects generated objects, which may be triggers in turn.
type cascade struct {
	checker     *Checker
	objects     []runtime.Object
	given, seen map[replica.Ref]bool
	diagnostics diag.List
}

// follow adds the objects for a trigger, and those that they trigger in turn. via lists the entries that led to it.
func (g *cascade) follow(request Request, via []string) {
	trigger := g.checker.Judge(request)
	for _, made := range trigger.Generated {
		id := made.Policy + "/" + made.Entry.Name
		note := func(severity diag.Severity, text, remedy string) {
			g.diagnostics = append(g.diagnostics, diag.Diagnostic{
				ID: "not-generated", Severity: severity, Position: trigger.Position(), Policy: id, Message: fmt.Sprintf("for %s: %s", trigger.Title(), text), Remedy: remedy,
			})
		}
		switch {
		case made.Err != nil:
			note(diag.Error, made.Err.Error(), "")
		case len(made.Objects) == 0:
		case slices.Contains(via, id):
			note(diag.Warning, "the trigger comes from this entry's own objects, so generation stops here", "exclude the generated objects from the match")
		case made.Action != v1alpha1.Enforce:
			note(diag.Warning, fmt.Sprintf("under %s nothing is made", made.Action), "pass --action Enforce to see the objects")
		default:
			for _, object := range made.Objects {
				ref := replica.RefOf(object)
				if g.seen[ref] {
					continue
				}
				g.seen[ref], g.objects = true, append(g.objects, object)
				if g.given[ref] {
					note(diag.Warning, fmt.Sprintf("%s %s is also among the manifests, and the controller does not overwrite an object that it did not make", ref.Kind, ref.Name),
						"delete the manifest, or let the entry adopt the object")
					continue
				}
				g.follow(Request{Object: object, Locate: request.Locate}, append(slices.Clip(via), id))
			}
		}
	}
}
