package convert

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Names holds the names that bylaws have taken.
type Names map[string]bool

// Take returns the first of the candidates that is free, or else the last with a number.
func (n Names) Take(candidates ...string) string {
	const room = validation.DNS1123SubdomainMaxLength - len("-99999")
	name := candidates[len(candidates)-1]
	for _, candidate := range candidates {
		if !n[candidate] {
			name = candidate
			break
		}
	}
	stem := strings.TrimRight(name[:min(len(name), room)], "-.")
	for number := 2; n[name] || len(name) > validation.DNS1123SubdomainMaxLength; number++ {
		name = stem + "-" + strconv.Itoa(number)
	}
	n[name] = true
	return name
}
