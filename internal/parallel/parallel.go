// Package parallel spreads work that needs no waiting over all cores.
package parallel

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"k8s.io/client-go/util/workqueue"
)

// Map applies a function to each item. The results are in the order of the items. If the function
// panics, so does Map, in the caller's goroutine, where it can be recovered.
func Map[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	var failure atomic.Value
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(items), func(i int) {
		defer func() {
			if cause := recover(); cause != nil {
				failure.Store(fmt.Sprintf("%v\n\n%s", cause, debug.Stack()))
			}
		}()
		results[i] = f(items[i])
	})
	if cause := failure.Load(); cause != nil {
		panic(cause)
	}
	return results
}

// Call returns the result of each function.
func Call[T any](tasks []func() T) []T { return Map(tasks, func(task func() T) T { return task() }) }
