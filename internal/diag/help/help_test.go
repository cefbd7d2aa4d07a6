package help_test

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bylaw-dev/bylaw/internal/diag/help"
)

var update = flag.Bool("update", false, "rewrite docs/diagnostics.md")

var (
	// reporter matches the functions that take an id.
	reporter = regexp.MustCompile(`^(Errorf|Warnf|Diagnostic|fault|omitted|report|(?i:refuse|reject)\w*)$`)
	anID     = regexp.MustCompile(`^"[a-z]+(-[a-z]+)+"$`)
)

// idsIn returns the texts that a node gives as ids: to a reporter, to the field ID, or to a name such as id or IDInvalid.
func idsIn(node ast.Node) []ast.Expr {
	switch node := node.(type) {
	case *ast.CallExpr:
		name, _ := node.Fun.(*ast.Ident)
		if method, ok := node.Fun.(*ast.SelectorExpr); ok {
			name = method.Sel
		}
		if name != nil && reporter.MatchString(name.Name) {
			return node.Args[:min(2, len(node.Args))]
		}
	case *ast.KeyValueExpr:
		if key, ok := node.Key.(*ast.Ident); ok && key.Name == "ID" {
			return []ast.Expr{node.Value}
		}
	case *ast.AssignStmt:
		if name, ok := node.Lhs[0].(*ast.Ident); ok && name.Name == "id" {
			return node.Rhs[:1]
		}
	case *ast.ValueSpec:
		if strings.HasPrefix(node.Names[0].Name, "ID") {
			return node.Values
		}
	case *ast.BasicLit:
		if strings.HasPrefix(node.Value, `"unsupported-`) || strings.HasPrefix(node.Value, `"assumed-`) {
			return []ast.Expr{node}
		}
	}
	return nil
}

// scan returns where each id is reported.
func scan(t *testing.T) map[string]token.Position {
	reported := map[string]token.Position{}
	files := token.NewFileSet()
	visit := func(node ast.Node) bool {
		for _, id := range idsIn(node) {
			if text, ok := id.(*ast.BasicLit); ok && anID.MatchString(text.Value) {
				reported[strings.Trim(text.Value, `"`)] = files.Position(text.Pos())
			}
		}
		return true
	}
	err := filepath.WalkDir("../..", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, name, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, visit)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return reported
}

func TestEveryIDIsExplained(t *testing.T) {
	reported := scan(t)
	for id, at := range reported {
		if _, ok := help.Find(id); !ok {
			t.Errorf("%s: %s has no entry in internal/diag/help/*.yaml", at, id)
		}
	}
	seen := map[string]bool{}
	for _, e := range help.Entries() {
		switch {
		case seen[e.ID]:
			t.Errorf("%s has two entries", e.ID)
		case e.Means == "" || e.Example == "" || e.Fix == "":
			t.Errorf("%s lacks a meaning, an example or a fix", e.ID)
		}
		seen[e.ID] = true
	}
	if len(reported) < len(seen)/2 {
		t.Errorf("only %d ids were found in the source", len(reported))
	}
}

func TestTheReferenceIsCurrent(t *testing.T) {
	const page = "../../../docs/diagnostics.md"
	if *update {
		if err := os.WriteFile(page, []byte(help.Reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(page); err != nil || string(got) != help.Reference() {
		t.Errorf("docs/diagnostics.md is out of date; run this test with -update (%v)", err)
	}
}
