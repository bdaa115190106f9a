// A Parquet writer gathers its pages in memory until the row group is flushed or
// the file is closed, and this export does neither. The twin closes the file and
// starts another every 64 rows.
package main

import (
	"io"

	goparquet "github.com/fraugster/parquet-go"
	"github.com/fraugster/parquet-go/parquetschema"

	"fieldcases/harness"
)

const columns = "message entry { required int64 serial; required binary text; }"

type almanac struct {
	layout *parquetschema.SchemaDefinition
	volume *goparquet.FileWriter
}

func (a *almanac) begin() {
	a.volume = goparquet.NewFileWriter(io.Discard,
		goparquet.WithSchemaDefinition(a.layout), goparquet.WithMaxPageSize(64<<10))
}

func transcribe(n int) map[string]any {
	return map[string]any{"serial": int64(n), "text": harness.Fill(make([]byte, 6<<10))}
}

func (a *almanac) enter(n int) {
	harness.Check(a.volume.AddData(transcribe(n)))
	if harness.Fixed && n%64 == 63 {
		harness.Check(a.volume.Close())
		a.begin()
	}
}

func main() {
	harness.Init()
	a := &almanac{layout: harness.Must(parquetschema.ParseSchemaDefinition(columns))}
	a.begin()
	harness.Run(400, a.enter)
}
