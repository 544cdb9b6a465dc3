package httpconn

import (
	"container/list"
	"time"
)

// maxUntrusted is the most untrusted connections of a listener. It bounds the memory that callers without a key can take.
func (l *Listener) maxUntrusted() int {
	if l.config.TLS != nil { // a connection then takes about four times as much
		return 256
	}
	return 1024
}

// floodGrace replaces Config.Grace during a flood, because a real caller waits behind all the connections that came before it.
const floodGrace = 50 * time.Millisecond

// floodDetector counts the connections that took room which others were waiting for, and closed without
// having become trusted. Health checks cause a few of those during a burst of real callers. A flood causes many.
type floodDetector struct {
	closed int
	last   time.Time
}

func (f *floodDetector) count() {
	if time.Since(f.last) >= time.Second {
		f.closed = 0
	}
	f.closed++
	f.last = time.Now()
}

func (f *floodDetector) isFlood() bool { return f.closed >= 64 && time.Since(f.last) < time.Second }

func (l *Listener) hasRoom() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.untrusted.Len() < l.maxUntrusted() && l.untrusted.Len()+l.trusted.Len() < l.config.MaxConnections
}

// tooManyTrusted reports whether trusted connections must make room. An eighth of the limit is kept for
// new connections, which all begin untrusted.
func (l *Listener) tooManyTrusted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	reserved := min(max(1, l.config.MaxConnections/8), l.maxUntrusted())
	return l.trusted.Len() > l.config.MaxConnections-reserved
}

// evictOne closes a connection to make room, and returns false if none may be closed yet.
func (l *Listener) evictOne() bool {
	var victim *conn
	if l.tooManyTrusted() {
		victim = l.oldest(&l.trusted, l.config.Grace, func(c *conn) bool { return c.idleFor(l.config.Grace) })
	}
	if victim == nil {
		victim = l.oldest(&l.untrusted, l.untrustedGrace(), (*conn).waitsForClient)
	}
	if victim == nil {
		return false
	}
	l.metrics.evictedForRoom.Inc()
	victim.abort()
	return true
}

func (l *Listener) untrustedGrace() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.flood.isFlood() {
		return floodGrace
	}
	return l.config.Grace
}

// oldest returns the first connection of a list that has been open for minAge and matches, or nil.
func (l *Listener) oldest(conns *list.List, minAge time.Duration, matches func(*conn) bool) *conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	latest := time.Now().Add(-minAge)
	for element := conns.Front(); element != nil; element = element.Next() {
		if c := element.Value.(*conn); c.opened.Before(latest) && matches(c) {
			return c
		}
	}
	return nil
}
