package testcluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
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

// AwaitEvent waits for an event in a namespace that has the fields, and the text in its message.
func (u *User) AwaitEvent(t testing.TB, namespace string, fields client.MatchingFields, text string) {
	t.Helper()
	Eventually(t, func() error {
		var events corev1.EventList
		if err := u.Client.List(t.Context(), &events, client.InNamespace(namespace), fields); err != nil {
			return err
		}
		if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) }) {
			return fmt.Errorf("no event with %v says %q, among %v", fields, text, events.Items)
		}
		return nil
	})
}

// AwaitRight waits until the user has a right, or lacks it. A change of roles takes a moment to count.
func (u *User) AwaitRight(t testing.TB, right authorizationv1.ResourceAttributes, want bool) {
	t.Helper()
	Eventually(t, func() error {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		if err := u.Client.Create(t.Context(), review); err != nil || review.Status.Allowed == want {
			return err
		}
		return fmt.Errorf("the right to %s %s is not %t", right.Verb, right.Resource, want)
	})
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
