//go:build !linux

package jvm

import "github.com/leakhunt/leakhunt/internal/proc"

func roomAt(string) (diskRoom, error) { return diskRoom{}, proc.ErrUnsupported }
