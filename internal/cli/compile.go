package cli

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

type compileFlags struct {
	policyFlags
	compiler compile.Options
	show     string
}

func newCompileCommand() *cobra.Command {
	f := &compileFlags{compiler: compile.Options{NameBySources: true}}
	cmd := &cobra.Command{
		Use:   "compile -p POLICY...",
		Short: "Print ValidatingAdmissionPolicies that need no controller",
		Long: `Print ValidatingAdmissionPolicies and their bindings, which an API server enforces with nothing else running.

Rules with the same owner and action are fused into few policies, since the server's cost is
mostly per policy. Equal input gives equal bytes. If any policy has an error, nothing is printed.`,
		Example: `  bylaw compile -p policies | kubectl apply --server-side -f -
  bylaw compile -p policies --with crds --kube-version 1.30 --now 2027-01-01T00:00:00Z > policies.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 || len(f.policies) == 0 {
				return errors.New("name each path of policies with -p")
			}
			return readsStdinOnce(f.policies, f.with)
		},
		RunE: f.run,
	}
	f.register(cmd, "default: the API server decides for each request")
	defaultNamespaceFlag(cmd, &f.options.Namespace, "Bylaws and parameters")
	cmd.Flags().BoolVar(&f.compiler.Separate, "separate", false, "give each bylaw policies of its own, instead of fusing them")
	cmd.Flags().StringVar(&f.compiler.Prefix, "prefix", "", "the `text` that starts each generated name (default \"bylaw\")")
	cmd.Flags().StringVar(&f.show, "show", "", "print the result of one `stage` of the compiler instead: "+strings.Join(compile.Stages(), ", "))
	return cmd
}

func (f *compileFlags) run(cmd *cobra.Command, _ []string) error {
	set := f.loadForCluster(cmd)
	if f.compiler.Now = f.now; f.show != "" {
		return f.showStage(cmd, set)
	}
	output, faults := set.Compile(f.compiler)
	objects, diagnostics := f.standalone(set, output, slices.Concat(set.Diagnostics, faults))
	if err := f.diagnose(cmd, diagnostics); err != nil {
		return err
	}
	return manifest.Write(cmd.OutOrStdout(), objects...)
}

// showStage prints what a stage makes of the policies, even of those that have errors.
func (f *compileFlags) showStage(cmd *cobra.Command, set *frontend.Set) error {
	options, diagnostics := set.Complete(f.compiler)
	text, faults, err := compile.Show(f.show, set.Bylaws, options)
	if err != nil {
		return err
	}
	undone := f.diagnose(cmd, slices.Concat(set.Diagnostics, diagnostics, faults))
	_, err = io.WriteString(cmd.OutOrStdout(), text)
	return cmp.Or(err, undone)
}

// standalone returns the objects with which an API server enforces the output with no controller.
// It adds to the diagnostics what is lost without one.
func (f *policyFlags) standalone(set *frontend.Set, output compile.Output, diagnostics diag.List) ([]runtime.Object, diag.List) {
	for _, g := range output.Generators {
		diagnostics = append(diagnostics, diag.Diagnostic{
			ID: "needs-controller", Severity: diag.Unsupported, Policy: g.Bylaw, Message: "only the controller can generate objects",
			Remedy: "apply the bylaw to a cluster that has it, or apply the output of bylaw generate",
		})
	}
	indexes, faults := frozenIndexes(set, output, f.now)
	diagnostics = append(diagnostics, faults...)
	if !f.stopped(diagnostics) && !f.now.IsZero() && !output.NextExpiry.IsZero() {
		diagnostics = append(diagnostics, diag.Diagnostic{
			ID: "exception-expires", Severity: diag.Warning,
			Message: "an exception ends at " + output.NextExpiry.UTC().Format(time.RFC3339) + "; a deletion shows the API server no time, and a client can hide that of an update",
			Remedy:  "compile and apply again then, leave out --now, or let the controller do it",
		})
	}
	return slices.Concat(indexes, asObjects(set.Objects), asObjects(output.Objects())), diagnostics
}

func asObjects[T runtime.Object](typed []T) (objects []runtime.Object) {
	for _, object := range typed {
		objects = append(objects, object)
	}
	return objects
}

// frozenIndexes returns the output's indexes, filled from the set's context, after the namespace that holds them.
func frozenIndexes(set *frontend.Set, output compile.Output, now time.Time) (objects []runtime.Object, diagnostics diag.List) {
	if len(output.Indexes) == 0 {
		return nil, nil
	}
	configMaps, diagnostics := check.Indexes(set, output.Indexes, now)
	objects = append(objects, &corev1.Namespace{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.SystemNamespace},
	})
	for i, x := range output.Indexes {
		objects = append(objects, configMaps[i])
		if len(x.Tables) > 0 {
			diagnostics = append(diagnostics, diag.Diagnostic{
				ID: "frozen-index", Severity: diag.Warning, Policy: x.Bylaws[0],
				Message: "the policy sees only the objects given with --with, and no later change",
				Remedy:  "compile and apply again when they change, or let the controller keep the index",
			})
		}
		if x.Clock {
			diagnostics = append(diagnostics, frozenClock(x.Bylaws[0], now))
		}
	}
	return objects, diagnostics
}

// frozenClock is an error unless the user has chosen the time.
func frozenClock(bylaw string, now time.Time) diag.Diagnostic {
	d := diag.Diagnostic{
		ID: "frozen-index", Severity: diag.Warning, Policy: bylaw,
		Message: "except when it validates a creation, the policy takes `now` from its index, which nothing will refresh",
		Remedy:  "match only CREATE, or let the controller keep the index",
	}
	if now.IsZero() {
		d.ID, d.Severity, d.Remedy = "needs-now", diag.Error, d.Remedy+"; or give --now"
	}
	return d
}
