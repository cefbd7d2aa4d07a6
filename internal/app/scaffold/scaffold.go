// Package scaffold starts a policy and its suite.
package scaffold

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bylaw-dev/bylaw/internal/frontend"
)

//go:embed files/*.yaml
var templates embed.FS

// File is a file of a new suite.
type File struct {
	Name    string
	Content []byte
}

// Files returns a suite for a ClusterBylaw or, given a namespace, for a Bylaw. The policy is
// named as nearly after the folder as a name can be.
func Files(folder, namespace string) ([]File, error) {
	if faults := validation.IsDNS1123Label(namespace); namespace != "" && len(faults) > 0 {
		return nil, fmt.Errorf("%q is not the name of a namespace: %s", namespace, faults[0])
	}
	parsed, err := template.ParseFS(templates, "files/*.yaml")
	if err != nil {
		return nil, err
	}
	var files []File
	for _, name := range []string{frontend.SuitePolicy, frontend.SuiteAllow, frontend.SuiteDeny} {
		var content bytes.Buffer
		if err := parsed.ExecuteTemplate(&content, name, struct{ Name, Namespace string }{policyName(folder), namespace}); err != nil {
			return nil, err
		}
		files = append(files, File{name, content.Bytes()})
	}
	return files, nil
}

func policyName(folder string) string {
	name := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(folder), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), validation.DNS1123LabelMaxLength)], "-"), "my-policy")
}
