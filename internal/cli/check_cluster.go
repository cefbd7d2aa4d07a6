package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/app/live"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// runOnCluster judges live objects.
func (f *checkFlags) runOnCluster(cmd *cobra.Command, paths []string) error {
	if len(paths) > 0 {
		return fmt.Errorf("--cluster judges live objects, not %s; to name it as a policy, put -p before it", paths[0])
	}
	cluster, err := f.kubeconfig.connect()
	if err != nil {
		return err
	}
	var installed []*manifest.Object
	if len(f.policies) == 0 {
		if installed, err = cluster.Bylaws(cmd.Context()); err != nil {
			return err
		} else if len(installed) == 0 {
			return errors.New("the cluster has no bylaws; name policies with -p")
		}
	}
	checker, diagnostics, err := f.checkerFor(cmd, cluster, f.options.Namespace, installed, nil)
	if err != nil {
		return err
	}
	if f.stopped(diagnostics) {
		return f.reportFaults(cmd, diagnostics)
	}

	bar := newProgress(cmd)
	judged, unlisted, err := live.Preview{Checker: checker, Namespace: f.options.Namespace, User: f.requester(), Progress: bar.show}.Run(cmd.Context(), cluster)
	bar.clear()
	if err != nil {
		return err
	}
	if all := len(judged); *f.output == "text" && !f.verbose {
		judged = slices.DeleteFunc(judged, func(j live.Judged) bool { return j.Repeat })
		if repeats := all - len(judged); repeats > 0 {
			defer cmd.PrintErrf("Left out %d more whose findings are an owner's, another Pod's or history; -v lists them.\n", repeats)
		}
	}
	return f.report(cmd, checker.Policies(), diagnostics, func(emit func(check.Object)) diag.List {
		for _, j := range judged {
			emit(j.Object)
		}
		return unlisted
	})
}

// runOnServer has the API server judge manifests, and adds the findings of the local policies, if any.
func (f *checkFlags) runOnServer(cmd *cobra.Command, input *manifest.Input) error {
	if user := f.requester(); user != nil {
		f.kubeconfig.as = rest.ImpersonationConfig{UserName: user.Username, Groups: f.groups}
	}
	cluster, err := f.kubeconfig.connect()
	if err != nil {
		return err
	}
	f.options.Namespace = cmp.Or(f.options.Namespace, f.kubeconfig.namespace)
	dryRun := cluster.DryRun()
	dryRun.Namespace, dryRun.Delete = f.options.Namespace, f.deletion

	var diagnostics diag.List
	if len(f.policies) > 0 {
		var checker *check.Checker
		if checker, diagnostics, err = f.checkerFor(cmd, cluster, "", check.ContextIn(input), input); err != nil {
			return err
		} else if f.stopped(diagnostics) {
			return f.reportFaults(cmd, diagnostics)
		}
		offline := f.requests(checker, nil)
		dryRun.Local = func(o *manifest.Object, old *unstructured.Unstructured) check.Object {
			request := offline(o)
			request.Old = cmp.Or(old, request.Old)
			return checker.Judge(request)
		}
	}
	return f.report(cmd, check.Policies{}, diagnostics, func(emit func(check.Object)) (notes diag.List) {
		faults := manifest.Map(input, func(o *manifest.Object) live.Answer {
			answer := dryRun.Judge(cmd.Context(), o)
			answer.Kustomization, answer.Assumptions = o.Kustomization, append(answer.Assumptions, check.StandIns(o)...)
			return answer
		}, func(answer live.Answer) {
			emit(answer.Object)
			notes = append(notes, answer.Notes...)
		})
		return append(faults, notes...)
	})
}

// checkerFor loads the policies with the cluster's CRDs, Namespaces and parameters. A local object
// replaces the cluster's of the same name, so that a change to it can be previewed too.
func (f *checkFlags) checkerFor(cmd *cobra.Command, cluster *live.Cluster, namespace string, further []*manifest.Object, manifests *manifest.Input) (*check.Checker, diag.List, error) {
	known, unreadable, err := cluster.Context(cmd.Context(), namespace)
	if err != nil {
		return nil, nil, err
	}
	f.version, f.options.Preview = cmp.Or(f.version, f.kubeconfig.version), f.cluster
	set := f.load(cmd, append(known, further...)...)
	params, err := cluster.Params(cmd.Context(), set)
	if err != nil {
		return nil, nil, err
	}
	set.Context = append(params, set.Context...)
	checker, diagnostics := check.NewAmong(set, f.nowOrClock(), check.Others{Live: cluster.Lookup(cmd.Context(), set.Catalog), Manifests: manifests})
	return checker, append(unreadable, diagnostics...), nil
}
