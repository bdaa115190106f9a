package endpoint

import (
	"net/http"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/endpoint/endpointtest"
)

func TestEveryFormOfURLLeadsToTheHeapProfile(t *testing.T) {
	for raw, want := range map[string]string{
		":6060":                                 "http://localhost:6060/debug/pprof/heap",
		"0.0.0.0:6060":                          "http://localhost:6060/debug/pprof/heap",
		"[::1]:6060":                            "http://[::1]:6060/debug/pprof/heap",
		"app:6060":                              "http://app:6060/debug/pprof/heap",
		"HTTPS://app/":                          "https://app/debug/pprof/heap",
		"app:6060/debug":                        "http://app:6060/debug/pprof/heap",
		"app:6060/debug/pprof/":                 "http://app:6060/debug/pprof/heap",
		"app/debug/pprof/heap?gc=true&debug=1":  "http://app/debug/pprof/heap",
		"app/debug/pprof/profile?seconds=30":    "http://app/debug/pprof/heap",
		"app/debug/pprof/goroutine":             "http://app/debug/pprof/heap",
		"http://app/shop":                       "http://app/shop/debug/pprof/heap",
		"http://app/profile":                    "http://app/profile/debug/pprof/heap",
		"http://app/admin/heap":                 "http://app/admin/heap",
		"http://app/heap":                       "http://app/heap",
		"me:pw@app:6060/debug/pprof?key=a%3A//": "http://app:6060/debug/pprof/heap?key=a%3A%2F%2F",
		"unix:///run/app.sock":                  "http://localhost/debug/pprof/heap",
	} {
		a, err := parseAddress(raw)
		if err != nil {
			t.Errorf("%q: %v", raw, err)
		} else if got := a.url(a.folders()[0]+"/heap", nil).String(); got != want {
			t.Errorf("%q leads to %s, want %s", raw, got, want)
		}
	}
}

func TestABadURLIsRefusedWithoutQuotingIt(t *testing.T) {
	for _, raw := range []string{
		"", "6060", "unix:", "ftp://me:" + endpointtest.Secret + "@app", "http://me:" + endpointtest.Secret + "/x@app", "http://me:12/" + endpointtest.Secret + "@app",
		"http://me:12#" + endpointtest.Secret + "@app", "http://me:%zz" + endpointtest.Secret + "@app",
	} {
		if err := CheckURL(raw); err == nil || strings.Contains(err.Error(), endpointtest.Secret) {
			t.Errorf("%q gives %v", raw, err)
		}
	}
}

func TestProfilesAreFoundUnderACustomPrefix(t *testing.T) {
	for given, served := range map[string]string{"/shop": "/shop/debug/pprof", "/admin/prof": "/admin/prof", "/ops/": "/ops/pprof"} {
		fake := endpointtest.New()
		mux := http.NewServeMux()
		mux.HandleFunc(served+"/{name}", func(w http.ResponseWriter, r *http.Request) {
			r.URL.Path = pprofPrefix + "/" + r.PathValue("name")
			fake.ServeHTTP(w, r)
		})
		mux.Handle(endpointtest.MetricsRoute, endpointtest.Reply("ingress_queue 5\n"))
		s := mustTake(t, Options{URL: endpointtest.Serve(t, mux) + given}, 1)[0]
		if len(s.Goroutines) != 1 || s.Gauges != nil {
			t.Errorf("%s: goroutines %v, gauges %v; want one group, and nothing from the server's root", given, s.Goroutines, s.Gauges)
		}
	}
}
