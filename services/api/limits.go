package api

import (
	"hash/maphash"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// class is a kind of request. Each has its own concurrency limit, so that no kind can crowd out another.
type class string

const (
	validation class = "validation"
	ending     class = "ending"
	write      class = "write" // logins and patches, and whatever else costs about as little
	scan       class = "scan"  // reads whose cost grows with what is stored
	wait       class = "wait"  // pulls and streams
)

const (
	// maxScans is lower than the other classes' limit, because all but runningScans of them only wait.
	maxScans = 256
	// maxScansOfPath keeps a flood of lists of one user from taking the other users' slots.
	maxScansOfPath = 64

	// Redis and the processor take work in order of arrival, so costly work that has begun delays the next login.
	// Only this much of it runs at a time. The rest waits for at most maxWait.
	runningScans       = 8
	runningScansOfPath = 2
	runningBodyBytes   = 512 << 10 // of large bodies
	maxWait            = time.Second
)

// limit counts requests in flight. One that would exceed the maximum is refused, not queued.
type limit struct {
	max      int64
	inFlight atomic.Int64
}

func (l *limit) acquire() bool {
	if l.inFlight.Add(1) > l.max {
		l.release()
		return false
	}
	return true
}

func (l *limit) release() { l.inFlight.Add(-1) }

// pathLimit bounds the scans of one path, such as one user's list: those in flight, and those of them that run.
type pathLimit struct {
	limit
	running *semaphore.Weighted
}

// limits is what a replica has to give to requests.
type limits struct {
	ofClass map[class]*limit
	bytes   byteBudget

	runningScans, runningBodies *semaphore.Weighted
	scansByPath                 [256]pathLimit // paths share these by their hash
	seed                        maphash.Seed
}

func newLimits(maxInFlight, maxStreams int64) *limits {
	l := &limits{
		ofClass: map[class]*limit{
			validation: {max: maxInFlight}, ending: {max: maxInFlight}, write: {max: maxInFlight},
			scan: {max: min(maxInFlight, maxScans)}, wait: {max: maxStreams},
		},
		runningScans:  semaphore.NewWeighted(runningScans),
		runningBodies: semaphore.NewWeighted(runningBodyBytes),
		seed:          maphash.MakeSeed(),
	}
	for i := range l.scansByPath {
		l.scansByPath[i].max = maxScansOfPath
		l.scansByPath[i].running = semaphore.NewWeighted(runningScansOfPath)
	}
	return l
}

func (l *limits) scansOfPath(path string) *pathLimit {
	return &l.scansByPath[maphash.String(l.seed, path)%uint64(len(l.scansByPath))]
}
