package proc

import (
	"fmt"
	"os"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

// A Library is a file whose code a process has mapped.
type Library struct {
	// Path is where the process found it.
	Path string
	// Ranges are its mappings, in rising order.
	Ranges []addrspace.Range
	// places are the paths by which we may reach it.
	places []string
}

// Open opens the very file that was mapped. The caller closes it.
func (l Library) Open() (*os.File, error) {
	for _, place := range l.places {
		// A driver's device can be mapped too, and opening one may have effects.
		if info, err := os.Stat(place); err == nil && info.Mode().IsRegular() {
			if file, err := os.Open(place); err == nil {
				return file, nil
			}
		}
	}
	return nil, fmt.Errorf("the library %s is not readable; run leakhunt with sudo", l.Path)
}
