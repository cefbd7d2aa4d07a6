package digest

import "testing"

// The wanted value is the start of what sha256sum prints.
func TestADigestIsTheSameInEveryRelease(t *testing.T) {
	const want = "43258cff783fe7036d8a"
	if got := OfJSON(map[string]int{"b": 2, "a": 1}); got != want {
		t.Errorf("got %s; want %s", got, want)
	}
}
