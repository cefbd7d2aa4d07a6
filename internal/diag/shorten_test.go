package diag

import "testing"

func TestShortenKeepsCharactersWhole(t *testing.T) {
	for limit, want := range map[int]string{8: "éééé", 7: "éé…", 6: "é…", 3: "…"} {
		if got := Shorten("éééé", limit); got != want {
			t.Errorf("within %d bytes: got %q; want %q", limit, got, want)
		}
	}
}
