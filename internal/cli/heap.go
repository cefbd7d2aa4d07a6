package cli

import "runtime"

// widenHeap makes the collector wait for more garbage until the result is called. Checking keeps
// little and discards much, so by default it is collected every few megabytes. The collector paces
// itself by the live heap, and a block that is never touched counts as live but takes no memory.
// Unlike a higher GOGC, it adds the same to a small heap as to a large one.
func widenHeap() (restore func()) {
	ballast := make([]byte, 24<<20)
	return func() { runtime.KeepAlive(ballast) }
}
