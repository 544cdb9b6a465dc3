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
