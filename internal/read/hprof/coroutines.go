package hprof

import (
	"maps"
	"slices"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

const (
	bufferedChannel  = "kotlinx.coroutines.channels.BufferedChannel"
	channelCoroutine = "kotlinx.coroutines.channels.ChannelCoroutine"
	jobSupport       = "kotlinx.coroutines.JobSupport"
	sharedFlowSlot   = "kotlinx.coroutines.flow.SharedFlowSlot"
	continuation     = "kotlin.coroutines.jvm.internal.BaseContinuationImpl"
	// defaultBuffer is the capacity of Channel.BUFFERED. A channel with no more in it has no backlog.
	defaultBuffer = 64
)

// backlog counts the items that wait in a channel.
func (b *builder) backlog(channel objectID) int64 {
	const counterBits = 60 // the rest is the close status
	return b.numberNamed(channel, "sendersAndCloseStatus")&(1<<counterBits-1) - b.numberNamed(channel, "receivers")
}

// addCoroutineChannels makes a root of each channel with a backlog that only coroutines
// have, and names it by the application's coroutine. The way to such a channel otherwise
// leads through whatever its reader waits for at that instant: a worker, a timer, a lock.
func (b *builder) addCoroutineChannels() {
	users := map[objectID]snapshot.Step{}
	for o := range b.instances(extending(bufferedChannel)) {
		if b.backlog(o) > defaultBuffer && b.marks[o]&referenced == 0 { // else it is a static field's
			users[o] = snapshot.Step{}
		}
	}
	if len(users) == 0 {
		return
	}
	for o := range b.instances(extending(channelCoroutine)) {
		channel := b.refNamed(o, "_channel")
		if _, ok := users[channel]; ok {
			users[channel] = snapshot.Step{Kind: snapshot.StepLocal, Owner: b.coroutineAbove(o).short, Name: "channel"}
		}
	}
	for o := range b.instances(func(c *class) bool { return !c.library }) {
		c := b.class(o)
		for _, f := range c.refs {
			channel := b.ref(b.body(o), f)
			known, ok := users[channel]
			if !ok {
				continue
			}
			name, captured := captureName(f.name)
			switch {
			case !captured && !c.extends(continuation):
				delete(users, channel) // an ordinary field holds it
			case captured && (known.Owner == "" || c.short < known.Owner):
				users[channel] = snapshot.Step{Kind: snapshot.StepLocal, Owner: c.short, Name: name}
			}
		}
	}
	for _, channel := range slices.Sorted(maps.Keys(users)) {
		if variable := users[channel]; variable.Owner != "" {
			b.marks[channel] |= rooted
			b.addRoot(channel, b.labels.of(snapshot.Step{Kind: snapshot.StepRuntime, Name: "coroutines"}, variable), rankOwnStatic)
		}
	}
}

// coroutineAbove returns the application's nearest suspending function that waits for a
// job to end: for a flow's buffer, the one that collects it. Failing that, it is the job's class.
func (b *builder) coroutineAbove(job objectID) *class {
	for up, depth := job, 0; up != none && depth < maxFrames; depth++ {
		for caller := b.refNamed(up, "uCont"); caller != none && depth < maxFrames; depth++ {
			if c := b.class(caller); !c.library {
				return c
			}
			caller = b.refNamed(caller, "completion")
		}
		up = b.refNamed(b.refNamed(up, "_parentHandle"), "job")
	}
	return b.class(job)
}
