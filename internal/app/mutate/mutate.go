// Package mutate makes the changes of mutating rules in the files that hold the manifests.
package mutate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/parallel"
)

// File is a file of manifests, before and after the changes.
type File struct {
	Name          string
	Before, After []byte
	// Objects has an entry for each object in it.
	Objects []check.Object
}

// Changed reports whether any object in the file was changed.
func (f File) Changed() bool { return !bytes.Equal(f.Before, f.After) }

// Files returns the files that hold objects, with the changes made. It writes nothing.
func Files(input *manifest.Input, judge func(*manifest.Object) check.Object) (files []File, diagnostics diag.List) {
	texts := slices.Collect(input.Texts())
	patches := kustomizePatches(texts)
	for _, text := range texts {
		if patches[filepath.Clean(text.Name)] {
			diagnostics = append(diagnostics, diag.Diagnostic{
				ID: "skipped", Severity: diag.Warning, Position: diag.Position{File: text.Name},
				Message: "skipped: it is a patch of a kustomization, where a default would override the value in the base",
			})
			continue
		}
		if diagnostics = append(diagnostics, text.Diagnostics...); len(text.Objects) == 0 {
			continue
		}
		f := File{Name: text.Name, Before: text.Data, Objects: parallel.Map(text.Objects, judge)}
		var edits []manifest.Edit
		for i, object := range f.Objects {
			diagnostics = append(diagnostics, faultsOf(object)...)
			if len(object.Patch) > 0 {
				edits = append(edits, manifest.Edit{Object: text.Objects[i], Fields: object.Mutated.Object})
				diagnostics = append(diagnostics, refuseEncrypted(text.Objects[i])...)
			}
		}
		var err error
		if f.After, err = manifest.Rewrite(f.Before, edits); err != nil {
			diagnostics = append(diagnostics, diag.Diagnostic{ID: "cannot-mutate", Severity: diag.Error, Position: diag.Position{File: f.Name}, Message: err.Error()})
		}
		files = append(files, f)
	}
	return files, diagnostics
}

// kustomizePatches returns the names of the files that the kustomizations among some texts use as patches.
func kustomizePatches(texts []manifest.Text) map[string]bool {
	names := map[string]bool{}
	for _, text := range texts {
		var k types.Kustomization
		if !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(text.Name)) || yaml.Unmarshal(asUTF8(text.Data), &k) != nil {
			continue
		}
		for _, path := range k.PatchesStrategicMerge { //nolint:staticcheck // It is deprecated, and much in use.
			k.Patches = append(k.Patches, types.Patch{Path: string(path)})
		}
		for _, patch := range k.Patches {
			names[filepath.Join(filepath.Dir(text.Name), patch.Path)] = true
		}
	}
	return names
}

// faultsOf tells why an object may lack some of its changes.
func faultsOf(object check.Object) (diagnostics diag.List) {
	for _, f := range object.Findings {
		severity := diag.Error
		if f.Verdict() == eval.Allow {
			severity = diag.Warning
		}
		diagnostics = append(diagnostics, diag.Diagnostic{
			ID: "cannot-mutate", Severity: severity, Position: diag.Position{File: object.File, Line: f.Line}, Message: object.Title() + ": " + f.String(),
		})
	}
	return diagnostics
}

func refuseEncrypted(o *manifest.Object) diag.List {
	if o.Object["sops"] == nil {
		return nil
	}
	return diag.List{{
		ID: "cannot-mutate", Severity: diag.Error, Position: o.Position(),
		Message: "the object is encrypted with SOPS, and a change would break its checksum", Remedy: "decrypt it first, or leave the file out",
	}}
}

// Print writes the changed files as one stream of documents. One file is written exactly as it would be saved.
func Print(w io.Writer, files []File) error {
	if len(files) == 1 {
		_, err := w.Write(files[0].After)
		return err
	}
	var stream bytes.Buffer
	for i, f := range files {
		text := asUTF8(f.After)
		if i > 0 && !bytes.HasPrefix(text, []byte("---")) {
			stream.WriteString("---\n")
		}
		if stream.Write(text); !bytes.HasSuffix(text, []byte("\n")) {
			stream.WriteByte('\n')
		}
	}
	_, err := stream.WriteTo(w)
	return err
}

func asUTF8(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // It was read this way before.
	return text
}

// Diff writes the changes as a unified diff.
func Diff(w io.Writer, files []File) error {
	for _, f := range files {
		if !f.Changed() {
			continue
		}
		name := filepath.ToSlash(f.Name)
		if err := difflib.WriteUnifiedDiff(w, difflib.UnifiedDiff{A: linesOf(f.Before), B: linesOf(f.After), FromFile: name, ToFile: name, Context: 3}); err != nil {
			return err
		}
	}
	return nil
}

func linesOf(data []byte) []string {
	lines := slices.Collect(strings.Lines(string(asUTF8(data))))
	if last := len(lines) - 1; !strings.HasSuffix(lines[last], "\n") {
		lines[last] += "\n\\ No newline at end of file\n"
	}
	return lines
}

// Write saves the changed files. Each is replaced in one step, and none before all new texts are on disk.
func Write(files []File) error {
	var written, targets []string
	defer func() {
		for _, name := range written {
			_ = os.Remove(name) // It is gone if it was renamed.
		}
	}()
	for _, f := range files {
		if !f.Changed() {
			continue
		}
		// A link stays one, and a file that is named twice is written once.
		target, err := filepath.EvalSymlinks(f.Name)
		if err != nil {
			return err
		}
		if slices.Contains(targets, target) {
			continue
		}
		name, err := writeBeside(target, f)
		if written, targets = append(written, name), append(targets, target); err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	for i, name := range written {
		if err := os.Rename(name, targets[i]); err != nil {
			return err
		}
	}
	return nil
}

func writeBeside(target string, f File) (name string, err error) {
	info, err := os.Stat(target)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	if now, err := os.ReadFile(target); err != nil || !bytes.Equal(now, f.Before) {
		return "", errors.Join(errors.New("it has changed since it was read"), err)
	}
	temporary, err := os.CreateTemp(filepath.Dir(target), "."+filepath.Base(target)+".*")
	if err != nil {
		return "", err
	}
	_, err = temporary.Write(f.After)
	return temporary.Name(), errors.Join(err, temporary.Chmod(info.Mode().Perm()), temporary.Sync(), temporary.Close())
}
