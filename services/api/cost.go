package api

import (
	"hash/maphash"
	"reflect"
	"strings"
	"time"
)

// class is a kind of request. Each has places of its own, so that no kind can crowd out another.
type class string

const (
	validation class = "validation"
	ending     class = "ending"
	write      class = "write" // logins and patches, and whatever else costs about as little
	scan       class = "scan"  // reads whose cost grows with what is stored
	wait       class = "wait"  // pulls and streams
)

// classOf gives the class of each operation that is not a write.
var classOf = map[string]class{
	"validateSession": validation, "refreshSession": validation, "forwardAuth": validation, "readBrowsers": validation,
	"watchBrowsers": validation,
	"logout":        ending, "revokeSession": ending, "revokeUserSession": ending, "revokeUserSessions": ending, "lockUser": ending,
	"revokeUpstreamSessions": ending, "cancelImport": ending,
	"commitBrowsers": ending, // since it may hold a logout; each of its other items also takes the place of a write
	"listSessions":   scan, "listUserEvents": scan, "listSubscriptions": scan, "getSubscription": scan,
	"pullEvents": wait, "streamEvents": wait,
}

// hasSteps reports whether an operation may change Redis in several steps. To be safe, every
// change counts unless it is known to have one step.
func hasSteps(id, route string) bool {
	switch id {
	case "patchSession", "patchSessionById", "rotateSession":
		return false
	}
	return classOf[id] == "" && !strings.HasPrefix(route, "GET ")
}

// isOneStep reports whether a decoded body is that of a login that replaces nothing.
func isOneStep(body reflect.Value) bool {
	if !body.IsValid() {
		return false
	}
	login, ok := reflect.TypeAssert[*createRequest](body)
	return ok && login.Replaces == "" && login.Upstream.Issuer == ""
}

// The limits that docs/api.md states.
const (
	// smallBytes is the largest body or answer whose bytes are not counted. It is about what its
	// connection takes anyway.
	smallBytes = 8 << 10

	receivingBytes  = 16 << 20               // of large bodies that are still arriving
	receivingGrace  = 250 * time.Millisecond // before a body may be cut off to make room
	largeBodyBytes  = 512 << 10              // of large bodies at work
	queuedBodyBytes = 8 << 20                // of large bodies that wait for their turn
	sendingBytes    = 32 << 20               // of large answers that their clients have not yet taken

	scansAtOnce    = 4
	scansQueued    = 64 // for one path, such as one user's list
	scanPathQueues = 256
)

// capacity is what a replica has to give to requests.
type capacity struct {
	places             map[class]*limit
	receiving, sending transfers
	largeBodies        *queue
	// A scan first takes the one turn of its path, so that a flood of lists of one user holds only
	// one of the turns that all scans share. Paths share queues by their hash.
	scans     *queue
	scansPath [scanPathQueues]*queue
	seed      maphash.Seed
}

func newCapacity(maxInFlight, maxStreams int) *capacity {
	c := &capacity{
		places:      map[class]*limit{wait: {max: int64(maxStreams)}},
		receiving:   transfers{max: receivingBytes, grace: receivingGrace},
		sending:     transfers{max: sendingBytes},
		largeBodies: newQueue(largeBodyBytes, queuedBodyBytes),
		scans:       newQueue(scansAtOnce, scanPathQueues),
		seed:        maphash.MakeSeed(),
	}
	for _, kind := range []class{validation, ending, write, scan} {
		c.places[kind] = &limit{max: int64(maxInFlight)}
	}
	for i := range c.scansPath {
		c.scansPath[i] = newQueue(1, scansQueued)
	}
	return c
}

func (c *capacity) queueOfPath(path string) *queue {
	return c.scansPath[maphash.String(c.seed, path)%scanPathQueues]
}

// mustYield reports whether a request is refused to leave Redis to more urgent ones. Scans, pulls
// and streams are, while validations, endings or writes fill more than half of their places.
func (c *capacity) mustYield(kind class) bool {
	return (kind == scan || kind == wait) &&
		(c.places[validation].overHalf() || c.places[ending].overHalf() || c.places[write].overHalf())
}
