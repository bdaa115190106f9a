// A tabwriter keeps all its text until Flush, to align the columns, and this
// table never ends. The twin flushes every 32 rows.
package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"fieldcases/harness"
)

var gazette = tabwriter.NewWriter(io.Discard, 0, 8, 2, ' ', 0)

func announce(n int) {
	harness.Must(fmt.Fprintf(gazette, "%d\t%x\n", n, harness.Fill(make([]byte, 4<<10))))
	if harness.Fixed && n%32 == 31 {
		harness.Check(gazette.Flush())
	}
}

func main() {
	harness.Init()
	harness.Run(300, announce)
}
