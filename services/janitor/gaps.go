package janitor

import (
	"context"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
)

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
