// A dispatcher delivers each webhook in a goroutine that retries with backoff,
// and one subscriber in four is gone for good. The time to give up is missing from
// its settings, and zero means never. The twin gives up after three minutes.
package main

import (
	"errors"
	"expvar"
	"time"

	"github.com/cenkalti/backoff/v4"

	"fieldcases/harness"
)

var (
	errUnavailable = errors.New("503 Service Unavailable")

	sentBytes = expvar.NewInt("sent_bytes")
	abandoned = expvar.NewInt("abandoned")
)

type settings struct {
	firstRetry  time.Duration
	giveUpAfter time.Duration
}

type subscriber struct {
	reachable bool
}

func (s *subscriber) post(body []byte) error {
	if !s.reachable {
		return errUnavailable
	}
	sentBytes.Add(int64(len(body)))
	return nil
}

type dispatcher struct {
	conf        settings
	subscribers []*subscriber
}

func (d *dispatcher) deliver(to *subscriber, body []byte) {
	policy := backoff.NewExponentialBackOff()
	policy.InitialInterval = d.conf.firstRetry
	policy.MaxElapsedTime = d.conf.giveUpAfter
	if err := backoff.Retry(func() error { return to.post(body) }, policy); err != nil {
		abandoned.Add(1)
	}
}

func encodeEvent() []byte { return harness.Fill(make([]byte, 8000)) }

func (d *dispatcher) handleEvent(n int) {
	go d.deliver(d.subscribers[n%len(d.subscribers)], encodeEvent())
}

func main() {
	harness.Init()
	conf := settings{firstRetry: time.Second}
	if harness.Fixed {
		conf.giveUpAfter = 3 * time.Minute
	}
	subscribers := []*subscriber{{reachable: true}, {reachable: true}, {}, {reachable: true}}
	harness.Run(120, (&dispatcher{conf: conf, subscribers: subscribers}).handleEvent)
}
