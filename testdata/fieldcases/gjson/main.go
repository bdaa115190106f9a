// A short id is kept from each large document, but gjson returns a substring, so
// every id pins its whole document. The twin copies the id and keeps the last 64.
package main

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"fieldcases/harness"
)

type album struct {
	stamps []string
}

var padding = strings.Repeat("lorem ipsum ", 2600)

func receive(n int) string {
	return fmt.Sprintf(`{"id": "%012d", "text": "%s"}`, n, padding)
}

func (a *album) mount(n int) {
	id := gjson.Get(receive(n), "id").Str
	if harness.Fixed {
		id = strings.Clone(id)
		a.stamps = a.stamps[max(0, len(a.stamps)-63):]
	}
	a.stamps = append(a.stamps, id)
}

func main() {
	harness.Init()
	var a album
	harness.Run(100, a.mount)
}
