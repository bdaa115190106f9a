package endpoint

import "testing"

func TestOnlyALoopbackURLHasAPortToForward(t *testing.T) {
	for url, want := range map[string]int{
		":6060": 6060, "localhost:1/admin": 1, "https://127.0.0.1": 443, "[::1]:2": 2,
		"shop.invalid:6060": 0, "192.0.2.1:6060": 0, "unix:/run/app.sock": 0, ":70000": 0, "": 0,
	} {
		if got := LoopbackPort(url); got != want {
			t.Errorf("%q: got %d, want %d", url, got, want)
		}
	}
}

func TestAForwardedURLKeepsAllButItsHost(t *testing.T) {
	if got, want := AtLocalPort("https://a:b@localhost:6060/admin?key=1", 7), "https://a:b@127.0.0.1:7/admin?key=1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
