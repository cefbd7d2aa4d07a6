// Package batch makes many requests at a time, and keeps their errors apart.
package batch

import (
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Failures holds errors by what they befell.
type Failures[K comparable] map[K]error

// Join returns one of the errors, and says how many more there are. They tend to have one cause.
func (f Failures[K]) Join() error {
	for _, err := range f {
		if len(f) > 1 {
			return fmt.Errorf("%w (and %d more)", err, len(f)-1)
		}
		return err
	}
	return nil
}

// Do makes a request for each item, a few at a time.
func Do[T any, K comparable](items []T, key func(T) K, request func(T) error) Failures[K] {
	const atOnce = 8
	var group errgroup.Group
	var mutex sync.Mutex
	failed := Failures[K]{}
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error {
			if err := request(item); err != nil {
				mutex.Lock()
				defer mutex.Unlock()
				failed[key(item)] = err
			}
			return nil
		})
	}
	_ = group.Wait()
	return failed
}
