package gobin

import "testing"

func TestOnlyKnownReleasesAreSupported(t *testing.T) {
	for version, want := range map[string]bool{"go1.22.12": true, "go1.27rc1": true, "go1.19.8": false, "go1.99.0": false, "": false} {
		if Supports(version) != want {
			t.Errorf("Supports(%q) = %v", version, !want)
		}
	}
}
