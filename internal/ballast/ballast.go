// Package ballast makes the garbage collector wait for more garbage, in any program that imports it.
//
// A command keeps little and discards much, so by default it is collected every few megabytes. The collector
// paces itself by the live heap, and a block that is never touched counts as live but takes no memory. Unlike
// a higher GOGC, it adds the same to a small heap as to a large one.
//
// The package imports so little that it is initialized before the Kubernetes libraries, and spares them their collections.
package ballast

import "sync"

var (
	blocks = [][]byte{make([]byte, 8<<20)}
	resize sync.Once
)

// Widen trades more memory for fewer collections, for a command that has much work before it.
func Widen() {
	resize.Do(func() {
		// One large block would be cleared whole, and so take memory, if it began on a page that had been used.
		for range 40 {
			blocks = append(blocks, make([]byte, 1<<20))
		}
	})
}

// Drop restores the collector's usual pace for good, for a process that lasts and should stay small.
func Drop() { resize.Do(func() { blocks = nil }) }
