package leaktest_test

import (
	"context"
	"testing"

	"github.com/leakhunt/leakhunt/leaktest"
)

func ExampleCheck() {
	// In a file of tests, this is func TestRequestsLeaveNothingBehind.
	_ = func(t *testing.T) {
		server := t.Context()
		leaktest.Check(t, func() {
			_, cancel := context.WithCancel(server)
			cancel() // without this line, the test fails
		})
	}
}
