package endpoint

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/wording"
)

// The environment variables that stand in for [Access.User] and [Access.Token],
// which other users can read on a command line.
const (
	UserVariable  = "LEAKHUNT_USER"
	TokenVariable = "LEAKHUNT_TOKEN"
)

// Defaults for [Access].
const (
	// DefaultTimeout leaves room for a forced collection of tens of gigabytes.
	DefaultTimeout = 30 * time.Second
	// DefaultMaxReplyBytes is 30 times a heap profile with 200,000 stacks.
	DefaultMaxReplyBytes = 256 << 20
)

// Access says how to reach an endpoint. The zero value suits an open one.
type Access struct {
	Header http.Header
	// User is "name:password", for basic authentication.
	User string
	// Token is a bearer token.
	Token string
	// CAFile replaces the system's certificate authorities.
	CAFile string
	// CertFile is a client certificate; it holds the key too if KeyFile is empty.
	CertFile, KeyFile string
	// Insecure accepts any server certificate.
	Insecure bool
	// Socket is a Unix socket to dial instead of the URL's host.
	Socket string
	// Timeout bounds one request, reply included.
	Timeout time.Duration
	// MaxReplyBytes bounds one reply.
	MaxReplyBytes int64
}

// Flags returns the words that ask for this access again on a command line, with a placeholder for each secret.
func (access Access) Flags() (words []string) {
	add := func(flag, value string, isSet bool) {
		if isSet {
			words = append(words, flag, wording.ShellWord(value))
		}
	}
	add("--unix-socket", access.Socket, access.Socket != "")
	for _, name := range slices.Sorted(maps.Keys(access.Header)) {
		add("-H", name+": VALUE", true)
	}
	add("--user", "NAME:PASSWORD", access.User != "")
	add("--token", "TOKEN", access.Token != "")
	add("--cacert", access.CAFile, access.CAFile != "")
	add("--cert", access.CertFile, access.CertFile != "")
	add("--key", access.KeyFile, access.KeyFile != "")
	if access.Insecure {
		words = append(words, "--insecure")
	}
	return words
}

// headerFor returns the headers of every request to a. What the user typed
// comes before the environment.
func (access Access) headerFor(a address) http.Header {
	header := access.Header.Clone()
	if header == nil {
		header = http.Header{}
	}
	authorization := cmp.Or(header.Get("Authorization"), bearer(access.Token), basic(access.User), a.authorization(),
		bearer(os.Getenv(TokenVariable)), basic(os.Getenv(UserVariable)))
	if authorization != "" {
		header.Set("Authorization", authorization)
	}
	return header
}

func (a address) authorization() string {
	if a.user == nil {
		return ""
	}
	password, _ := a.user.Password()
	return basic(a.user.Username() + ":" + password)
}

func bearer(token string) string {
	// A token read from a file ends in a newline.
	if token = strings.TrimSpace(token); token == "" {
		return ""
	}
	return "Bearer " + token
}

func basic(user string) string {
	if user == "" {
		return ""
	}
	if !strings.Contains(user, ":") {
		user += ":"
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user))
}

func (access Access) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: access.Insecure}
	if access.CAFile != "" {
		pem, err := os.ReadFile(access.CAFile)
		if err != nil {
			return nil, fmt.Errorf("%w; check --cacert", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: holds no certificate; --cacert takes a PEM file", access.CAFile)
		}
	}
	if access.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(access.CertFile, cmp.Or(access.KeyFile, access.CertFile))
		if err != nil {
			return nil, fmt.Errorf("%s: %w; --cert and --key take a matching pair of PEM files", access.CertFile, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
