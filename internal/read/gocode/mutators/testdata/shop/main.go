// Shop fills collections of every form, and waits for its input to close.
//
// A comment "NAME adds", "NAME removes" or "NAME limit" marks a line that must be
// found for the holder NAME. No other line may be.
package main

import (
	"fmt"
	"io"
	"os"
)

const members = 300

// never is false, but the compiler cannot tell, so it keeps the code behind it.
var never = os.Getenv("SHOP_NEVER") != ""

// kept holds what would else be garbage.
var kept []any

func keep[T any](p *T) *T {
	kept = append(kept, p)
	return p
}

type item struct {
	id     int
	body   []byte
	expiry int64
}

func newItem(id int) *item { return &item{id: id, body: make([]byte, 400)} }

func main() {
	fillBuiltIn()
	fillContainers()
	fillVariables()
	fillLimited()
	fillWholesale()
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
}
