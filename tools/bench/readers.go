package main

import (
	"log"
	"time"
)

// Sojourn extends an active session's deadline once a minute, by a write during a read. A sample is shorter than
// a minute, so if it read the same sessions throughout, it would hold none of those writes. The benchmark therefore
// reads each session six times only, and begins when the session is due. One read in six then writes.
const (
	touchInterval   = time.Minute
	readsPerSession = 6
	// sessionsPerGroup are read in turn, so that two reads of one session are seldom in flight together.
	sessionsPerGroup = 128
	readsPerGroup    = readsPerSession * sessionsPerGroup
)

// unread holds the tokens or cookies of the sessions that no sample has read yet.
type unread []string

// reads is how many reads the sessions are enough for.
func (u unread) reads() int { return len(u) / sessionsPerGroup * readsPerGroup }

// forRead returns the session of a sample's read number i.
func (u unread) forRead(i int) string { return u[i/readsPerGroup*sessionsPerGroup+i%sessionsPerGroup] }

// after returns the sessions that are left after a number of reads.
func (u unread) after(reads int) unread { return u[sessionsFor(reads):] }

// sessionsFor is how many sessions a number of reads uses up.
func sessionsFor(reads int) int {
	return (reads + readsPerGroup - 1) / readsPerGroup * sessionsPerGroup
}

// awaitDue waits until the sessions that were created by a given time are due to be extended.
func (b *bench) awaitDue(createdBy time.Time) {
	if wait := time.Until(createdBy.Add(touchInterval)); wait > 0 && !b.quick {
		log.Printf("waiting %s until the sessions are due", wait.Round(time.Second))
		time.Sleep(wait)
	}
}
