package proc

import (
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
)

func allIn(pid int, state string) bool {
	states := threadStates(pid)
	return states != "" && strings.Trim(states, state) == ""
}

func TestAPauseHoldsEveryThreadAndGivesItsRegisters(t *testing.T) {
	target, p := startTarget(t)
	pause := must(p.Freeze(forever))
	if states := threadStates(target.pid); !allIn(target.pid, "t") || len(states) != len(pause.Threads()) {
		t.Errorf("states %q for %d threads", states, len(pause.Threads()))
	}
	mappings := must(p.Mappings())
	for _, thread := range pause.Threads() {
		code := slices.ContainsFunc(mappings, func(m addrspace.Mapping) bool { return !m.Writable && m.Start <= thread.PC && thread.PC < m.End })
		stack := slices.ContainsFunc(mappings, func(m addrspace.Mapping) bool { return m.Writable && m.Start <= thread.SP && thread.SP <= m.End })
		if sp, known := map[string]int{"amd64": 7, "arm64": 31}[runtime.GOARCH]; known && (!code || !stack || thread.Registers[sp] != thread.SP) {
			t.Errorf("implausible registers: %x", thread)
		}
	}
	if stopped, whole := pause.Resume(); stopped <= 0 || !whole {
		t.Errorf("Resume() = %v, %v", stopped, whole)
	}
	if tracer := tracerOf(target.pid); tracer != 0 {
		t.Errorf("still traced by %d", tracer)
	}
	target.ask("ping")
}

func TestThreadsThatComeAndGoAreAllHeld(t *testing.T) {
	target, p := startTarget(t)
	target.ask("threads")
	for range 50 {
		pause := must(p.Freeze(forever))
		if states := threadStates(target.pid); !allIn(target.pid, "t") || len(states) != len(pause.Threads()) {
			t.Fatalf("states %q for %d threads", states, len(pause.Threads()))
		}
		pause.Resume()
		target.ask("ping")
	}
}

func TestTheTargetRunsAgainAtTheDeadline(t *testing.T) {
	target, p := startTarget(t)
	for _, budget := range []time.Duration{time.Nanosecond, 20 * time.Millisecond} {
		pause := must(p.Freeze(budget))
		target.ask("ping")
		if stopped, whole := pause.Resume(); whole || stopped < budget {
			t.Errorf("with %v, Resume() = %v, %v", budget, stopped, whole)
		}
	}
}

func TestNoBudgetMeansNoTracing(t *testing.T) {
	_, p := startTarget(t)
	if stopped, whole := must(p.Freeze(0)).Resume(); stopped != 0 || whole || p.tracer != nil {
		t.Errorf("Resume() = %v, %v with tracer %v", stopped, whole, p.tracer)
	}
}

// LEAKHUNT_MOMENTS=200 tries that many moments for each mishap.
func TestTheTargetRunsOnWhateverHappensToLeakhunt(t *testing.T) {
	moments, err := strconv.Atoi(os.Getenv("LEAKHUNT_MOMENTS"))
	if err != nil {
		moments = 4
	}
	for _, mishap := range []struct {
		name             string
		leakhunt, helper syscall.Signal
		// With a budget of forever, the deadline cannot be what saves the target.
		budget time.Duration
	}{
		{"SIGKILL", syscall.SIGKILL, 0, forever},
		{"Ctrl-C", syscall.SIGINT, 0, forever},
		{"Ctrl-Z", syscall.SIGTSTP, 0, forever},
		{"SIGSTOP", syscall.SIGSTOP, 0, forever},
		{"panic", syscall.SIGUSR2, 0, forever},
		{"both killed", syscall.SIGKILL, syscall.SIGKILL, forever},
		{"helper killed", 0, syscall.SIGKILL, forever},
		{"helper stopped", 0, syscall.SIGSTOP, forever},
		{"both stopped", syscall.SIGSTOP, syscall.SIGSTOP, 50 * time.Millisecond},
	} {
		t.Run(mishap.name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			target, _ := startTarget(t)
			for range moments {
				tool := play(t, command("pauser", strconv.Itoa(target.pid), mishap.budget.String()))
				helper := must(os.FindProcess(must(strconv.Atoi(tool.answer()))))
				time.Sleep(time.Duration(random.Int64N(int64(10 * time.Millisecond))))
				target.signal(syscall.SIGUSR1)
				_ = helper.Signal(mishap.helper)
				must(0, syscall.Kill(-tool.pid, mishap.leakhunt)) // The group, as a terminal does.
				if mishap.leakhunt != 0 {
					eventually(t, "leakhunt stops or dies", func() bool { return strings.Trim(threadStates(tool.pid), "T") == "" })
				}
				if answer := target.answer(); answer != "signal" {
					t.Fatalf("got %q, not the signal", answer)
				}
				target.ask("ping")
				tool.kill()
				_ = helper.Signal(syscall.SIGCONT)
				eventually(t, "the helper ends", func() bool { return threadStates(helper.Pid) == "" })
				must(0, helper.Release())
			}
		})
	}
}

