package goheap

import "github.com/leakhunt/leakhunt/internal/read/goheap/profiles"

// Records returns a reader of the process's allocation records, which may be used beside snapshots.
func (r *Reader) Records() *profiles.Records {
	return profiles.NewRecords(r.source, r.binary, r.process.ProfileRate)
}
