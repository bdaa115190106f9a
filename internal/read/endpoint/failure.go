package endpoint

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
)

// A failure is a request that gave nothing usable. Its text holds no query,
// header or part of the reply, since any of them may be a secret.
type failure struct {
	class                class
	input, cause, remedy string
	status               int  // of the reply, unless that was 200 or there was none
	down                 bool // nothing listens at the address
	retryAfter           time.Duration
}

// A class says whether, and how soon, a failed request is worth repeating.
type class int

const (
	// A passing failure may go away within a second.
	passing class = iota
	// A lasting failure may be gone by the next snapshot. A time-out is one: asking again at once
	// would pile a second collection on a process that is struggling.
	lasting
	// absent means that the route does not serve this to us.
	absent
)

const (
	inVariables     = "in " + UserVariable + " or " + TokenVariable
	giveCredentials = "give credentials with --user, --token or --header, or " + inVariables
)

func (f *failure) Error() string {
	if f.remedy == "" {
		return f.input + ": " + f.cause
	}
	return f.input + ": " + f.cause + "; " + f.remedy
}

// failureIn returns the failure that err wraps. Without one it is the zero failure, which is passing.
func failureIn(err error) failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return *f
	}
	return failure{}
}

func isAbsent(err error) bool   { return failureIn(err).class == absent }
func isLasting(err error) bool  { return failureIn(err).class == lasting }
func isNotFound(err error) bool { return failureIn(err).status == http.StatusNotFound }

// IsFailure reports whether err is that of a request.
func IsFailure(err error) bool {
	_, ok := errors.AsType[*failure](err)
	return ok
}

// IsDown reports whether err means that nothing listens at the address.
func IsDown(err error) bool { return failureIn(err).down }

// Cause returns an error's text without its advice on what to do next.
func Cause(err error) string {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.input + ": " + f.cause
	}
	return err.Error()
}

func statusFailure(status int, scheme string) *failure {
	f := &failure{class: absent, status: status, cause: strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))}
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		f.remedy = giveCredentials + ", or check those that you gave"
	case status == http.StatusNotFound:
		f.remedy = `give the path that pprof is served under, import _ "net/http/pprof" in the program, or use --pid, which needs no endpoint`
	case status == http.StatusBadRequest && scheme == "http":
		f.remedy = "if the server speaks TLS, start the URL with https://"
	case status == http.StatusTooManyRequests:
		f.class, f.remedy = passing, "try again with a longer --interval"
	case status == http.StatusRequestTimeout, status >= 500 && status != http.StatusNotImplemented:
		f.class, f.remedy = passing, "check the server and any proxy before it, then try again"
	default:
		f.remedy = "check that this is the program's pprof address"
	}
	return f
}

func transportFailure(err error, timeout time.Duration) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // the wrapper quotes the URL with its query
	}
	netErr, _ := errors.AsType[net.Error](err)
	op, _ := errors.AsType[*net.OpError](err)
	dns, _ := errors.AsType[*net.DNSError](err)
	certificate, _ := errors.AsType[*tls.CertificateVerificationError](err)
	f := &failure{class: lasting}
	switch {
	case dns != nil:
		f.cause, f.remedy = "cannot resolve "+dns.Name, "check the host's name"
	case netErr != nil && netErr.Timeout():
		f.cause, f.remedy = "no complete reply within "+units.Duration(timeout), "check that the program is not stuck, or raise --timeout"
	case certificate != nil:
		f.cause, f.remedy = "the server's certificate is not trusted ("+certificate.Err.Error()+")", "give its authority with --cacert"
	case errors.Is(err, http.ErrSchemeMismatch):
		f.cause, f.remedy = "the server does not speak TLS", "start the URL with http://"
	case op != nil && op.Op == "remote error":
		f.cause, f.remedy = "the server refused the handshake ("+op.Err.Error()+")", "if it wants a client certificate, give --cert and --key"
	case op != nil && op.Op == "proxyconnect":
		f.cause, f.remedy = "cannot reach the proxy ("+rootCause(op)+")", "check HTTP_PROXY, HTTPS_PROXY and NO_PROXY"
	case op != nil && op.Op == "dial":
		f.class, f.cause, f.remedy = passing, rootCause(op), "check that the program is running and serves pprof at this address"
		f.down = true
	case strings.Contains(err.Error(), "malformed HTTP"): // net/http has no type for it
		f.cause, f.remedy = "the server does not speak HTTP", "give the port that serves pprof"
	case strings.Contains(err.Error(), "Location header"):
		f.cause, f.remedy = "redirects to a URL that is not valid", "check that this is the program's pprof address"
	case op != nil, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		f.class, f.cause, f.remedy = passing, "the reply was cut off", "check the server's WriteTimeout and any proxy before it"
	default:
		f.class, f.cause, f.remedy = passing, err.Error(), "check the URL and the headers"
	}
	return f
}

// rootCause is the innermost error's text: "connection refused".
func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// aboutReply replaces the advice of snapfile.Read, which is for saved files.
func aboutReply(err error) error {
	if f, ok := errors.AsType[*failure](err); ok && f.remedy == "" {
		cause, _, _ := strings.Cut(f.cause, "; ")
		f.cause = strings.Replace(cause, "the file", "the reply", 1)
		f.remedy = "check that this is the program's pprof address, and that no proxy cuts or changes its replies"
	}
	return err
}

// withoutFlags fits the advice to commands that lack the flags of a capture.
func withoutFlags(err error) error {
	if f, ok := errors.AsType[*failure](err); ok {
		f.remedy = strings.Replace(f.remedy, giveCredentials, "give credentials "+inVariables, 1)
		if strings.Contains(f.remedy, " --") {
			f.remedy += " (with leakhunt capture)"
		}
	}
	return err
}
