package endpoint

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/endpoint/endpointtest"
)

const basicSecret = "bWU6aHVudGVyMg==" // me:hunter2

func guarded(allowed func(*http.Request) bool) http.Handler {
	fake := endpointtest.New()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if allowed(r) {
			fake.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
}

func hasHeader(name, value string) func(*http.Request) bool {
	return func(r *http.Request) bool { return r.Header.Get(name) == value }
}

func TestCredentialsReachTheServerAndNoFile(t *testing.T) {
	isBasic, isBearer := hasHeader("Authorization", "Basic "+basicSecret), hasHeader("Authorization", "Bearer "+endpointtest.Secret)
	for name, c := range map[string]struct {
		allowed         func(*http.Request) bool
		access          Access
		user, query     string
		variable, value string
	}{
		"--user":          {allowed: isBasic, access: Access{User: "me:" + endpointtest.Secret}},
		"--token":         {allowed: isBearer, access: Access{Token: endpointtest.Secret + "\n"}},
		"--header":        {allowed: hasHeader("X-Key", endpointtest.Secret), access: Access{Header: http.Header{"X-Key": {endpointtest.Secret}}}},
		"Host":            {allowed: func(r *http.Request) bool { return r.Host == "app" }, access: Access{Header: http.Header{"Host": {"app"}}}},
		"user in the URL": {allowed: isBasic, user: "me:" + endpointtest.Secret + "@", variable: TokenVariable, value: "stale"},
		"query":           {allowed: func(r *http.Request) bool { return r.FormValue("key") == endpointtest.Secret }, query: "?key=" + endpointtest.Secret},
		"user variable":   {allowed: isBasic, variable: UserVariable, value: "me:" + endpointtest.Secret},
		"token variable":  {allowed: isBearer, variable: TokenVariable, value: endpointtest.Secret},
	} {
		t.Run(name, func(t *testing.T) {
			url := endpointtest.Serve(t, guarded(c.allowed))
			mustFail(t, Options{URL: url}, "401")
			if c.variable != "" {
				t.Setenv(c.variable, c.value)
			}
			// The missing metrics make a note that names their URL.
			url = strings.Replace(url, "//", "//"+c.user, 1)
			o := Options{URL: url + c.query, MetricsURL: url + "/stats" + c.query, Access: c.access}
			snapshots := mustTake(t, o, 1)
			mustNote(t, snapshots, "endpoint-missing", "/stats: HTTP 404")
			if s := snapshots[0]; s.Memory.SysBytes == 0 || strings.Contains(s.Source, endpointtest.Secret) {
				t.Errorf("figures %+v from %s", s.Memory, s.Source)
			}
			endpointtest.MustNotBeSaved(t, save(t, snapshots[0]), endpointtest.Secret, basicSecret)
		})
	}
}

func TestARedirectIsFollowedOnlyWithinTheServer(t *testing.T) {
	other := endpointtest.Serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("another server was sent %v", r.Header) }))
	access := Access{Token: endpointtest.Secret, Header: http.Header{"X-Key": {endpointtest.Secret}}}
	mustFail(t, Options{URL: endpointtest.Serve(t, http.RedirectHandler(other+"/login?state="+endpointtest.Secret, http.StatusFound)), Access: access}, "redirects", other)

	mux := http.NewServeMux()
	mux.Handle("/", guarded(hasHeader("Authorization", "Bearer "+endpointtest.Secret)))
	mux.Handle("/old/heap", http.RedirectHandler(endpointtest.HeapRoute, http.StatusMovedPermanently))
	mustTake(t, Options{URL: endpointtest.Serve(t, mux) + "/old/heap", Access: access}, 1)
}

func TestMetricsOnAnotherServerGetOnlyTheirOwnCredentials(t *testing.T) {
	metrics := endpointtest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, _, _ := r.BasicAuth(); user != "scraper" || r.Header.Get("X-Key") != "" || r.URL.String() != endpointtest.MetricsRoute {
			t.Errorf("asked for %s with %v", r.URL, r.Header)
		}
		_, _ = io.WriteString(w, "queue_length 5\n")
	}))
	s := mustTake(t, Options{
		URL: endpointtest.Serve(t, endpointtest.New()) + "?key=" + endpointtest.Secret, MetricsURL: strings.Replace(metrics, "//", "//scraper:pw@", 1),
		Access: Access{Token: endpointtest.Secret, Header: http.Header{"X-Key": {endpointtest.Secret}}},
	}, 1)[0]
	if s.Gauges["queue_length"] != 5 {
		t.Errorf("gauges %v", s.Gauges)
	}
}

func TestTLSNeedsTheAuthorityAndAnyClientCertificate(t *testing.T) {
	start := func(auth tls.ClientAuthType) *httptest.Server {
		server := httptest.NewUnstartedServer(endpointtest.New())
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		// Under 1.2 a refusal is part of the handshake, and races with nothing.
		server.TLS = &tls.Config{ClientAuth: auth, MaxVersion: tls.VersionTLS12}
		server.StartTLS()
		t.Cleanup(server.Close)
		return server
	}
	open, mutual := start(tls.NoClientCert), start(tls.RequireAnyClientCert)
	key, err := x509.MarshalPKCS8PrivateKey(open.TLS.Certificates[0].PrivateKey)
	mustSucceed(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	mustSucceed(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: open.Certificate().Raw}), 0o600))
	mustSucceed(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))

	mustFail(t, Options{URL: open.URL}, "not trusted", "--cacert")
	mustFail(t, Options{URL: open.URL, Access: Access{CAFile: keyFile}}, keyFile, "no certificate")
	mustFail(t, Options{URL: strings.Replace(endpointtest.Serve(t, endpointtest.New()), "http", "https", 1)}, "http://")
	mustFail(t, Options{URL: mutual.URL, Access: Access{CAFile: certFile}}, "--cert and --key")
	mustFail(t, Options{URL: mutual.URL, Access: Access{CAFile: certFile, CertFile: certFile}}, certFile, "matching pair")
	mustTake(t, Options{URL: open.URL, Access: Access{CAFile: certFile}}, 1)
	mustTake(t, Options{URL: open.URL, Access: Access{Insecure: true}}, 1)
	mustTake(t, Options{URL: mutual.URL, Access: Access{CAFile: certFile, CertFile: certFile, KeyFile: keyFile}}, 1)
}

func TestAUnixSocketIsReachedByURLOrByFlag(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	mustFail(t, Options{URL: "unix:app.sock"}, "unix:app.sock", "is running")
	listener, err := net.Listen("unix", "app.sock")
	mustSucceed(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: endpointtest.New()}}
	server.Start()
	defer server.Close()
	mustTake(t, Options{URL: "unix:app.sock"}, 1)
	mustTake(t, Options{URL: "localhost" + endpointtest.HeapRoute, Access: Access{Socket: "app.sock"}}, 1)
}
