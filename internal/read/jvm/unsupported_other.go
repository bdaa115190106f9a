//go:build !linux

package jvm

import "github.com/leakhunt/leakhunt/internal/read/proc"

func roomAt(string) (diskRoom, error) { return diskRoom{}, proc.ErrUnsupported }

func outsideHeap(*proc.Process, heapInfo) (outsideBytes, ownBytes int64) { return 0, 0 }
