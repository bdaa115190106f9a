package proc

import (
	"bytes"
	"os"
	"strconv"
)

// An RSSMeter reads a process's RSS cheaply enough to do so a hundred times a second.
type RSSMeter struct {
	statm *os.File
	text  [128]byte
}

// OpenRSS needs no permission. The meter must be closed.
func (p *Process) OpenRSS() (*RSSMeter, error) {
	statm, err := os.Open(procPath(p.info.PID, "statm"))
	if err != nil {
		return nil, err
	}
	return &RSSMeter{statm: statm}, nil
}

// Read returns the RSS and its private anonymous part, or zeros once the process is ending.
func (m *RSSMeter) Read() (rssBytes, anonBytes int64) {
	n, _ := m.statm.ReadAt(m.text[:], 0)
	fields := bytes.Fields(m.text[:n])
	if len(fields) < 3 {
		return 0, 0
	}
	resident, _ := strconv.ParseInt(string(fields[1]), 10, 64)
	shared, _ := strconv.ParseInt(string(fields[2]), 10, 64)
	return resident * int64(pageBytes), (resident - shared) * int64(pageBytes)
}

// Close releases the meter.
func (m *RSSMeter) Close() { _ = m.statm.Close() }
