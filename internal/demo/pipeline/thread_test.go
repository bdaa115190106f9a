package pipeline

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A manualGroup rebalances and revokes when a test says so.
type manualGroup struct {
	inRebalance, revokeNext bool
	polls                   int
}

func (g *manualGroup) poll() (revoked bool) {
	g.polls++
	revoked, g.revokeNext = g.revokeNext, false
	return revoked
}

func (g *manualGroup) rebalancing() bool { return g.inRebalance }

// A steppedThread is an initialised thread with an hour of changes to read.
type steppedThread struct {
	*StreamThread
	t      *testing.T
	manual *manualGroup
	log    logLines
}

func withThread(t *testing.T, maxUncommittedBytes int64, test func(*testing.T, steppedThread)) {
	synctest.Test(t, func(t *testing.T) {
		log, logger := newLog(slog.LevelInfo)
		group := &manualGroup{}
		thread := &StreamThread{
			database:            &database{started: time.Now().Add(-time.Hour), changesPerSecond: changesPerSecond},
			group:               group,
			task:                &task{store: newStore(t, 128<<20)},
			deadLetters:         newDeadLetterWorker(),
			logger:              logger,
			maxUncommittedBytes: maxUncommittedBytes,
		}
		must(t, thread.task.initialize())
		test(t, steppedThread{thread, t, group, log})
	})
}

// step runs iterations, and returns how many changes they consumed.
func (s steppedThread) step(iterations int) int64 {
	before := s.task.position
	for range iterations {
		must(s.t, s.runOnce())
	}
	return s.task.position - before
}

func (s steppedThread) uncommitted() int64 { return s.task.store.UncommittedBytes() }

const testLimitBytes = 2 << 20

func TestPassingTheLimitCommitsAtOnceOutsideARebalance(t *testing.T) {
	withThread(t, testLimitBytes, func(t *testing.T, s steppedThread) {
		for range 20 {
			if consumed := s.step(1); consumed != maxPollRecords || s.uncommitted() > testLimitBytes {
				t.Fatalf("consumed %d changes and left %d bytes", consumed, s.uncommitted())
			}
		}
	})
}

func TestWithoutTheFixARebalanceLetsTheBatchPassItsLimit(t *testing.T) {
	withThread(t, testLimitBytes, func(t *testing.T, s steppedThread) {
		s.ignoreLimit, s.manual.inRebalance = true, true
		if consumed := s.step(50); consumed != 50*maxPollRecords || s.uncommitted() < 10*testLimitBytes {
			t.Errorf("consumed %d changes and left only %d bytes", consumed, s.uncommitted())
		}
	})
}

func TestOverTheLimitTheThreadPollsButNeitherProcessesNorPunctuates(t *testing.T) {
	withThread(t, testLimitBytes, func(t *testing.T, s steppedThread) {
		s.manual.inRebalance = true
		s.step(20)
		held := s.uncommitted()
		if overshoot := held - testLimitBytes; overshoot <= 0 || overshoot > (maxPollRecords+1)*windowBytes {
			t.Fatalf("the batch is %d bytes over its limit, want up to one poll's worth", overshoot)
		}
		advance(10 * punctuateInterval)
		if consumed := s.step(20); consumed != 0 || s.uncommitted() != held || s.manual.polls != 40 {
			t.Errorf("consumed %d changes, wrote %d bytes and polled %d times in 40", consumed, s.uncommitted()-held, s.manual.polls)
		}
	})
}

func TestAPunctuatorWritesWhenNoRecordComes(t *testing.T) {
	withThread(t, testLimitBytes, func(t *testing.T, s steppedThread) {
		s.manual.inRebalance, s.database.changesPerSecond = true, 0
		s.step(1)
		held := s.uncommitted()
		advance(punctuateInterval)
		if s.step(1); s.uncommitted() <= held {
			t.Error("the punctuator wrote nothing")
		}
	})
}

func TestTheThreadResumesInTheIterationAfterTheBatchEmptiesAndLogsIt(t *testing.T) {
	tests := map[string]func(*manualGroup){
		"commit":     func(g *manualGroup) { g.inRebalance = false },
		"revocation": func(g *manualGroup) { g.revokeNext = true },
	}
	for name, relieve := range tests {
		t.Run(name, func(t *testing.T) {
			withThread(t, testLimitBytes, func(t *testing.T, s steppedThread) {
				s.manual.inRebalance = true
				s.step(20)
				relieve(s.manual)
				if consumed := s.step(1); consumed != 0 || s.uncommitted() != 0 {
					t.Errorf("the emptying iteration consumed %d changes and left %d bytes", consumed, s.uncommitted())
				}
				if consumed := s.step(1); consumed != maxPollRecords {
					t.Errorf("the next iteration consumed %d changes", consumed)
				}
				lines := s.log.after("level=INFO msg=")
				if len(lines) != 2 || !strings.Contains(lines[0], "paused") || !strings.Contains(lines[1], "resumed") {
					t.Errorf("logged %q, want one pause and one resume", lines)
				}
			})
		})
	}
}

func TestWritesMadeDuringInitialisationDoNotStallTheThread(t *testing.T) {
	withThread(t, hotKeys*windowBytes/2, func(t *testing.T, s steppedThread) {
		if first, second := s.step(1), s.step(1); first != 0 || second != maxPollRecords {
			t.Errorf("consumed %d and then %d changes, want a pause to commit and then a full poll", first, second)
		}
	})
}

func TestAOneByteLimitClearsAfterEveryCommit(t *testing.T) {
	withThread(t, 1, func(t *testing.T, s steppedThread) {
		s.step(1)
		if consumed := s.step(5); consumed != 5*maxPollRecords {
			t.Errorf("consumed %d changes, want %d", consumed, 5*maxPollRecords)
		}
	})
}

func TestSlowDeadLettersAreFiledOneAtATimeOffTheThread(t *testing.T) {
	withThread(t, testLimitBytes, func(t *testing.T, s steppedThread) {
		start(t, s.deadLetters.run)
		if consumed := s.step(100); consumed != 100*maxPollRecords || s.deadLetters.filed.Load() != 0 {
			t.Fatalf("consumed %d changes while %d letters were filed, want no waiting", consumed, s.deadLetters.filed.Load())
		}
		advance(2 * deadLetterLatency)
		if filed, left := s.deadLetters.filed.Load(), len(s.deadLetters.pending); filed != 2 || left == 0 {
			t.Errorf("filed %d letters in the time for 2, with %d left", filed, left)
		}
	})
}

func TestAFullDeadLetterQueueDelaysAChangeAndDoesNotDropIt(t *testing.T) {
	withThread(t, testLimitBytes, func(t *testing.T, s steppedThread) {
		s.deadLetters.pending = make(chan Event, 1)
		s.step(100)
		waiting := s.task.position
		<-s.deadLetters.pending
		s.step(1)
		if len(s.deadLetters.pending) != 1 || (<-s.deadLetters.pending).Offset != waiting {
			t.Errorf("change %d was not offered again", waiting)
		}
	})
}

func TestARebalanceEndsOnlyInAPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group := joinGroup(time.Second)
		if group.poll() || !group.rebalancing() {
			t.Fatal("the rebalance ended early")
		}
		advance(time.Minute)
		if !group.rebalancing() || !group.poll() || group.rebalancing() {
			t.Error("want the rebalance to last until a poll, and to end with a revocation")
		}
	})
}
