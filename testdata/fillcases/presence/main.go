// A chat service keeps each device in ttlcache for 90 seconds after it was last
// heard from. A report reads them all every five seconds, and a read renews an
// entry, so none ever expires. The twin's cache does not renew on a read.
package main

import (
	"expvar"
	"fmt"
	"time"

	"github.com/jellydator/ttlcache/v3"

	"fieldcases/harness"
)

var mobileOnline = expvar.NewInt("mobile_online")

type device struct {
	mobile       bool
	capabilities []byte
}

type roster struct {
	devices *ttlcache.Cache[string, *device]
}

func parseHello(n int) *device {
	return &device{mobile: n%3 > 0, capabilities: harness.Fill(make([]byte, 1500))}
}

func (r *roster) handleHello(n int) {
	r.devices.Set(fmt.Sprintf("device-%08x", n), parseHello(n), ttlcache.DefaultTTL)
}

func (r *roster) report() {
	for range time.Tick(5 * time.Second) {
		var mobile int64
		for _, id := range r.devices.Keys() {
			if item := r.devices.Get(id); item != nil && item.Value().mobile {
				mobile++
			}
		}
		mobileOnline.Set(mobile)
	}
}

func main() {
	harness.Init()
	options := []ttlcache.Option[string, *device]{ttlcache.WithTTL[string, *device](90 * time.Second)}
	if harness.Fixed {
		options = append(options, ttlcache.WithDisableTouchOnHit[string, *device]())
	}
	r := &roster{devices: ttlcache.New(options...)}
	go r.devices.Start()
	go r.report()
	harness.Run(200, r.handleHello)
}
