package upkeep

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

const (
	// ScanPage is how many keys a scan asks Redis for between two calls of its Progress.
	ScanPage    = 100
	repairBatch = 16 // an index can hold 1,000 entries
)

// The kinds of fault that a scan finds.
const (
	FaultExpired   = "expired"    // a session past its deadline that had not been reaped
	FaultUnindexed = "unindexed"  // a live session that its user's index lacks; it is revoked
	FaultUnarmed   = "unarmed"    // a live session that the schedule lacks
	FaultNoExpiry  = "no_expiry"  // a missing timer, or a key that would never expire
	FaultDeadEntry = "dead_entry" // an index entry whose record is gone
	FaultNoState   = "no_state"   // a log or a schedule whose partition has lost its state

	// unreadable is a record of an unknown format, or a damaged one. It is never mended.
	unreadable = "unreadable"
)

// Scan describes one pass over the store's keys.
type Scan struct {
	// Rate is how many keys a second to ask Redis for; zero is no limit.
	Rate int
	// Only, if set, selects the partitions to look at.
	Only func(partition int) bool
	// Progress, if set, hears how many more of the store's keys have been seen.
	Progress func(keys int)
	// Unreadable, if set, hears of each record that Repair left alone because it cannot read it.
	Unreadable func()
	// Marker, if set, hears of each marker and alias that Repair looked at, by its kind of key.
	Marker func(kind string)
}

// Repair looks for faults in every record, index, marker and partition's state, mends them if fix is set, and calls found
// for each. It goes on past a partition that cannot answer, and returns its error at the end.
func (u *Upkeep) Repair(ctx context.Context, scan Scan, fix bool, found func(kind string)) error {
	var mu sync.Mutex
	return u.scan(ctx, scan, func(partition int, names []string) error {
		names = slices.DeleteFunc(names, func(name string) bool {
			kind := name[:strings.Index(name, ":")+1]
			_, isMarker := format.MarkerLifetimes[kind]
			if isMarker && scan.Marker != nil {
				mu.Lock()
				defer mu.Unlock()
				scan.Marker(kind)
			}
			return !isMarker && kind != format.RecordKey && kind != format.IndexKey && name != format.LogKey && name != format.ScheduleKey
		})
		for batch := range slices.Chunk(names, repairBatch) {
			reply, err := u.Scripts.Repair(ctx, asJanitor(partition), script.RepairInputs{Fix: fix, Names: batch})
			if err != nil {
				return err
			}
			mu.Lock()
			for _, kind := range reply.Faults {
				if kind != unreadable {
					found(kind)
				} else if scan.Unreadable != nil {
					scan.Unreadable()
				}
			}
			mu.Unlock()
		}
		return nil
	})
}

// scan hands visit the keys of each page, by partition and without their base.
func (u *Upkeep) scan(ctx context.Context, scan Scan, visit func(partition int, names []string) error) error {
	nodes, err := u.Primaries(ctx)
	if err != nil {
		return err
	}
	limiter := rate.NewLimiter(rate.Inf, ScanPage)
	if scan.Rate > 0 {
		limiter.SetLimit(rate.Limit(scan.Rate))
	}
	var unreachable, skipped error
	for _, node := range nodes {
		for cursor, first := uint64(0), true; first || cursor != 0; first = false {
			if err := limiter.WaitN(ctx, ScanPage); err != nil {
				return err
			}
			var page []string
			if page, cursor, err = node.Client.Scan(ctx, cursor, u.Scripts.Pattern(), ScanPage).Result(); err != nil {
				unreachable = session.Unavailable(err)
				break
			}
			if err := u.visitPage(scan, page, visit); err != nil {
				skipped = err
			}
		}
	}
	return errors.Join(unreachable, skipped)
}

func (u *Upkeep) visitPage(scan Scan, page []string, visit func(partition int, names []string) error) error {
	names := map[int][]string{}
	var partitions []int
	for _, key := range page {
		if partition, name, ok := u.Scripts.Split(key); ok && (scan.Only == nil || scan.Only(partition)) {
			if names[partition] == nil {
				partitions = append(partitions, partition)
			}
			names[partition] = append(names[partition], name)
		}
	}
	if scan.Progress != nil {
		scan.Progress(len(page))
	}
	return script.Each(len(partitions), func(i int) error { return visit(partitions[i], names[partitions[i]]) })
}
