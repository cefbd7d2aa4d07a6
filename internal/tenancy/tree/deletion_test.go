package tree

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestDeletionBlocked(t *testing.T) {
	for _, test := range []struct{ name, forest, want string }{
		{"a leaf goes", "a a/x", `^$`},
		{"subnamespaces are named", "x x/c x/b", `^it has subnamespaces \(b, c\).*--cascade[^;]*$`},
		{"one that is still to be made counts", "x x?b", `subnamespaces \(b\)`},
		{"an anchor in conflict does not", "x b x?b", `^$`},
		{"nor does one that can have no namespace", "x x?outside", `^$`},
		{"nor a child that is going", "x x/b x>c -b -c", `^$`},
		{"nor an unborn child of a doomed parent", "a a/x -a/x x?b", `^$`},
		{"both reasons are given", "x x/b x>c", `\(b\).*; and it has ordinary .*\(c\)`},
		{"a cascade lifts the first", "x x/b b/c +x", `^$`},
		{"also when it is allowed from above", "a a>x x/b +a", `^$`},
		{"but not from below", "x x/b +b", `\(b\)`},
		{"a cascade looks at every level", "x x/b b/c c>d +x", `^it has ordinary .*\(d\)`},
		{"a subnamespace without an anchor would be stranded", "x x/b !x/b +x", `ordinary .*\(b\)`},
		{"a cycle of subnamespaces ends", "x/b b/x +x", `^$`},
	} {
		if have := plant(test.forest).DeletionBlocked("x"); !regexp.MustCompile(test.want).MatchString(have) {
			t.Errorf("%s: have %q, want %s", test.name, have, test.want)
		}
	}
}

func TestMarksStayShortHoweverManyTheChildren(t *testing.T) {
	f := plant("x")
	for i := range 5000 {
		f.sow(fmt.Sprint("x/child", i))
	}
	marks := f.Place("x").Annotations
	if size := len(fmt.Sprint(marks)); size > 1000 || !strings.Contains(marks[MarkDeletionBlocked], "and more") {
		t.Errorf("the marks have %d bytes: %.200v", size, marks)
	}
}

func TestHoldsCascade(t *testing.T) {
	for forest, want := range map[string]bool{
		"x +x":                    false,
		"x x/a":                   false,
		"x x?a +x":                true,
		"x x/a +x -x":             true,
		"x x/a +x -x -a !x/a":     false,
		"x x>a a/b +x -a -x":      true,
		"x x/a a/b +x -x !x/a":    false,
		"x x>a a/b +x -a -x !a/b": false,
	} {
		if have := plant(forest).HoldsCascade("x"); have != want {
			t.Errorf("%s: have %t", forest, have)
		}
	}
}
