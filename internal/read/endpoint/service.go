package endpoint

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/units"
)

// A Service is an HTTP API other than pprof's, reached with the same [Access]. It
// is a client as github.com/prometheus/client_golang/api wants one, and is safe
// for concurrent use.
type Service struct{ client *client }

// tenantHeader names a tenant of Pyroscope or Mimir. Without it they answer as if a login had failed.
const tenantHeader = "X-Scope-OrgID"

// NewService makes no request yet.
func NewService(rawURL string, access Access) (*Service, error) {
	a, err := parseAddress(rawURL)
	if err != nil {
		return nil, err
	}
	a.socket, a.path = cmp.Or(access.Socket, a.socket), strings.TrimRight(a.path, "/")
	c, err := newClient(a, access.headerFor(a), access)
	if err != nil {
		return nil, err
	}
	return &Service{c}, nil
}

// String is the service's URL without credentials.
func (s *Service) String() string { return s.client.address.String() }

// Close lets go of the connections.
func (s *Service) Close() { s.client.close() }

// URL returns the address of a route.
func (s *Service) URL(route string, _ map[string]string) *url.URL {
	return s.client.address.url(s.client.address.path+route, nil)
}

// Do returns a reply of any status with its whole body, since an API explains its
// errors there. Its own errors name the service and a next step.
func (s *Service) Do(ctx context.Context, req *http.Request) (*http.Response, []byte, error) {
	reply, body, f := s.do(ctx, req)
	if f == nil {
		return reply, body, nil
	}
	if ctx.Err() != nil {
		return nil, nil, ctx.Err() // f may be the cause of that, and another request's
	}
	if f.input = s.String(); f.down {
		f.remedy = "check that the server runs at this address"
	}
	return reply, nil, f
}

func (s *Service) do(ctx context.Context, req *http.Request) (*http.Response, []byte, *failure) {
	c := s.client
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	req = req.Clone(ctx)
	req.Header.Set("User-Agent", "leakhunt")
	maps.Copy(req.Header, c.header)
	req.Host = c.header.Get("Host")
	reply, err := c.http.Do(req)
	if err != nil {
		return nil, nil, transportFailure(err, c.timeout)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, c.maxReplyBytes+1))
	switch {
	case err != nil:
		return nil, nil, transportFailure(err, c.timeout)
	case int64(len(body)) > c.maxReplyBytes:
		return nil, nil, &failure{cause: "the reply is longer than " + units.Bytes(c.maxReplyBytes), remedy: "narrow --match, or raise --max-reply"}
	case reply.StatusCode != http.StatusOK && c.header.Get(tenantHeader) == "" && bytes.Contains(body, []byte("no org id")):
		return nil, nil, &failure{cause: "the server has several tenants, and none was named", remedy: "add -H '" + tenantHeader + ": NAME'"}
	case reply.StatusCode == http.StatusUnauthorized, reply.StatusCode == http.StatusForbidden:
		return reply, nil, statusFailure(reply.StatusCode, c.address.scheme)
	case reply.StatusCode == http.StatusOK && strings.HasPrefix(http.DetectContentType(body), "text/html"):
		return nil, nil, &failure{cause: "the reply is an HTML page", remedy: "check the path; if it is a login page, " + giveCredentials}
	}
	return reply, body, nil
}
