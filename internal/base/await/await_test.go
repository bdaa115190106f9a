package await

import (
	"context"
	"errors"
	"testing"
)

func TestWorkThatIgnoresItsContextIsLeftBehind(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	release := make(chan struct{})
	defer close(release)
	got, err := Result(ctx, func() (int, error) {
		cancel()
		<-release
		return 1, nil
	})
	if got != 0 || !errors.Is(err, context.Canceled) {
		t.Errorf("got %d, %v", got, err)
	}
}
