package cli

import (
	"testing"

	"github.com/bylaw-dev/bylaw/internal/app/install"
)

func TestOnlyAReleaseHasAnImageOfItsOwn(t *testing.T) {
	for version, tag := range map[string]string{
		"v1.2.3":                               "v1.2.3",
		"v1.2.3-preview.1":                     "v1.2.3-preview.1",
		"v1.2.3+dirty":                         "latest",
		"v1.2.4-0.20260102030405-0123456789ab": "latest",
		"(devel)":                              "latest",
	} {
		if got, want := defaultImage(version), install.Repository+":"+tag; got != want {
			t.Errorf("the image of %s is %s, want %s", version, got, want)
		}
	}
}
