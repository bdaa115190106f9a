//go:build !linux

package main

import (
	"errors"
	"os"
)

func resetPeakRSS() error { return errors.New("peak RSS is measured on Linux only") }

func peakRSSBytes(*os.ProcessState) int64 { return 0 }
