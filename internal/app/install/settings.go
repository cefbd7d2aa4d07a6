package install

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// settingsName names the ConfigMap in which an installation records its settings: a key per flag,
// and a line per value.
const settingsName = "bylaw-settings"

// Settings are the choices that an installation and its controller must agree on. Each is a flag
// of both commands, and the controller reads those that it is not given from the cluster.
type Settings struct {
	Features []string

	// BylawsPerTree and BytesPerTree cap the number and the total size of the Bylaws in one tree.
	BylawsPerTree, BytesPerTree int
	// SecretParams grants the controller the right to get Secrets, without which it cannot write a policy that refers to one.
	SecretParams bool

	Tree tree.Settings

	// CloseAfter is how long a critical policy may go unanswered before its route is closed.
	CloseAfter time.Duration
}

// AddFlags sets the defaults, and binds each setting to a flag.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&s.Features, "features", Features(), "the parts of bylaw to use")

	flags.IntVar(&s.BylawsPerTree, "max-bylaws-per-tree", 100, "the most Bylaws in one tree of namespaces")
	flags.IntVar(&s.BytesPerTree, "max-bylaw-bytes-per-tree", 512<<10, "the most bytes in the Bylaws of one tree, with their parameters")
	flags.BoolVar(&s.SecretParams, "secret-params", true, "let ClusterBylaws take Secrets as parameters, for which the controller needs the right to get Secrets")

	s.Tree.AddFlags(flags)

	flags.DurationVar(&s.CloseAfter, "close-after", 15*time.Second, "how long a critical policy may go unanswered before its route is closed")
}

func (s Settings) grantsSecrets() bool { return s.SecretParams && s.Has(Enforce) }

// DefaultSettings returns the settings that no flag has changed.
func DefaultSettings() Settings {
	var s Settings
	s.AddFlags(pflag.NewFlagSet("", pflag.ContinueOnError))
	return s
}

// Validate says what is wrong with the settings, in terms of their flags.
func (s Settings) Validate() error {
	if s.BylawsPerTree < 0 || s.BytesPerTree < 0 {
		return errors.New("the caps on the Bylaws of a tree cannot be negative")
	}
	if _, err := s.Tree.Scope(); err != nil {
		return err
	}
	if s.CloseAfter < 0 {
		return errors.New("--close-after cannot be negative")
	}
	return s.checkFeatures()
}

// flags returns flags that read and write the settings as they stand.
func (s *Settings) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	chosen := *s
	s.AddFlags(flags)
	*s = chosen
	return flags
}

// record returns the data of the settings' ConfigMap.
func (s Settings) record() map[string]string {
	data := map[string]string{}
	s.flags().VisitAll(func(flag *pflag.Flag) {
		data[flag.Name] = flag.Value.String()
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			data[flag.Name] = strings.Join(list.GetSlice(), "\n")
		}
	})
	return data
}

// Load replaces each setting with the installation's, unless given reports that the user chose it.
func (s *Settings) Load(ctx context.Context, reader client.Reader, given func(flag string) bool) error {
	var recorded corev1.ConfigMap
	if err := reader.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: settingsName}, &recorded); err != nil {
		return fmt.Errorf("read the settings that `bylaw install` records: %w", err)
	}
	var errs []error
	s.flags().VisitAll(func(flag *pflag.Flag) {
		text, ok := recorded.Data[flag.Name]
		if !ok || given(flag.Name) {
			return
		}
		var err error
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			err = list.Replace(strings.FieldsFunc(text, func(r rune) bool { return r == '\n' }))
		} else {
			err = flag.Value.Set(text)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("the key %s of the ConfigMap %s: %w", flag.Name, settingsName, err))
		}
	})
	return errors.Join(errs...)
}
