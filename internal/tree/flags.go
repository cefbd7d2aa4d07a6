package tree

import "github.com/spf13/pflag"

const (
	flagExcluded          = "excluded-namespace"
	flagIncluded          = "included-namespace-regex"
	flagManagedLabel      = "managed-namespace-label"
	flagManagedAnnotation = "managed-namespace-annotation"
	flagNoPropagation     = "nopropagation-label"
)

// AddFlags binds the settings to flags that have the names which HNC gave them.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&s.ExcludedNamespaces, flagExcluded, nil,
		"keep this `NAMESPACE` out of all trees, as the system's own are (repeatable)")
	flags.StringVar(&s.IncludedNamespaceRegex, flagIncluded, "",
		"keep out of all trees the namespaces that do not match this `REGEX`")
	flags.StringArrayVar(&s.ManagedLabels, flagManagedLabel, nil,
		"let tenants set, and trees hand down, the namespace labels whose keys match this `REGEX` (repeatable)")
	flags.StringArrayVar(&s.ManagedAnnotations, flagManagedAnnotation, nil,
		"let tenants set, and trees hand down, the namespace annotations whose keys match this `REGEX` (repeatable)")
	flags.StringArrayVar(&s.UnpropagatedLabels, "unpropagated-label", nil,
		"leave the label `KEY` out of copies (repeatable)")
	flags.StringArrayVar(&s.UnpropagatedAnnotations, "unpropagated-annotation", nil,
		"leave the annotation `KEY` out of copies (repeatable)")
	flags.StringArrayVar(&s.NoPropagationLabels, flagNoPropagation, nil,
		"never copy an object that has the label `KEY=VALUE` (repeatable)")
}
