package diag

import "strings"

// Shorten cuts a text between two characters, so that with an ellipsis it has at most limit bytes.
func Shorten(text string, limit int) string {
	const ellipsis = "…"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
