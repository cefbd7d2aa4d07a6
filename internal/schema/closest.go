package schema

import "strings"

// Closest returns the name of which a word is most likely a misspelling, or "" if none is near.
func Closest(word string, names []string) string {
	best, limit := "", 1+len(word)/4
	for _, name := range names {
		if len(name) < len(word)-limit || len(name) > len(word)+limit {
			continue
		}
		if edits := editDistance(strings.ToLower(word), strings.ToLower(name)); edits <= limit {
			best, limit = name, edits-1
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
