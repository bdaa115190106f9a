package symbol

import (
	"strings"
	"testing"
)

func TestShortNamesKeepTheLastElementOfEveryPath(t *testing.T) {
	for name, want := range map[string]string{
		"main.cache":                                 "main.cache",
		"net/http.(*persistConn).readLoop":           "http.(*persistConn).readLoop",
		"gopkg.in/yaml%2ev3.parse":                   "yaml.parse",
		"a.io/b/nats%2ego.(*Conn).Fetch":             "nats.(*Conn).Fetch",
		"a.io/b/quic-go.(*Stream).Read":              "quic.(*Stream).Read",
		"a.io/b/paho%2emqtt%2egolang.keepalive":      "mqtt.keepalive",
		"</script></title>.x":                        "</script></title>.x",
		"example.com/lru/v2.New":                     "lru.New",
		"example.com/api/core/v1.Pod":                "v1.Pod",
		"lru.Cache[int,*example.com/a/b.T]":          "lru.Cache[int,*b.T]",
		"map[net/netip.Addr][]*a/b.T":                "map[netip.Addr][]*b.T",
		"func(...a/b.Option) chan<- c/d.Item":        "func(...b.Option) chan<- d.Item",
		"a/b.(*Q[go.shape.[]int,go.shape.int]).Push": "b.(*Q[...]).Push",
		"b.Cut[go.shape.":                            "b.Cut[...]",
	} {
		if got := Short(name); got != want {
			t.Errorf("Short(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestSplitIgnoresThePathsOfTypeArguments(t *testing.T) {
	if pkg, rest := Split("a.b/c%2ev3.(*Q[x/y.Z]).Push"); pkg != "a.b/c.v3" || rest != "(*Q[x/y.Z]).Push" {
		t.Errorf("got %q and %q", pkg, rest)
	}
}

func TestWordsEndAtPunctuationDigitsAndChangesOfCase(t *testing.T) {
	for name, want := range map[string]string{
		"ReadFrom":             "read from",
		"nativeHandle_":        "native handle",
		"MAX_WAL_BYTES":        "max wal bytes",
		"HTTPServer":           "http server",
		"utf8Size":             "utf size",
		"val$queue":            "val queue",
		"(*Ring[a.Batch]).Pop": "ring pop",
		"":                     "",
	} {
		if got := strings.Join(Words(name), " "); got != want {
			t.Errorf("Words(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestTheRuntimeIsItsOwnPackageAndItsInternalOnes(t *testing.T) {
	for name, want := range map[string]bool{
		"runtime.mallocgc":                   true,
		"internal/runtime/maps.(*Map).Clear": true,
		"runtime/internal/atomic.Load":       true,
		"runtime/pprof.Do":                   false,
		"example.com/runtime.Object":         false,
		"main.runtime":                       false,
	} {
		if got := InRuntime(name); got != want {
			t.Errorf("InRuntime(%q) = %v, want %v", name, got, want)
		}
	}
}
