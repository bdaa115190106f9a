// Deeds go into one bbolt write transaction that is never committed, so its nodes
// keep every value. The twin keeps the last 256 deeds and commits every 32.
package main

import (
	"encoding/binary"
	"path/filepath"

	"go.etcd.io/bbolt"

	"fieldcases/harness"
)

type notary struct {
	vault *bbolt.DB
	desk  *bbolt.Tx
}

func engross() []byte {
	return harness.Fill(make([]byte, 8<<10))
}

func (no *notary) witness(n int) {
	if harness.Fixed {
		n %= 256
	}
	deeds := harness.Must(no.desk.CreateBucketIfNotExists([]byte("deeds")))
	harness.Check(deeds.Put(binary.BigEndian.AppendUint64(nil, uint64(n)), engross()))
	if harness.Fixed && n%32 == 31 {
		harness.Check(no.desk.Commit())
		no.desk = harness.Must(no.vault.Begin(true))
	}
}

func main() {
	harness.Init()
	vault := harness.Must(bbolt.Open(filepath.Join(harness.TempDir(), "deeds.db"), 0o600, &bbolt.Options{NoSync: true}))
	no := &notary{vault: vault, desk: harness.Must(vault.Begin(true))}
	harness.Run(400, no.witness)
}
