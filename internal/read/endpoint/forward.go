package endpoint

import (
	"net"
	"net/url"
	"strconv"
)

// LoopbackPort returns the port of a URL that stays on its own machine, or zero.
func LoopbackPort(raw string) int {
	a, err := parseAddress(raw)
	if err != nil || !a.isLoopback() {
		return 0
	}
	port, err := strconv.ParseUint(portOf(a.url("", nil)), 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}

// AtLocalPort returns a valid URL as it is reached through a port of 127.0.0.1.
func AtLocalPort(raw string, port int) string {
	a, _ := parseAddress(raw)
	host := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	return (&url.URL{Scheme: a.scheme, User: a.user, Host: host, Path: a.path, RawQuery: a.query.Encode()}).String()
}

// WithEnvironment adds the credentials that this process's environment gives for a URL,
// so that another process can use them.
func (access Access) WithEnvironment(raw string) Access {
	if a, err := parseAddress(raw); err == nil {
		access.Header = access.headerFor(a)
	}
	return access
}
