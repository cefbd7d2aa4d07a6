package tree

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const (
	flagExcluded          = "excluded-namespace"
	flagIncluded          = "included-namespace-regex"
	flagManagedLabel      = "managed-namespace-label"
	flagManagedAnnotation = "managed-namespace-annotation"
	flagNoPropagation     = "nopropagation-label"
	flagSelfService       = "self-service"
	flagMaxSubnamespaces  = "max-subnamespaces-per-tree"
)

// AddFlags binds the settings to flags. Those that HNC has too keep its names.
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
	flags.StringVar(&s.SelfService, flagSelfService, "",
		"`WHERE` tenants may create subnamespaces: opened, the default, is below the namespaces that were opened; or everywhere")
	flags.IntVar(&s.MaxSubnamespaces, flagMaxSubnamespaces, DefaultMaxSubnamespaces, "the most subnamespaces in one tree")
}

// Adopt fills each setting that is empty from the command line of HNC's manager, and returns the
// flags that it took, quoted for a shell.
func (s *Settings) Adopt(commandLine []string) ([]string, error) {
	chosen := *s
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	s.AddFlags(flags)
	*s = chosen

	given := map[string]bool{}
	flags.VisitAll(func(flag *pflag.Flag) { given[flag.Name] = flag.Value.String() != flag.DefValue })
	args := slices.Clone(commandLine)
	for i, arg := range args {
		// The manager reads its flags with Go's own package, which takes one dash as well.
		if strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") {
			args[i] = "-" + arg
		}
	}
	var adopted []string
	err := flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		if given[flag.Name] || flag.Name == flagExcluded && slices.Contains(systemNamespaces, value) {
			return nil
		}
		if slices.Contains([]string{flagIncluded, flagManagedLabel, flagManagedAnnotation}, flag.Name) && strings.Contains(value, "|") {
			// HNC puts ^ and $ around a pattern without a group, so its team|prod matches team-a too.
			value = ".*(?:^" + value + "$).*"
		}
		adopted = append(adopted, fmt.Sprintf("--%s='%s'", flag.Name, strings.ReplaceAll(value, "'", `'\''`)))
		return flag.Value.Set(value)
	})
	return adopted, err
}
