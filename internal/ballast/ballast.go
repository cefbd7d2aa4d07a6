// Package ballast makes the garbage collector wait for more garbage, in any program that imports it.
//
// A command keeps little and discards much, so by default it is collected every few megabytes. The collector
// paces itself by the live heap, and a block that is never touched counts as live but takes no memory. Unlike
// a higher GOGC, it adds the same to a small heap as to a large one.
//
// The package imports so little that it is initialized before the Kubernetes libraries, and spares them their collections.
package ballast

import "runtime"

var block = make([]byte, 64<<20)

// Drop restores the collector's usual pace, for a process that lasts and should stay small.
func Drop() {
	runtime.KeepAlive(block)
	block = nil
	runtime.GC()
}
