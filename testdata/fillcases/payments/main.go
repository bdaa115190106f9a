// A payment API keeps each response in buntdb for four minutes, to answer a
// repeated request. It sets TTL but not Expires, without which TTL is ignored.
// The twin sets both, and the database deletes what has expired every second.
package main

import (
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/buntdb"

	"fieldcases/harness"
)

type paymentAPI struct {
	responses *buntdb.DB
	options   buntdb.SetOptions
}

func charge(n int) string {
	signature := hex.EncodeToString(harness.Fill(make([]byte, 480)))
	return fmt.Sprintf(`{"charge":%d,"status":"paid","signature":%q}`, n, signature)
}

func (a *paymentAPI) handleCharge(n int) {
	key := fmt.Sprintf("request:%08x", uint32(n)*2654435761)
	harness.Check(a.responses.Update(func(tx *buntdb.Tx) error {
		if _, err := tx.Get(key); !errors.Is(err, buntdb.ErrNotFound) {
			return err
		}
		_, _, err := tx.Set(key, charge(n), &a.options)
		return err
	}))
}

func main() {
	harness.Init()
	a := &paymentAPI{
		responses: harness.Must(buntdb.Open(":memory:")),
		options:   buntdb.SetOptions{TTL: 4 * time.Minute},
	}
	if harness.Fixed {
		a.options.Expires = true
	}
	harness.Run(250, a.handleCharge)
}
