package proc

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

// Libraries lists the process's shared libraries.
func (p *Process) Libraries() ([]Library, error) {
	maps, err := p.dir.ProcMaps()
	exe, _ := os.Readlink(procPath(p.info.PID, "exe"))
	if err := p.checked(err); err != nil {
		return nil, err
	}
	var libraries []Library
	ranges := map[string][]addrspace.Range{}
	for _, m := range maps {
		if !strings.HasPrefix(m.Pathname, "/") || m.Pathname == exe {
			continue
		}
		ranges[m.Pathname] = append(ranges[m.Pathname], addrspace.Range{Start: uint64(m.StartAddr), End: uint64(m.EndAddr)})
		if m.Perms.Execute && !slices.ContainsFunc(libraries, func(l Library) bool { return l.Path == m.Pathname }) {
			// map_files has even a file that was replaced since, but only for root. The
			// path of such a file ends in " (deleted)", so its successor is not opened.
			libraries = append(libraries, Library{Path: m.Pathname, places: []string{
				procPath(p.info.PID, "map_files", fmt.Sprintf("%x-%x", m.StartAddr, m.EndAddr)),
				procPath(p.info.PID, "root", m.Pathname),
			}})
		}
	}
	for i := range libraries {
		libraries[i].Ranges = ranges[libraries[i].Path]
	}
	return libraries, nil
}
