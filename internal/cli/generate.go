package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
)

type generateFlags struct {
	policyFlags
	user   string
	groups []string
}

func newGenerateCommand() *cobra.Command {
	f := &generateFlags{}
	cmd := &cobra.Command{
		Use:   "generate -p POLICY... MANIFEST...",
		Short: "Print the objects that the controller would generate, with no cluster",
		Long: `Print the objects that the controller would generate for the manifests, with no cluster.

Each manifest counts as a new trigger. Sources to copy and objects to look up come from the
manifests and from --with. The exit status is 2 if an object cannot be worked out.`,
		Example: `  bylaw generate -p policies namespaces.yaml
  bylaw generate -p policies --with pull-secret.yaml namespaces.yaml | bylaw check -p policies -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(f.policies) == 0 {
				return errors.New("name each path of policies with -p, and then the manifests of the triggers")
			}
			return readsStdinOnce(args, f.policies, f.with)
		},
		RunE: f.run,
	}
	f.register(cmd, "default: the clock")
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "the `namespace` of objects that name none (default \"default\")")
	cmd.Flags().StringVar(&f.user, "as", "", "the `user` who creates the triggers, for a mutation that records it")
	cmd.Flags().StringArrayVar(&f.groups, "as-group", nil, "a `group` of that user; repeatable")
	return cmd
}

func (f *generateFlags) run(cmd *cobra.Command, paths []string) error {
	input := f.openManifests(cmd, paths)
	checker, diagnostics := check.NewAmong(f.load(cmd, frontend.Options{}, check.ContextIn(input)...), f.nowOrClock(), check.Others{Manifests: input})
	if !f.stopped(diagnostics) && !checker.Generates() {
		diagnostics = append(diagnostics, diag.Diagnostic{ID: "no-policy", Severity: diag.Error, Message: "none of the policies generates anything"})
	}
	triggers, faults := input.Read()
	diagnostics = append(diagnostics, faults...)
	if len(triggers) == 0 && !f.stopped(diagnostics) {
		diagnostics = append(diagnostics, diag.Diagnostic{ID: noObjects, Severity: diag.Error, Message: "there is no manifest to generate for"})
	}
	var objects []runtime.Object
	if !f.stopped(diagnostics) {
		run := &generation{checker: checker, given: map[replica.Ref]bool{}, seen: map[replica.Ref]bool{}}
		for _, trigger := range triggers {
			run.given[replica.RefOf(trigger.Unstructured)] = true
		}
		for _, trigger := range triggers {
			request := check.Create(trigger)
			request.User = check.User(f.user, f.groups...)
			run.follow(request, nil)
		}
		objects, diagnostics = run.objects, append(diagnostics, run.diagnostics...)
	}
	f.printStopped(cmd, diagnostics)
	if f.stopped(diagnostics) {
		return errUndone
	}
	return manifest.Write(cmd.OutOrStdout(), objects...)
}

// generation collects the objects of one run.
type generation struct {
	checker     *check.Checker
	objects     []runtime.Object
	given, seen map[replica.Ref]bool
	diagnostics diag.List
}

// follow adds the objects for a trigger, and those that they trigger in turn. via lists the entries that led to it.
func (g *generation) follow(request check.Request, via []string) {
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
				g.follow(check.Request{Object: object, Locate: request.Locate}, append(slices.Clip(via), id))
			}
		}
	}
}
