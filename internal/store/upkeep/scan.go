package upkeep

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// ScanPage is how many keys a scan asks Redis for between two calls of its Progress.
const ScanPage = 100

// The kinds of fault that a scan finds.
const (
	FaultExpired   = "expired"    // a session that has ended, and had not been reaped
	FaultUnindexed = "unindexed"  // a live session that its user's index lacks; it is revoked
	FaultUnarmed   = "unarmed"    // a live session that the schedule lacks
	FaultNoExpiry  = "no_expiry"  // a missing timer, or a key that would never expire
	FaultDeadEntry = "dead_entry" // an index entry whose record is gone
	FaultNoState   = "no_state"   // a log, a schedule or an erasure whose partition has lost its state

	// unreadable is a record of an unknown format, or a damaged one. It is never mended.
	unreadable = "unreadable"
)

// keysNotedInState are the keys that processes learn of through their partition's state.
var keysNotedInState = []string{
	format.LogKey, format.ScheduleKey, format.ErasuresKey, format.ScrubErasuresKey, format.ScrubLogKey, format.ScrubPendingKey,
}

// Scan describes one pass over the store's keys.
type Scan struct {
	// Rate is how many keys a second to ask Redis for; zero is no limit.
	Rate int
	// Kind, if set, selects one kind of key, such as format.LockKey.
	Kind string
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
	return u.scan(ctx, scan, func(partition int, name string) error {
		kind := name[:strings.Index(name, ":")+1]
		_, isMarker := format.MarkerLifetimes[kind]
		isChecked := isMarker || slices.Contains([]string{format.RecordKey, format.IndexKey, format.LockKey, format.LockListKey, format.LockEndsKey}, kind)
		if !isChecked && !slices.Contains(keysNotedInState, name) {
			return nil
		}
		faults, err := u.repairKey(ctx, partition, name, fix)
		mu.Lock()
		defer mu.Unlock()
		if isMarker && scan.Marker != nil {
			scan.Marker(kind)
		}
		for _, fault := range faults {
			if fault != unreadable {
				found(fault)
			} else if scan.Unreadable != nil {
				scan.Unreadable()
			}
		}
		return err
	})
}

func (u *Upkeep) repairKey(ctx context.Context, partition int, name string, fix bool) (faults []string, _ error) {
	for {
		reply, err := u.Scripts.Repair(ctx, asJanitor(partition), script.RepairInputs{Fix: fix, Name: name})
		faults = append(faults, reply.Faults...)
		if err != nil || !reply.More {
			return faults, err
		}
	}
}

// scan calls visit, from several goroutines, with each key's partition and its name there.
func (u *Upkeep) scan(ctx context.Context, scan Scan, visit func(partition int, name string) error) error {
	nodes, err := u.Primaries(ctx)
	if err != nil {
		return err
	}
	limiter := rate.NewLimiter(rate.Inf, ScanPage)
	if scan.Rate > 0 {
		limiter.SetLimit(rate.Limit(scan.Rate))
	}
	pageSize := int64(ScanPage)
	if scan.Kind != "" { // most keys are passed over, which costs little
		pageSize *= 10
	}
	var unreachable, skipped error
	for _, node := range nodes {
		for cursor, first := uint64(0), true; first || cursor != 0; first = false {
			if err := limiter.WaitN(ctx, ScanPage); err != nil {
				return err
			}
			var page []string
			if page, cursor, err = node.Client.Scan(ctx, cursor, u.Scripts.Pattern(scan.Kind), pageSize).Result(); err != nil {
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

func (u *Upkeep) visitPage(scan Scan, page []string, visit func(partition int, name string) error) error {
	if scan.Progress != nil {
		scan.Progress(len(page))
	}
	return script.Each(len(page), func(i int) error {
		partition, name, ours := u.Scripts.Split(page[i])
		if !ours || scan.Only != nil && !scan.Only(partition) {
			return nil
		}
		return visit(partition, name)
	})
}

// VisitRealms scans the store, and calls visit with the realm of each session and lock, from several goroutines.
func (u *Upkeep) VisitRealms(ctx context.Context, scan Scan, visit func(realm string)) error {
	return u.scan(ctx, scan, func(partition int, name string) error {
		if user, isLock := strings.CutPrefix(name, format.LockKey); isLock {
			realm, _ := format.SplitRealm(user)
			visit(realm)
		} else if id, isRecord := strings.CutPrefix(name, format.RecordKey); isRecord {
			key := u.Scripts.In(partition, name)
			get := redis.NewStringCmd(ctx, "get", key)
			if _, err := u.Scripts.Conn.Read(ctx, key, get); err != nil {
				return session.Unavailable(err)
			}
			if record, err := format.DecodeRecord(session.ID(id), get.Val()); err == nil { // it may have ended since the scan
				visit(record.Realm)
			}
		}
		return nil
	})
}
