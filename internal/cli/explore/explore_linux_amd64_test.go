package explore

import (
	"context"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/graph/contents/contentstest"
	"github.com/leakhunt/leakhunt/internal/read/proc"
)

func TestMain(m *testing.M) {
	proc.Main()
	os.Exit(m.Run())
}

// A user presses keys, and checks every screen on the way.
type user struct {
	*testing.T
	model *Model
}

var style = regexp.MustCompile("\x1b\\[[0-9;]*m")

func (u user) press(keys ...string) (screen string) {
	u.Helper()
	for _, key := range keys {
		var unfinished bool
		for screen, unfinished = u.model.Press(key); unfinished; {
			screen, unfinished = u.model.Press("")
		}
		screen = style.ReplaceAllString(screen, "")
		lines := strings.Split(screen, "\n")
		for _, line := range lines {
			if len(lines) > u.model.height || ansi.StringWidth(line) > u.model.width || line != safe(line) {
				u.Fatalf("after %s the screen does not fit, or has a control character:\n%q", key, screen)
			}
		}
	}
	return screen
}

// sees takes keys with spaces between them, and a text to type as /text.
func (u user) sees(keys string, wanted ...string) {
	u.Helper()
	var screen string
	for key := range strings.FieldsSeq(keys) {
		if key[0] == '/' {
			screen = u.press(append(strings.Split(key, ""), "enter")...)
		} else {
			screen = u.press(key)
		}
	}
	for _, want := range wanted {
		if !regexp.MustCompile(want).MatchString(screen) {
			u.Errorf("after %s there is no %s in\n%s", keys, want, screen)
		}
	}
}

// wanders presses any keys, and returns all that it saw.
func (u user) wanders() string {
	var seen strings.Builder
	random := rand.New(rand.NewPCG(1, 1))
	keys := strings.Fields("enter enter enter enter down down pgdown end up esc tab p r d e f m o x a i t ? / backspace")
	u.press("1")
	for range 600 {
		seen.WriteString(u.press(keys[random.IntN(len(keys))]))
	}
	u.press("esc", "1")
	return seen.String()
}

func browse(t *testing.T, src Source, use func(user)) {
	t.Helper()
	src.Step, src.Warn, src.Live.MaxPause = func(string) {}, t.Errorf, time.Minute
	shown := false
	err := Open(t.Context(), src, func(_ context.Context, m *Model) error {
		shown = true
		use(user{t, m})
		return nil
	})
	if err != nil || !shown {
		t.Fatalf("shown: %t, error: %v", shown, err)
	}
}

func TestExploringAProcess(t *testing.T) {
	program := contentstest.Start(t, "")
	peer := program.Add("trial")
	live, dir := capture.Options{PID: program.Process.Pid}, filepath.Join(t.TempDir(), "saved")
	if _, err := capture.Run(t.Context(), capture.Options{PID: live.PID, Count: 1, MaxPause: time.Minute, Dir: dir}); err != nil {
		t.Fatal(err)
	}

	t.Run("a folder has the summary", func(t *testing.T) {
		browse(t, Source{Names: []string{dir}}, func(u user) {
			u.sees("1", `100 +main.shop.sessions`, "a summary", "q quit")
			u.sees("2 /theShop enter", "main.theShop holds", "main.shop.events")
			u.sees("3 /main.shop enter", "What main.shop alone keeps alive", `100 +main.link`)
			u.sees("4 /main.link enter", "Main paths to main.link", `100 +main.shop.chain`)
			u.wanders()
		})
		err := Open(t.Context(), Source{Names: []string{dir}, ShowValues: true, Step: func(string) {}}, nil)
		if err == nil || !strings.Contains(err.Error(), "holds no values") {
			t.Errorf("values of a folder: %v", err)
		}
	})

	t.Run("without the flag there are objects and no values", func(t *testing.T) {
		browse(t, Source{Live: live}, func(u user) {
			u.sees("4 /main.session enter", "Objects of main.session", "1 of 100 ")
			u.sees("enter", `user +string @0x`, `shop +main.shop @0x`, `hits +int16`, `\d+ B of its own, \d+ B retained`)
			u.sees("p", `<- sessions of main.theShop|<- sessions of main.shop`, `<- main.theShop`)
			u.sees("4 /main.shop enter r", "Who points at main.shop", "shop of main.session")
			u.sees("4 /main.link enter end p", `\(99 times\) next of main.link`)
			u.sees("4 /main.link enter d", "What main.link @0x.* alone keeps alive")
			u.sees("1 /clients x", "Finished members of main.shop.clients", `\[7\] `, "1 of 1 ")
			u.sees("1 /sessions enter /trial", "Nothing here has that text")
			if seen := u.wanders(); strings.Contains(seen, "trial-") || strings.Contains(seen, "shared by all") {
				t.Error("a value was shown")
			}
		})
	})

	t.Run("values are those of the snapshot", func(t *testing.T) {
		browse(t, Source{Names: []string{dir}, Live: live, ShowValues: true}, func(u user) {
			program.Add("later")
			program.Stop()
			u.sees("4 /main.link enter enter", `password +"\(hidden\)"`)
			u.sees("s", `password +"hunter2"`)
			u.sees("s", `password +"\(hidden\)"`)
			u.sees("1 /sessions enter end", "shows application data", `"trial-\d+" => {"user/trial-`, "100 of 100 --")
			u.sees("/trial-42 enter down enter", `user +"user/trial-42" +string`, `hits +-7 +int16`, `\\x1b\]0;title`)
			u.sees("esc esc esc", "Members of main.shop.sessions")
			u.sees("1 /clients a", "Oldest members of main.shop.clients", `19 h old +\[19\][^\n]*\n.*18 h old`)
			u.sees("1 /clients enter", regexp.QuoteMeta(peer))
			u.sees("1 /shop.counts enter /-42", `42 => -42`, "1 of 1 ")
			u.wanders()
			for _, size := range []tea.WindowSizeMsg{{Width: 20, Height: 5}, {Width: 200, Height: 60}} {
				u.model.Update(size)
				u.sees("1 enter enter p ?")
			}
			if err := u.model.Run(t.Context(), strings.NewReader("4\rq"), io.Discard); err != nil {
				t.Error(err)
			}
		})
	})
}