func TestAStoppedHelperIsWokenAtTheDeadlineWithoutLeakhunt(t *testing.T) {
	target, p := startTarget(t)
	pause := must(p.Freeze(200 * time.Millisecond))
	must(0, p.tracer.cmd.Process.Signal(syscall.SIGSTOP))
	target.ask("ping")
	if _, whole := pause.Resume(); whole {
		t.Error("the pause is said to be whole")
	}
}

func TestAKilledHelperSpoilsItsPauseAndIsReplaced(t *testing.T) {
	target, p := startTarget(t)
	pause := must(p.Freeze(forever))
	must(0, p.tracer.cmd.Process.Kill())
	target.ask("ping")
	if _, whole := pause.Resume(); whole {
		t.Error("the spoilt pause is said to be whole")
	}
	if _, whole := must(p.Freeze(forever)).Resume(); !whole {
		t.Error("the next pause is not whole")
	}
}

func TestASignalSentDuringAPauseArrivesAfterIt(t *testing.T) {
	target, p := startTarget(t)
	pause := must(p.Freeze(forever))
	target.signal(syscall.SIGUSR1)
	pause.Resume()
	target.answer()

	pause = must(p.Freeze(forever))
	target.signal(syscall.SIGTERM)
	pause.Resume()
	if err := target.cmd.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("the target ended with %v", err)
	}
}

func TestNoSignalIsLostWhilePausesBeginAndEnd(t *testing.T) {
	target, _ := startTarget(t)
	play(t, command("pauser", strconv.Itoa(target.pid), "300us")).answer()
	for range 1000 {
		target.signal(syscall.SIGUSR1)
		target.answer()
	}
}

func TestAStoppedTargetStaysStopped(t *testing.T) {
	for _, when := range []string{"before", "during"} {
		target, p := startTarget(t)
		stopped := func() bool { return allIn(target.pid, "T") }
		if when == "before" {
			target.signal(syscall.SIGSTOP)
			eventually(t, "the target stops", stopped)
		}
		pause := must(p.Freeze(forever))
		if when == "during" {
			target.signal(syscall.SIGSTOP)
		}
		pause.Resume()
		eventually(t, "the target, stopped "+when+" the pause, is stopped after it", stopped)
		target.signal(syscall.SIGCONT)
		target.ask("ping")
	}
}

func TestATargetKilledDuringAPauseIsReportedAndItsParentHears(t *testing.T) {
	target, p := startTarget(t)
	pause := must(p.Freeze(forever))
	target.signal(syscall.SIGKILL)
	eventually(t, "a read fails", func() bool {
		_, err := p.Read([]addrspace.Chunk{{Addr: pageBytes, Data: make([]byte, 1)}})
		return errors.Is(err, ErrExited)
	})
	pause.Resume()
	if err := target.cmd.Wait(); err == nil || err.Error() != "signal: killed" {
		t.Errorf("the target ended with %v", err)
	}
	if _, err := p.Freeze(forever); !errors.Is(err, ErrExited) {
		t.Errorf("Freeze() = %v", err)
	}
}

func TestATargetSurvivesAnExecAmongPauses(t *testing.T) {
	target, _ := startTarget(t)
	for range 5 {
		tool := play(t, command("pauser", strconv.Itoa(target.pid), "50ms"))
		tool.answer()
		target.ask("exec")
		target.ask("ping")
		tool.kill()
		eventually(t, "the tracer goes", func() bool { return tracerOf(target.pid) == 0 })
	}
}

func TestATargetThatIsAlreadyTracedIsRefused(t *testing.T) {
	target, first := startTarget(t)
	pause := must(first.Freeze(forever))
	second := must(Open(target.pid))
	defer second.Close()
	_, err := second.Freeze(forever)
	var refusal *Refusal
	if !errors.As(err, &refusal) || !strings.Contains(refusal.Error(), "is already tracing it") {
		t.Errorf("Freeze() = %v", err)
	}
	if _, whole := pause.Resume(); !whole {
		t.Error("the first pause was disturbed")
	}
	must(second.Freeze(forever)).Resume()
}

func TestTheHelperLeavesAloneAProcessThatReusesThePID(t *testing.T) {
	target, p := startTarget(t)
	p.startTicks--
	if _, err := p.Freeze(forever); !errors.Is(err, ErrExited) || tracerOf(target.pid) != 0 {
		t.Errorf("Freeze() = %v, with tracer %d", err, tracerOf(target.pid))
	}
}

func TestLeakhuntDoesNotPauseItself(t *testing.T) {
	p := must(Open(os.Getpid()))
	defer p.Close()
	if _, err := p.Freeze(time.Second); err == nil {
		t.Error("no error")
	}
}
