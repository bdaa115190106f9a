//go:build !linux

package main

import (
	"context"
	"errors"
)

func (*bench) traceRow(context.Context) error { return errors.New("tracing needs Linux") }
