// Package digest names contents. Digests end up in the names and annotations of stored objects, so
// a change to them would make an upgraded controller write those objects anew.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Of returns 20 hexadecimal digits: short enough for a name, and too long to be steered into a collision.
func Of(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:10])
}

// OfJSON returns the digest of a value's JSON. It panics for a value that has none, unlike any API type.
func OfJSON(value any) string {
	data, err := json.Marshal(value)
	utilruntime.Must(err)
	return Of(data)
}

// OfValues returns the digest of values that hold no pointer. It depends on the names of their types.
func OfValues(values ...any) string { return Of(fmt.Appendf(nil, "%#v", values)) }
