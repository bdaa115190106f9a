package endpoint

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

const pprofPrefix = "/debug/pprof"

// profileNames are the routes of net/http/pprof. A URL that ends in one stands
// for the folder above it.
var profileNames = []string{
	"allocs", "block", "cmdline", "goroutine", "goroutineleak", "heap", "mutex", "profile", "symbol", "threadcreate", "trace",
}

// An address is a URL as a user gave it. Its user and query may hold secrets,
// so messages use only String and show.
type address struct {
	scheme, host, path string
	user               *url.Userinfo
	query              url.Values
	socket             string // a Unix socket to dial instead of host
}

// CheckURL reports whether raw is one of the forms that [Options.URL] accepts.
func CheckURL(raw string) error {
	_, err := parseAddress(raw)
	return err
}

// Name returns a URL without its credentials, or "" if it is not valid.
func Name(raw string) string {
	a, err := parseAddress(raw)
	if err != nil {
		return ""
	}
	return a.String()
}

// parseAddress never quotes raw in an error: a password cannot be cut out of
// a URL that does not parse.
func parseAddress(raw string) (address, error) {
	raw = strings.TrimSpace(raw)
	if socket, ok := strings.CutPrefix(raw, "unix:"); ok {
		if socket = strings.TrimPrefix(socket, "//"); socket == "" {
			return address{}, errors.New("the URL names no socket; write it as unix:/run/app.sock")
		}
		return address{scheme: "http", host: "localhost", socket: socket}, nil
	}
	if n, err := strconv.Atoi(raw); err == nil {
		return address{}, fmt.Errorf("%d is not a URL; write :%[1]d for a port, or --pid %[1]d for a process", n)
	}
	if before, _, ok := strings.Cut(raw, "://"); !ok || strings.ContainsAny(before, "/?") {
		raw = "http://" + raw
	}
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" || u.User == nil && strings.Contains(u.Path+u.Fragment, "@") {
		return address{}, errors.New("the URL is not valid; write it as :6060, host:6060 or https://host/debug/pprof, and percent-encode any password")
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		return address{}, fmt.Errorf("the URL's scheme is %q; use http, https or unix", u.Scheme)
	}
	if host := u.Hostname(); host == "" || host == "0.0.0.0" || host == "::" {
		u.Host = net.JoinHostPort("localhost", portOf(u))
	}
	return address{scheme: u.Scheme, host: u.Host, path: u.Path, user: u.User, query: u.Query()}, nil
}

func portOf(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	default:
		return "80"
	}
}

func (a address) String() string { return a.show(a.path) }

// show names a route of the server, without credentials.
func (a address) show(route string) string {
	if a.socket != "" {
		return strings.TrimSpace("unix:" + a.socket + " " + route)
	}
	return (&url.URL{Scheme: a.scheme, Host: a.host, Path: route}).String()
}

// url keeps the user's own parameters, which may authorise the request, but
// not those that change what pprof serves.
func (a address) url(route string, params url.Values) *url.URL {
	query := url.Values{}
	maps.Copy(query, a.query)
	maps.DeleteFunc(query, func(name string, _ []string) bool { return name == "gc" || name == "debug" || name == "seconds" })
	maps.Copy(query, params)
	return &url.URL{Scheme: a.scheme, Host: a.host, Path: route, RawQuery: query.Encode()}
}

// folders lists the routes that the profiles may be under, likeliest first.
func (a address) folders() []string {
	route := strings.TrimRight(a.path, "/")
	name := path.Base(route)
	parent := strings.TrimSuffix(route, "/"+name)
	switch {
	case route == "":
		return []string{pprofPrefix}
	case name == "heap", slices.Contains(profileNames, name) && path.Base(parent) == "pprof":
		return []string{parent}
	case name == "pprof":
		return []string{route}
	case name == "debug":
		return []string{route + "/pprof", route}
	default:
		return []string{route + pprofPrefix, route, route + "/pprof"}
	}
}

// rootOf returns the route under which expvar and metrics sit beside a folder
// of profiles. Behind an ingress, the server's own root is another program's.
func rootOf(folder string) string {
	if root, ok := strings.CutSuffix(folder, pprofPrefix); ok {
		return root
	}
	return folder[:max(0, strings.LastIndex(folder, "/"))]
}

// isLoopback reports whether the address is a TCP port of this machine.
func (a address) isLoopback() bool {
	host := a.url("", nil).Hostname()
	ip, err := netip.ParseAddr(host)
	return a.socket == "" && (host == "localhost" || err == nil && ip.IsLoopback())
}

// sameServer reports whether credentials meant for from may be sent to to.
func sameServer(from, to *url.URL) bool {
	if !strings.EqualFold(from.Hostname(), to.Hostname()) {
		return false
	}
	if from.Scheme == to.Scheme {
		return portOf(from) == portOf(to)
	}
	return to.Scheme == "https" && portOf(from) == "80" && portOf(to) == "443"
}
