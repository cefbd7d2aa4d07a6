package repository

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/diag"
)

// IgnoreFile lists paths to leave out, as a .gitignore does. It applies to its folder and all below.
const IgnoreFile = ".bylawignore"

// pattern is a line of a .gitignore.
type pattern struct {
	segments             []string
	negated, foldersOnly bool
}

func parsePattern(text string) (p pattern, err error) {
	text, p.negated = strings.CutPrefix(text, "!")
	text, p.foldersOnly = strings.CutSuffix(text, "/")
	if !strings.Contains(text, "/") {
		text = "**/" + text
	}
	text = strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(text, "./"), "/"), "[!", "[^")
	if strings.HasSuffix(text, "/**") {
		text += "/*"
	}
	p.segments = strings.Split(text, "/")
	for _, segment := range p.segments {
		if _, err := path.Match(segment, ""); err != nil {
			return p, err
		}
	}
	return p, nil
}

// matches takes a path with slashes, relative to the folder of the pattern.
func (p pattern) matches(rel string, isFolder bool) bool {
	names := strings.Split(rel, "/")
	// reached[i] is true if the segments so far match the first i names.
	reached := make([]bool, len(names)+1)
	reached[0] = true
	for _, segment := range p.segments {
		next := make([]bool, len(reached))
		for i := range next {
			if segment == "**" {
				next[i] = reached[i] || i > 0 && next[i-1]
			} else if i > 0 && reached[i-1] {
				next[i], _ = path.Match(segment, names[i-1]) // parsePattern has seen any error.
			}
		}
		reached = next
	}
	return reached[len(names)] && (isFolder || !p.foldersOnly)
}

// decide returns whether a path is ignored after some more patterns, of which the last that matches holds.
func decide(ignored bool, patterns []pattern, rel string, isFolder bool) bool {
	for _, p := range patterns {
		if p.matches(rel, isFolder) {
			ignored = !p.negated
		}
	}
	return ignored
}

// ignores holds the patterns of the command line, and those of each folder that was asked about.
type ignores struct {
	flags    []pattern
	byFolder map[string][]pattern
	faults   diag.List
}

// add appends a pattern to a list, or notes its fault.
func (g *ignores) add(patterns []pattern, text string, at diag.Position) []pattern {
	p, err := parsePattern(text)
	if err == nil {
		return append(patterns, p)
	}
	g.faults = append(g.faults, diag.Diagnostic{
		ID: "syntax", Severity: diag.Error, Position: at,
		Message: fmt.Sprintf("%q is not a pattern of paths", text), Remedy: `close the bracket, or write \[`,
	})
	return patterns
}

func (g *ignores) byFlag(rel string, isFolder bool) bool {
	return rel != "." && (decide(false, g.flags, strings.TrimPrefix(rel, "/"), isFolder) || path.Dir(rel) != rel && g.byFlag(path.Dir(rel), true))
}

// patternsIn reads a folder's IgnoreFile, once.
func (r *repository) patternsIn(dir string) []pattern {
	patterns, known := r.ignores.byFolder[dir]
	if known {
		return patterns
	}
	file := filepath.Join(dir, IgnoreFile)
	text, err := readText(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.ignores.faults = append(r.ignores.faults, r.fault("unreadable", file, 0, err.Error(), ""))
	}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimRight(line, " \t\r"); line != "" && line[0] != '#' {
			patterns = r.ignores.add(patterns, line, diag.Position{File: r.name(file), Line: i + 1})
		}
	}
	r.ignores.byFolder[dir] = patterns
	return patterns
}

// ignored reports whether a pattern matches a path itself. Those of the command line may start from the working
// directory or from a named folder.
func (r *repository) ignored(file string, isFolder bool) (ignored bool) {
	if r.Policies {
		return false
	}
	for _, dir := range r.ancestors(file) {
		if patterns := r.patternsIn(dir); len(patterns) > 0 {
			rel, _ := below(dir, file)
			ignored = decide(ignored, patterns, filepath.ToSlash(rel), isFolder)
		}
	}
	if len(r.ignores.flags) == 0 {
		return ignored
	}
	return ignored || r.ignores.byFlag(filepath.ToSlash(r.name(file)), isFolder) || slices.ContainsFunc(r.named, func(f folder) bool {
		rel, ok := below(f.real, file)
		return ok && r.ignores.byFlag(filepath.ToSlash(rel), isFolder)
	})
}

// excluded reports whether a walk would not have reached a path. A folder that the user named is always reached.
func (r *repository) excluded(file string, isFolder bool) bool {
	return r.ignored(file, isFolder) || slices.ContainsFunc(r.ancestors(file), func(dir string) bool {
		return !slices.ContainsFunc(r.named, func(f folder) bool { return within(dir, f.real) }) && r.ignored(dir, true)
	})
}
