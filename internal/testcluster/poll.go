package testcluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Patience is how long a poll goes on. It is generous because only a failing test spends it.
const Patience = 2 * time.Minute

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually polls check until it returns nil, or else ends the test with its last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Must(t, poll(check))
}

// Refusal returns nil if err is an error that holds every one of the texts, and else says how it differs.
func Refusal(err error, texts ...string) error {
	if err == nil {
		return fmt.Errorf("the request was admitted; want a refusal with %q", texts)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			return fmt.Errorf("want a refusal with %q, got: %w", text, err)
		}
	}
	return nil
}

// Get returns the body of a plain HTTP endpoint, or an error unless its status is 200.
func Get(url string) (string, error) { return get(http.DefaultClient, url) }

func get(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", url, response.Status)
	}
	return string(body), err
}

func poll(check func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(context.Background(), 100*time.Millisecond, Patience, true,
		func(context.Context) (bool, error) {
			last = check()
			return last == nil, nil
		})
	if err != nil {
		return fmt.Errorf("after %s: %w", Patience, last)
	}
	return nil
}
