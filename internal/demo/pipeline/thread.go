package pipeline

import (
	"context"
	"log/slog"
	"time"
)

const (
	// maxPollRecords bounds how far one iteration can overshoot the limit.
	maxPollRecords = 8
	commitInterval = time.Second
)

// A StreamThread polls for changes, feeds them to its task and commits.
type StreamThread struct {
	database            *database
	group               consumerGroup
	task                *task
	deadLetters         *deadLetterWorker
	logger              *slog.Logger
	maxUncommittedBytes int64
	ignoreLimit         bool

	paused    bool
	commitDue time.Time
}

func (t *StreamThread) run(ctx context.Context) error {
	if err := t.task.initialize(); err != nil {
		return err
	}
	if err := every(ctx, pollInterval, t.runOnce); err != nil {
		return err
	}
	return t.commit()
}

// runOnce is one iteration. A paused thread still polls, or the rebalance could
// not end, and still tries to commit.
func (t *StreamThread) runOnce() error {
	t.updatePaused()
	if revoked := t.group.poll(); revoked {
		// The partition's next owner needs these writes, rebalance or not.
		if err := t.commit(); err != nil {
			return err
		}
	}
	if !t.paused {
		if err := t.processRecords(); err != nil {
			return err
		}
		if err := t.task.maybePunctuate(); err != nil {
			return err
		}
	}
	return t.maybeCommit()
}

// updatePaused is the fix for uncommitted bytes. Asking for a commit is not
// enough, because commits are skipped for as long as a rebalance lasts.
func (t *StreamThread) updatePaused() {
	pause := t.overLimit() && !t.ignoreLimit
	switch {
	case pause && !t.paused:
		t.logger.Info("processing paused", "uncommitted_bytes", t.task.store.UncommittedBytes(), "limit_bytes", t.maxUncommittedBytes)
	case !pause && t.paused:
		t.logger.Info("processing resumed")
	}
	t.paused = pause
}

func (t *StreamThread) overLimit() bool {
	return t.task.store.UncommittedBytes() > t.maxUncommittedBytes
}

func (t *StreamThread) processRecords() error {
	end := min(t.database.logEnd(), t.task.position+maxPollRecords)
	for ; t.task.position < end; t.task.position++ {
		event := t.database.readChange(t.task.position)
		if event.Malformed {
			if !t.deadLetters.offer(event) {
				return nil // The next iteration offers it again.
			}
			continue
		}
		if err := t.task.process(event); err != nil {
			return err
		}
	}
	return nil
}

func (t *StreamThread) maybeCommit() error {
	due := t.overLimit() || !time.Now().Before(t.commitDue)
	if !due || !t.task.commitNeeded() || t.group.rebalancing() {
		return nil
	}
	return t.commit()
}

func (t *StreamThread) commit() error {
	t.commitDue = time.Now().Add(commitInterval)
	return t.task.store.Commit()
}
