package httpconn

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// maxStarted is how many untrusted connections may hold the buffers of TLS and net/http at a time.
	maxStarted = 512

	// During a flood, Config.Grace is shortened to these, because a real caller waits behind all the connections that came before it.
	floodGrace    = 10 * time.Millisecond
	floodGraceTLS = 100 * time.Millisecond // a handshake takes round trips

	// floodSigns is how many signs of a flood make one. Health checks and slow callers give a few during a burst of real callers.
	floodSigns = 64

	// longestRequest is more than any request takes, but for a pull or a stream.
	longestRequest = 3 * time.Second
)

// grace returns short during a flood, and Config.Grace otherwise. A sign of a flood is a connection
// that took room which others were waiting for, and closed without having become trusted.
// The signs are forgotten after a second without one.
func (l *Listener) grace(short time.Duration) time.Duration {
	if l.signs.Load() >= floodSigns && since(l.lastSign.Load()) < time.Second {
		return short
	}
	return l.config.Grace
}

// startGrace is the grace of an untrusted connection during a flood.
func (l *Listener) startGrace() time.Duration {
	if l.config.TLS != nil {
		return floodGraceTLS
	}
	return floodGrace
}

// release frees all that a closed connection took.
func (l *Listener) release(c *conn) {
	isFull := l.open.isFull() || l.started.isFull() || l.largeHeads.isFull()
	if untrustedFor := l.untrusted.remove(c); isFull && untrustedFor > l.startGrace() {
		if since(l.lastSign.Swap(clock())) >= time.Second {
			l.signs.Store(0)
		}
		l.signs.Add(1)
	}
	l.largeHeads.remove(c)
	l.started.remove(c)
	l.open.remove(c)
	l.metrics.open.Dec()
}

// trustedMustYield reports whether trusted connections take more than seven eighths of the limit.
// The rest is for new connections, which all begin untrusted.
func (l *Listener) trustedMustYield() bool {
	return l.untrusted.size() < max(1, l.open.limit/8)
}

// evictForConnection makes room below MaxConnections.
func (l *Listener) evictForConnection() bool {
	var victim *conn
	if l.trustedMustYield() {
		victim = l.open.oldest(l.config.Grace, func(c *conn) bool { return c.idleFor(l.config.Grace) })
	}
	if victim == nil {
		victim = l.untrusted.oldest(l.grace(l.startGrace()), (*conn).isStalled)
	}
	return evict(victim, l.metrics.evictedForConnection)
}

// evictForStart makes room below maxStarted.
func (l *Listener) evictForStart() bool {
	return evict(l.started.oldest(l.grace(l.startGrace()), (*conn).isStalled), l.metrics.evictedForStart)
}

// evictForHead makes room within largeHeadBudget.
func (l *Listener) evictForHead() bool {
	victim := l.largeHeads.oldest(l.grace(floodGrace), func(c *conn) bool { return !c.trusted.Load() && c.isStalled() })
	if victim == nil {
		victim = l.largeHeads.oldest(l.config.Grace, (*conn).isStalled)
	}
	if victim == nil && !l.largeHeads.joinedWithin(longestRequest) { // pulls and streams hold the whole budget
		victim = l.largeHeads.oldest(longestRequest, func(*conn) bool { return true })
	}
	return evict(victim, l.metrics.evictedForHead)
}

func evict(victim *conn, count prometheus.Counter) bool {
	if victim != nil {
		count.Inc()
		victim.abort()
	}
	return victim != nil
}

var epoch = time.Now()

// clock is the monotonic time as a number that fits an atomic.
func clock() int64 { return int64(time.Since(epoch)) }

func since(then int64) time.Duration { return time.Duration(clock() - then) }
