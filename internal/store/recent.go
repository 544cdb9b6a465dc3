package store

import (
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const (
	recentSlots    = 1024
	maxRecentBytes = 8 << 10
	maxRecentAge   = time.Second
)

// recentReads caches the records that validations have just read, because a page's save follows its read at once.
// An entry may be out of date, so it never gives a verdict. It serves only as the record that
// lua/swap_record.lua compares with the stored one.
type recentReads [recentSlots]atomic.Pointer[recentRead]

type recentRead struct {
	id        session.ID
	hash, raw string
	redisTime session.Time
	localTime time.Time // just after redisTime
}

var recentSeed = maphash.MakeSeed()

func (c *recentReads) slot(id session.ID) *atomic.Pointer[recentRead] {
	return &c[maphash.String(recentSeed, string(id))%recentSlots]
}

func (c *recentReads) add(r *reading) {
	if len(r.raw) <= maxRecentBytes {
		c.slot(r.ID).Store(&recentRead{r.ID, r.hash, r.raw, r.at, time.Now()})
	}
}

// takeRecent removes a token's session from the cache. It returns nil unless that record, if unchanged, is still valid.
func (s *Store) takeRecent(caller session.Caller, id session.ID, hash string) *reading {
	cached := s.recent.slot(id).Swap(nil)
	if cached == nil || cached.id != id || cached.hash != hash {
		return nil
	}
	age := time.Since(cached.localTime)
	record, err := format.DecodeRecord(id, cached.raw)
	if err != nil || age > maxRecentAge {
		return nil
	}
	r := &reading{Record: record, raw: cached.raw, hash: hash, at: cached.redisTime.Add(age)}
	cutoff, err := s.Recovery.Cutoff(s.SessionPartition(id), caller.Realm, true)
	if err != nil || r.CreatedAt <= cutoff.At || r.Realm != caller.Realm || r.Match(hash, r.at) != format.CurrentToken {
		return nil
	}
	return r
}
