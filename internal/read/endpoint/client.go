package endpoint

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/base/units"
)

const (
	// Three tries ride out a dropped connection or a proxy's hiccup, and add
	// little to the load of a server that is really in trouble.
	maxTries       = 3
	firstRetryWait = 100 * time.Millisecond
	// maxRetryWait caps Retry-After: past it, the next snapshot is the retry.
	maxRetryWait = 3 * time.Second
	maxRedirects = 5
)

// A client makes requests to one server, over one connection for as long as
// the server allows: most load balancers then stay with one replica.
type client struct {
	address       address
	http          *http.Client
	header        http.Header
	timeout       time.Duration
	maxReplyBytes int64
	// peer is the address that the last request reached.
	peer string
	// down is the latest failure to connect.
	down error
}

func newClient(a address, header http.Header, access Access) (*client, error) {
	config, err := access.tlsConfig()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true}
	if a.socket != "" {
		transport.Proxy = nil
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", a.socket)
		}
	}
	return &client{
		address:       a,
		http:          &http.Client{Transport: transport, CheckRedirect: checkRedirect},
		header:        header,
		timeout:       cmp.Or(access.Timeout, DefaultTimeout),
		maxReplyBytes: cmp.Or(access.MaxReplyBytes, DefaultMaxReplyBytes),
	}, nil
}

// checkRedirect never leaves the server. net/http would drop only some of the
// headers, and would still send the client certificate and the old URL.
func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case !sameServer(via[len(via)-1].URL, next.URL):
		return &failure{class: absent, cause: "redirects to another server, " + next.URL.Scheme + "://" + next.URL.Host,
			remedy: "if that is a login page, " + giveCredentials + "; if it has the profiles, use its URL"}
	case len(via) > maxRedirects:
		return &failure{class: absent, cause: "redirects in a loop", remedy: "if it wants a login, " + giveCredentials}
	}
	return nil
}

func (c *client) close() { c.http.CloseIdleConnections() }

// A request asks for one route and decodes the reply.
type request struct {
	route  string
	params url.Values
	// timeout and maxBytes, unless zero, tighten the client's limits.
	timeout  time.Duration
	maxBytes int64
	decode   func(body []byte) error
}

// get tries again after a failure that may pass. Its error is a *failure, or
// the context's.
func (c *client) get(ctx context.Context, r request) error {
	wait := firstRetryWait
	for try := 1; ; try++ {
		f := c.try(ctx, r)
		if f == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		f.input = c.address.show(r.route)
		if f.class != passing || try == maxTries || f.retryAfter > maxRetryWait {
			if f.down {
				c.down = f
			}
			return f
		}
		if err := await.Time(ctx, max(wait, f.retryAfter)); err != nil {
			return err
		}
		wait *= 3
	}
}

func (c *client) try(ctx context.Context, r request) *failure {
	timeout := min(c.timeout, cmp.Or(r.timeout, c.timeout))
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { c.peer = info.Conn.RemoteAddr().String() },
	})
	req := &http.Request{Method: http.MethodGet, URL: c.address.url(r.route, r.params), Header: c.header.Clone(), Host: c.header.Get("Host")}
	if req.Header.Get("User-Agent") == "" {
		req.Header.Set("User-Agent", "leakhunt")
	}
	reply, err := c.http.Do(req.WithContext(ctx))
	if err != nil {
		return transportFailure(err, timeout)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		// Reading a short error page to its end keeps the connection.
		_, _ = io.CopyN(io.Discard, reply.Body, 256<<10)
		f := statusFailure(reply.StatusCode, c.address.scheme)
		if seconds, err := strconv.ParseInt(reply.Header.Get("Retry-After"), 10, 32); err == nil {
			f.retryAfter = time.Duration(seconds) * time.Second
		}
		return f
	}
	limit := min(c.maxReplyBytes, cmp.Or(r.maxBytes, c.maxReplyBytes))
	body, err := io.ReadAll(io.LimitReader(reply.Body, limit+1))
	switch {
	case err != nil:
		return transportFailure(err, timeout)
	case int64(len(body)) > limit:
		return &failure{class: lasting, cause: "the reply is longer than " + units.Bytes(limit), remedy: "check the URL, or raise --max-reply"}
	}
	return decodeReply(body, r.decode)
}

func decodeReply(body []byte, decode func([]byte) error) *failure {
	if strings.HasPrefix(http.DetectContentType(body), "text/html") {
		return &failure{class: absent, cause: "the reply is an HTML page, not a profile", remedy: "check the path; if it is a login page, " + giveCredentials}
	}
	err := decode(body)
	if err == nil {
		return nil
	}
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	return &failure{class: absent, cause: err.Error(), remedy: "check the URL"}
}
