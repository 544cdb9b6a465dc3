package janitor

import (
	"context"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
)

// scanPause is the pause between scans while they keep failing, or while Redis keeps evicting.
const scanPause = 5 * time.Second

// scanner walks the store's keys and repairs what has drifted: regularly, when keys may have been
// lost, and when events were dropped unread.
type scanner struct {
	upkeep    *upkeep.Upkeep
	members   *membership
	log       retryLog
	metrics   *metrics
	evictions <-chan struct{}
	interval  time.Duration // between two regular scans
	rate      int           // keys a second
	linger    time.Duration

	requested *inbox[struct{}] // partitions that may have lost keys
	gaps      *inbox[gap]
}

// requestScan asks for a scan of a partition that may have lost keys.
func (s *scanner) requestScan(partition int) { s.requested.add(partition, struct{}{}) }

// runRegularly scans every key if this replica is the oldest: when it becomes so, and after each interval.
func (s *scanner) runRegularly(ctx context.Context) {
	for wait := time.Duration(0); pause.For(ctx, wait); {
		switch {
		case !s.members.isOldest():
			wait = heartbeatInterval
		case s.scan(ctx, upkeep.Scan{Rate: s.rate}):
			wait = s.interval
		default:
			wait = min(s.interval, scanPause)
		}
	}
}

// followEvictions requests a scan of each of this replica's partitions when Redis has evicted keys.
func (s *scanner) followEvictions(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.evictions:
		}
		for _, partition := range s.members.owned() {
			s.requestScan(partition)
		}
	}
}

// runOnRequests scans the partitions that lost a key, or may have.
func (s *scanner) runOnRequests(ctx context.Context) {
	for requested := s.requested.take(ctx); requested != nil; requested = s.requested.take(ctx) {
		s.log.Warn("scanning, because keys were evicted or are missing", "partitions", len(requested))
		if !s.scan(ctx, upkeep.Scan{Rate: s.rate, Only: func(partition int) bool { return requested[partition] != nil }}) {
			for partition := range requested {
				s.requestScan(partition)
			}
		}
		pause.For(ctx, scanPause)
	}
}

// scan makes one pass, and reports whether every node and partition answered.
func (s *scanner) scan(ctx context.Context, scan upkeep.Scan) bool {
	repairs := map[string]int{}
	err := s.upkeep.Repair(ctx, scan, true, func(kind string) {
		if kind == upkeep.FaultExpired || kind == upkeep.FaultDeadEntry {
			s.metrics.reaped.WithLabelValues(byScan).Inc()
		}
		if kind != upkeep.FaultExpired { // an expired session is no drift: the sweep would have reaped it
			s.metrics.repairs.WithLabelValues(kind).Inc()
			repairs[kind]++
		}
	})
	if len(repairs) > 0 {
		s.log.Warn("a scan made repairs", "repairs", repairs)
	}
	s.log.failure(ctx, "cannot finish a scan", err)
	if err == nil {
		s.metrics.scans.Inc()
	}
	return err == nil
}

// A gap is a stretch of a partition's log that was dropped before the janitor read it. The
// sessions created there are in no schedule, and an anonymous one is in no index either. It gets
// its end event only if a scan finds its record before the linger time has removed that.
type gap struct {
	noticed time.Time
	// safeUntil is the earliest time at which such a record can go.
	safeUntil time.Time
}

// doublingsPerLinger is how often a gap's scan doubles its rate in one linger time. A store that
// is 1,000 times too large for --scan-rate is therefore scanned in a third of that time.
const doublingsPerLinger = 32

// noteGap asks for a scan of a partition. unreadFor is the age of the last event that was read before the gap.
func (s *scanner) noteGap(partition int, unreadFor time.Duration) {
	s.metrics.gaps.Inc()
	now := time.Now()
	s.gaps.add(partition, gap{noticed: now, safeUntil: now.Add(s.linger - unreadFor)})
}

// runOnGaps scans the partitions whose log had a gap.
func (s *scanner) runOnGaps(ctx context.Context) {
	for gaps := s.gaps.take(ctx); gaps != nil; gaps = s.gaps.take(ctx) {
		s.log.Warn("scanning, because events were dropped unread", "partitions", len(gaps))
		var waited time.Duration
		for _, hints := range gaps {
			waited = max(waited, time.Since(hints[0].noticed))
		}
		finished := s.scan(ctx, upkeep.Scan{
			Only:     func(partition int) bool { return gaps[partition] != nil },
			Progress: s.acceleratingPace(ctx, time.Now().Add(-waited)),
		})
		if ctx.Err() != nil {
			return
		}

		late := 0
		for partition, hints := range gaps {
			if time.Now().After(hints[0].safeUntil) {
				late++
			}
			// The retry counts as newly noticed, so it starts slowly. Otherwise one shard that is down
			// would have the others scanned at full speed again and again.
			if !finished {
				s.gaps.add(partition, gap{noticed: time.Now(), safeUntil: hints[0].safeUntil})
			}
		}
		if late > 0 {
			s.log.Warn("the scan after dropped events ended past the linger time, so anonymous sessions may have no end event", "partitions", late)
			s.metrics.lateScans.Inc()
		}
		pause.For(ctx, min(scanPause, s.linger/8))
	}
}

// acceleratingPace returns a function that waits between a scan's pages. The wait fits --scan-rate
// at the time began and then halves again and again, since the number of keys is not known.
func (s *scanner) acceleratingPace(ctx context.Context, began time.Time) func(keys int) {
	period := s.linger / doublingsPerLinger
	first := min(upkeep.ScanPage*time.Second/time.Duration(s.rate), period)
	return func(int) { pause.For(ctx, first>>(time.Since(began)/period)) }
}
