// Sixty-four hot rows are overwritten in one transaction that tracks its changes
// and is never committed. The twin commits every 32 writes.
package main

import (
	"github.com/hashicorp/go-memdb"

	"fieldcases/harness"
)

type lot struct {
	Number int
	Photo  []byte
}

func appraise(number int) *lot {
	return &lot{Number: number, Photo: harness.Fill(make([]byte, 8<<10))}
}

var schema = &memdb.DBSchema{Tables: map[string]*memdb.TableSchema{
	"lots": {Name: "lots", Indexes: map[string]*memdb.IndexSchema{
		"id": {Name: "id", Unique: true, Indexer: &memdb.IntFieldIndex{Field: "Number"}},
	}},
}}

func main() {
	harness.Init()
	house := harness.Must(memdb.NewMemDB(schema))
	var sale *memdb.Txn
	harness.Run(400, func(n int) {
		if sale == nil {
			sale = house.Txn(true)
			sale.TrackChanges()
		}
		harness.Check(sale.Insert("lots", appraise(n%64)))
		if harness.Fixed && n%32 == 31 {
			sale.Commit()
			sale = nil
		}
	})
}
