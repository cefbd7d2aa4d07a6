package frontend

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// File holds all that one policy has become.
type File struct {
	// Name is made of the policy's, and has no folder.
	Name    string
	Content []byte
	// Origin is where the policy was written.
	Origin diag.Position
}

// Files returns a file for each policy that has become a bylaw. It starts with a comment that says
// where the bylaws came from, how they differ, and which rules are missing.
func (c Conversion) Files() ([]File, error) {
	var origins []diag.Position
	byOrigin := map[diag.Position][]compile.Bylaw{}
	for _, b := range c.bylaws {
		at := b.Locate.At(nil)
		if byOrigin[at] == nil {
			origins = append(origins, at)
		}
		byOrigin[at] = append(byOrigin[at], b)
	}
	files, names := make([]File, len(origins)), convert.Names{}
	for i, at := range origins {
		content, first := bytes.NewBufferString(c.header(byOrigin[at])), byOrigin[at][0]
		var objects []any
		for _, b := range byOrigin[at] {
			objects = append(objects, append(c.configMapsOf(b), asObject(b))...)
		}
		if err := manifest.WriteCompact(content, objects...); err != nil {
			return nil, err
		}
		stem := strings.Trim(notInFileName.ReplaceAllString(strings.ToLower(first.Namespace+"."+first.ReportedName()), "-"), ".-")
		files[i] = File{Name: names.Take(cmp.Or(stem, "policy")) + ".yaml", Content: content.Bytes(), Origin: at}
	}
	return files, nil
}

var notInFileName = regexp.MustCompile(`[^a-z0-9.]+`)

// configMapsOf returns the ConfigMap that the conversion made for a bylaw's parameters, if it made one.
func (c Conversion) configMapsOf(b compile.Bylaw) []any {
	return slices.DeleteFunc(slices.Clone(c.Objects), func(object any) bool {
		o, ok := object.(*unstructured.Unstructured)
		p := b.Spec.Params
		return !ok || p == nil || p.ConfigMap == nil || p.ConfigMap.Namespace != o.GetNamespace() || p.ConfigMap.Name != o.GetName()
	})
}

// header returns the comment for the bylaws of one policy.
func (c Conversion) header(bylaws []compile.Bylaw) string {
	var lines []string
	for _, o := range c.Rules {
		if o.Object != bylaws[0].Locate.At(nil) || o.PolicyName() != bylaws[0].ReportedName() {
			continue
		}
		if lines == nil {
			lines = []string{"Converted from the " + o.Kind + " " + o.Policy + "."}
		}
		for _, note := range o.Notes {
			verb := map[bool]string{true: "differs", false: "is left out"}[o.Status == convert.Differs]
			lines = append(lines, fmt.Sprintf("%s %s: %s", cmp.Or(o.Rule, "It"), verb, note))
		}
	}
	var comment strings.Builder
	for _, line := range lines {
		// A line break in a name or a note would end the comment.
		comment.WriteString("# " + strings.Join(strings.FieldsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }), " ") + "\n")
	}
	return comment.String()
}

// WriteFiles puts files in a folder, which it makes. Unless told to overwrite, it writes none if
// one of them is there already with another content, since that may hold edits.
func WriteFiles(folder string, files []File, overwrite bool) error {
	for _, file := range files {
		path := filepath.Join(folder, file.Name)
		if old, err := os.ReadFile(path); err == nil && !overwrite && !bytes.Equal(old, file.Content) {
			return fmt.Errorf("%s is there already, with another content; choose another folder, or pass --force to replace it", path)
		}
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for _, file := range files {
		if err := os.WriteFile(filepath.Join(folder, file.Name), file.Content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
