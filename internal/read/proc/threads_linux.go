package proc

import (
	"encoding/binary"
	"os"
	"slices"
	"strconv"
)

// ThreadIDs lists the process's threads, in rising order.
func (p *Process) ThreadIDs() ([]int, error) {
	tids, err := threadIDs(p.info.PID)
	return tids, p.checked(err)
}

func threadIDs(pid int) (tids []int, err error) {
	entries, err := os.ReadDir(procPath(pid, "task"))
	for _, entry := range entries {
		if tid, err := strconv.Atoi(entry.Name()); err == nil {
			tids = append(tids, tid)
		}
	}
	slices.Sort(tids)
	return tids, err
}

// Resident reports for each address whether its page is in memory.
func (p *Process) Resident(addrs []uint64) ([]bool, error) {
	const presentBit = 63 // Documentation/admin-guide/mm/pagemap.rst
	pagemap, err := os.Open(procPath(p.info.PID, "pagemap"))
	if err != nil {
		return nil, p.checked(err)
	}
	defer pagemap.Close()
	resident := make([]bool, len(addrs))
	var entry [8]byte
	for i, addr := range addrs {
		_, err := pagemap.ReadAt(entry[:], int64(addr/pageBytes)*int64(len(entry)))
		resident[i] = err == nil && binary.LittleEndian.Uint64(entry[:])>>presentBit != 0
	}
	return resident, p.checked(nil)
}
