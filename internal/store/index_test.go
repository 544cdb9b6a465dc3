package store

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// The index hashes ids without their case, so the first two always collide.
var (
	indexedUsers  = []string{"alice", "Alice", "bob"}
	indexedRealms = []string{realm, "other"}
)

// indexedStore has one partition on a Redis of its own, and an index that follows only when a test says so.
type indexedStore struct {
	*Store
	t      *testing.T
	node   *redistest.Node
	index  *eventlog.Index
	random *rand.Rand
}

func newIndexedStore(t *testing.T, seed uint64) indexedStore {
	t.Helper()
	server, config := redistest.Start(t, redistest.Options{}), testConfig()
	config.Partitions = 1
	s := open(t, server, config)
	return indexedStore{s, t, server.Nodes()[0], s.Log.NewIndex(), rand.New(rand.NewPCG(seed, 0))}
}

func (s indexedStore) write(logins int) {
	s.t.Helper()
	for range logins {
		caller := session.Caller{Name: "shop", Realm: indexedRealms[s.random.IntN(len(indexedRealms))]}
		user := indexedUsers[s.random.IntN(len(indexedUsers))]
		created, err := s.Create(s.t.Context(), caller, Login{UserID: user, Policy: session.DefaultPolicy("default")})
		require.NoError(s.t, err)
		if s.random.IntN(2) == 0 {
			require.NoError(s.t, s.Revoke(s.t.Context(), caller, created.Session.ID))
		}
	}
}

func (s indexedStore) state() *format.State {
	s.t.Helper()
	state := s.Log.ReadStates(s.t.Context())[0]
	require.NoError(s.t, state.Err)
	return &state
}

func (s indexedStore) followFrom(state *format.State) {
	s.t.Helper()
	for range 1000 {
		chunk, err := s.index.Follow(s.t.Context(), state)
		require.NoError(s.t, err)
		if chunk.AtEnd {
			return
		}
	}
	s.t.Fatal("the index never reaches the log's end")
}

func (s indexedStore) follow() {
	s.t.Helper()
	s.followFrom(s.state())
}

func (s indexedStore) awaitNextMillisecond() {
	for began := s.state().Now; s.state().Now == began; {
		time.Sleep(time.Millisecond)
	}
}

func (s indexedStore) trimTo(bytes int64) {
	s.t.Helper()
	s.awaitNextMillisecond()
	for finished := false; !finished; {
		reply, err := s.scripts.Trim(s.t.Context(), script.Call{}, script.TrimInputs{Size: int(bytes)})
		require.NoError(s.t, err)
		finished = reply.Finished
	}
}

func (s indexedStore) save() { require.NoError(s.t, s.node.Client.Save(s.t.Context()).Err()) }

func (s indexedStore) flush() {
	s.awaitNextMillisecond()
	require.NoError(s.t, s.node.Client.FlushAll(s.t.Context()).Err())
}

func (s indexedStore) restart() {
	s.t.Helper()
	s.node.Restart(s.t)
	require.Eventually(s.t, func() bool { return s.Log.ReadStates(s.t.Context())[0].Err == nil }, time.Minute, 10*time.Millisecond)
}

func (s indexedStore) history(query eventlog.HistoryQuery) (ids []string) {
	s.t.Helper()
	for {
		page, err := s.Log.History(s.t.Context(), query)
		require.NoError(s.t, err)
		for _, event := range page.Events {
			ids = append(ids, event.ID)
		}
		if query.Cursor = page.Next; page.Next == "" {
			return ids
		}
	}
}

// requireSame requires that the index changes no user's history, and that together they are the whole log.
func (s indexedStore) requireSame(when string) {
	s.t.Helper()
	var total int64
	for _, name := range indexedRealms {
		for _, user := range indexedUsers {
			query := eventlog.HistoryQuery{Realm: name, UserID: user, NewestFirst: true, Limit: 1000}
			plain := s.history(query)
			query.Index, query.Limit = s.index, 1+s.random.IntN(12)
			require.Equal(s.t, plain, s.history(query), "%s: %s in %s, in pages of %d", when, user, name, query.Limit)
			total += int64(len(plain))
		}
	}
	require.Equal(s.t, s.state().Events(), total, when)
}

func TestTheIndexFindsWhatThePlainSearchFinds(t *testing.T) {
	t.Parallel()
	s := newIndexedStore(t, 1)
	steps := []struct {
		name string
		take func()
	}{
		{"writes", func() { s.write(1 + s.random.IntN(20)) }},
		{"many writes", func() { s.write(80) }}, // more than one call of Follow reads
		{"a trim", func() { s.trimTo(s.state().Bytes() / 2) }},
		{"a trim of everything", func() { s.trimTo(0) }},
		{"FLUSHALL", s.flush},
		{"FLUSHALL and writes", func() { s.flush(); s.write(s.random.IntN(40)) }},
		{"an erasure", func() {
			_, err := s.Erase(t.Context(), actor, "alice")
			require.NoError(t, err)
			require.NoError(t, s.FinishErasures(t.Context()))
		}},
		{"one call of Follow", func() {
			_, err := s.index.Follow(t.Context(), s.state())
			require.NoError(t, err)
		}},
	}
	for range 80 {
		step := steps[max(0, s.random.IntN(len(steps)+3)-3)]
		step.take()
		s.requireSame("after " + step.name)
		if s.random.IntN(2) == 0 {
			s.follow()
			s.requireSame("having followed " + step.name)
		}
	}
}

func TestTheIndexFollowsARestartFromASnapshot(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lostLogins, newLogins int
		losesTrim             bool
	}{
		"a shorter log":                {lostLogins: 20},
		"a log that has grown again":   {lostLogins: 5, newLogins: 20},
		"trimmed events that are back": {losesTrim: true},
		"the same, with new ones":      {losesTrim: true, newLogins: 5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newIndexedStore(t, 2)
			s.write(30)
			s.save()
			s.write(c.lostLogins)
			if c.losesTrim {
				s.trimTo(s.state().Bytes() / 2)
			}
			s.follow()
			s.restart()
			s.write(c.newLogins)
			if !c.losesTrim {
				s.requireSame("before following")
			}
			s.follow()
			s.requireSame("having followed")
		})
	}
}

func TestAStateFromBeforeAWipeHidesNoEventFromTheIndex(t *testing.T) {
	t.Parallel()
	s := newIndexedStore(t, 3)
	s.write(30)
	s.follow()
	s.write(1)
	s.trimTo(s.state().Bytes() / 4)
	stale := s.state()
	s.flush()
	s.write(5)
	s.followFrom(stale)
	s.follow()
	s.requireSame("having followed")
}

func TestTheIndexFindsIDsThatDifferInCase(t *testing.T) {
	t.Parallel()
	s := newIndexedStore(t, 4)
	for _, user := range []string{"McCoy", "mccoy", "McCoy2"} {
		login(t, s.Store, user)
	}
	s.follow()
	similar, err := s.index.SimilarUsers(t.Context(), realm, "MCCOY")
	require.NoError(t, err)
	assert.Equal(t, []string{"McCoy", "mccoy"}, similar)
	similar, err = s.index.SimilarUsers(t.Context(), "other", "MCCOY")
	require.NoError(t, err)
	assert.Empty(t, similar)
}
