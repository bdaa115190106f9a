// A shop caches product pages in otter, and wants none older than three minutes.
// It sets a refresh time, which reloads a page that is read again and removes
// nothing. The twin sets an expiry time, and otter's timer wheel removes them.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/maypok86/otter/v2"

	"fieldcases/harness"
)

const maxAge = 3 * time.Minute

type product struct {
	sku         string
	description []byte
}

type catalog struct {
	products *otter.Cache[string, *product]
	source   otter.Loader[string, *product]
}

func fetchProduct(_ context.Context, sku string) (*product, error) {
	return &product{sku: sku, description: harness.Fill(make([]byte, 2000))}, nil
}

func (c *catalog) handleProduct(n int) {
	harness.Must(c.products.Get(context.Background(), fmt.Sprintf("SKU-%09d", n), c.source))
}

func main() {
	harness.Init()
	options := &otter.Options[string, *product]{}
	if harness.Fixed {
		options.ExpiryCalculator = otter.ExpiryWriting[string, *product](maxAge)
	} else {
		options.RefreshCalculator = otter.RefreshWriting[string, *product](maxAge)
	}
	c := &catalog{products: otter.Must(options), source: otter.LoaderFunc[string, *product](fetchProduct)}
	harness.Run(200, c.handleProduct)
}
