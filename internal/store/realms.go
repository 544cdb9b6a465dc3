package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
)

// realmSearchBytes is how much of each partition's log FindRealm holds at a time.
const realmSearchBytes = 64 << 10

// FindRealm reports whether the store holds an event, a session or a lock of a realm. If not, it
// returns the realms of which it does. No list of realms is stored, so it searches until the first match.
func (s *Store) FindRealm(ctx context.Context, wanted string, scan upkeep.Scan) (found bool, others []string, _ error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var mu sync.Mutex
	seen := map[string]bool{}
	visit := func(realm string) {
		mu.Lock()
		defer mu.Unlock()
		seen[realm] = true
		if realm == wanted {
			stop()
		}
	}
	err := s.visitRealmsInLog(ctx, visit)
	if !seen[wanted] {
		err = errors.Join(err, s.Upkeep.VisitRealms(ctx, scan, visit))
	}
	if seen[wanted] {
		return true, nil, nil
	}
	return false, slices.Sorted(maps.Keys(seen)), err
}

func (s *Store) visitRealmsInLog(ctx context.Context, visit func(realm string)) error {
	return script.Each(s.scripts.Config.Partitions, func(partition int) error {
		for after := (format.Position{}); ; {
			chunk, err := s.Log.Read(ctx, partition, after, realmSearchBytes)
			for _, entry := range chunk.Entries {
				visit(entry.Event.Realm)
			}
			if err != nil || chunk.AtEnd {
				return err
			}
			after = chunk.Reached
		}
	})
}

// HasHadSession reports whether a user has a live session, or one in the log. Unlike KnowsUser,
// it stays false for a wrong id that someone has locked or erased. The index is optional.
func (s *Store) HasHadSession(ctx context.Context, realm, userID string, index *eventlog.Index) (bool, error) {
	if live, _, err := s.List(ctx, realm, userID, "", 1, func(*session.Session) int { return 0 }); len(live) > 0 || err != nil {
		return err == nil, err
	}
	for query := (eventlog.HistoryQuery{Realm: realm, UserID: userID, Limit: 20, NewestFirst: true, Index: index}); ; {
		history, err := s.Log.History(ctx, query)
		found := slices.ContainsFunc(history.Events, func(e session.Event) bool { return e.SessionID != "" })
		if query.Cursor = history.Next; found || history.Next == "" {
			return found, err
		}
	}
}

// KnowsUser reports whether a user has a live session, a lock, or an event in the log.
func (s *Store) KnowsUser(ctx context.Context, realm, userID string) (bool, error) {
	sessions, _, listErr := s.List(ctx, realm, userID, "", 1, func(*session.Session) int { return 0 })
	if lock, _ := s.GetLock(ctx, realm, userID); lock != nil || len(sessions) > 0 { // a failure repeats below
		return true, nil
	}
	history, err := s.Log.History(ctx, eventlog.HistoryQuery{Realm: realm, UserID: userID, Limit: 1})
	if len(history.Events) > 0 {
		return true, nil
	}
	return false, cmp.Or(listErr, err)
}
