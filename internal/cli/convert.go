package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bylaw-dev/bylaw/internal/app/report"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

type convertFlags struct {
	sourceFlags
	output string
	out    string
	force  bool
}

func newConvertCommand() *cobra.Command {
	f := &convertFlags{output: "yaml"}
	cmd := &cobra.Command{
		Use:   "convert PATH...",
		Short: "Print other engines' policies as bylaws",
		Long: `Print Kyverno's policies, Gatekeeper's constraints and ValidatingAdmissionPolicies as bylaws.

A summary on standard error says of each rule whether it is exact, differs (and how) or is
unsupported (why, and where), and whether the old engine can be switched off. While anything is
unsupported no bylaw is printed, unless --skip-unsupported is given.`,
		Example: `  bylaw convert kyverno/ --out bylaws/
  kubectl get constrainttemplates,constraints -o yaml | bylaw convert --skip-unsupported -
  bylaw convert -o json policies | jq '.rules[] | select(.status != "exact")'`,
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("name the files or folders to convert, or - for standard input")
			}
			if namespace := f.options.ParamsNamespace; namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
				return fmt.Errorf("--params-namespace: %q is not the name of a namespace", namespace)
			}
			return readsStdinOnce(paths, f.with)
		},
		RunE: f.run,
	}
	f.register(cmd, "default: the clock")
	flags := cmd.Flags()
	flags.StringArrayVar(&f.with, "with", nil, "a `path` of objects that policies depend on: CRDs, parameters, exceptions, Kyverno's ConfigMap; repeatable")
	defaultNamespaceFlag(cmd, &f.options.Namespace, "policies and parameters")
	flags.StringVar(&f.options.ParamsNamespace, "params-namespace", "", "move parameters out of the bylaws, into ConfigMaps in this `namespace`")
	flags.StringVar(&f.out, "out", "", "write a file for each policy into this `folder`, instead of printing the bylaws")
	flags.BoolVar(&f.force, "force", false, "with --out, replace files that have another content")
	choiceFlag(cmd, &f.output, "output", "o", "the `format`; json holds the summary too", "yaml", "json")
	return cmd
}

func (f *convertFlags) run(cmd *cobra.Command, paths []string) error {
	policies, with, diagnostics, faults := f.read(cmd, paths)
	f.options.Version = f.version
	c := frontend.Convert(policies, with, f.options, f.nowOrClock())
	c.Diagnostics = slices.Insert(c.Diagnostics, 0, slices.Concat(diagnostics, faults)...)
	if len(c.Rules) == 0 && !c.Diagnostics.Has(diag.Error) {
		c.Diagnostics = append(c.Diagnostics, diag.Diagnostic{
			ID: "no-policy", Severity: diag.Error, Message: "there is nothing to convert in " + strings.Join(paths, ", "),
			Remedy: "convert takes Kyverno's and Gatekeeper's policies, and ValidatingAdmissionPolicies",
		})
	}
	stopped := f.stopped(c.Diagnostics)
	if stopped {
		c.Objects = c.Objects[:0]
	} else if f.out != "" {
		if err := f.writeFiles(cmd, c); err != nil {
			return err
		}
	}
	var err error
	if f.output == "json" {
		err = printJSON(cmd, c)
	} else if f.out == "" {
		err = manifest.WriteCompact(cmd.OutOrStdout(), c.Objects...)
	}
	if err != nil {
		return err
	}
	report.Conversion(cmd.ErrOrStderr(), styleOf(cmd.ErrOrStderr()), c.Rules, c.Diagnostics)
	if !stopped {
		return nil
	}
	if !c.Diagnostics.Has(diag.Error) {
		cmd.PrintErrln("Pass --skip-unsupported to print the bylaws for the rest.")
	}
	return errUndone
}

func (f *convertFlags) writeFiles(cmd *cobra.Command, c frontend.Conversion) error {
	files, err := c.Files()
	if err == nil {
		err = frontend.WriteFiles(f.out, files, f.force)
	}
	if err != nil {
		return err
	}
	for _, file := range files {
		cmd.PrintErrln("wrote", filepath.Join(f.out, file.Name))
	}
	return nil
}
