// Package parallel spreads work that needs no waiting over all cores.
package parallel

import (
	"context"
	"runtime"

	"k8s.io/client-go/util/workqueue"
)

// Map applies a function to each item. The results are in the order of the items.
func Map[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(items), func(i int) { results[i] = f(items[i]) })
	return results
}

// Call returns the result of each function.
func Call[T any](tasks []func() T) []T { return Map(tasks, func(task func() T) T { return task() }) }
