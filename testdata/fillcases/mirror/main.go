// A package mirror fetches manifests through httpcache. Its MemoryCache is a plain
// map: a response stays after its max-age unless the same URL is asked for again.
// The twin stores them in goburrow/cache, which evicts beyond 25,000.
package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/goburrow/cache"
	"github.com/gregjones/httpcache"

	"fieldcases/harness"
)

// origin stands in for the upstream server, without a socket.
type origin struct{}

func (origin) RoundTrip(req *http.Request) (*http.Response, error) {
	body := harness.Fill(make([]byte, 3000))
	return &http.Response{
		StatusCode:    http.StatusOK,
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        http.Header{"Cache-Control": {"max-age=60"}, "Date": {time.Now().UTC().Format(http.TimeFormat)}},
		ContentLength: int64(len(body)),
		Body:          io.NopCloser(bytes.NewReader(body)),
		Request:       req,
	}, nil
}

type responseStore struct {
	entries cache.Cache
}

func (s *responseStore) Get(key string) ([]byte, bool) {
	value, _ := s.entries.GetIfPresent(key)
	response, ok := value.([]byte)
	return response, ok
}

func (s *responseStore) Set(key string, response []byte) { s.entries.Put(key, response) }

func (s *responseStore) Delete(key string) { s.entries.Invalidate(key) }

type mirror struct {
	upstream *http.Client
}

func (m *mirror) handleManifest(n int) {
	resp := harness.Must(m.upstream.Get(fmt.Sprintf("http://origin.example/packages/%d/manifest", n)))
	defer resp.Body.Close()
	harness.Must(io.Copy(io.Discard, resp.Body))
}

func main() {
	harness.Init()
	var store httpcache.Cache = httpcache.NewMemoryCache()
	if harness.Fixed {
		store = &responseStore{entries: cache.New(cache.WithMaximumSize(25_000))}
	}
	transport := httpcache.NewTransport(store)
	transport.Transport = origin{}
	harness.Run(100, (&mirror{upstream: transport.Client()}).handleManifest)
}
