package convert

import (
	"context"
	"runtime"

	"k8s.io/client-go/util/workqueue"
)

// InParallel applies a function to each item, on all cores. The results are in the order of the items.
func InParallel[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(items), func(i int) { results[i] = f(items[i]) })
	return results
}
