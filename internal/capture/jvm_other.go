//go:build !linux

package capture

import "github.com/leakhunt/leakhunt/internal/proc"

func roomAt(string) (diskRoom, error) { return diskRoom{}, proc.ErrUnsupported }
