package store

import (
	"slices"
	"strconv"
	"strings"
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

// erasureStore has one partition, and copies its log only when a test says so.
type erasureStore struct {
	*Store
	t      *testing.T
	server *redistest.Server
	config Config
}

func secretOf(user string) string { return "secret-of-" + user + "." }

func (s erasureStore) login(user string, count int) {
	s.t.Helper()
	for range count {
		_, err := s.Create(s.t.Context(), actor, Login{
			UserID: user, Policy: session.DefaultPolicy("default"), Client: session.Client{IP: secretOf(user)},
			Attributes: attributes(s.t, `{"a":"`+secretOf(user)+`"}`),
		})
		require.NoError(s.t, err)
	}
}

// holds looks at the bytes of every key, which include those of a stream's deleted entries.
func (s erasureStore) holds(user string) bool {
	return slices.ContainsFunc(s.server.Keys(s.t, s.config.KeyPrefix+"*"), func(key string) bool {
		return strings.Contains(s.server.Client.Dump(s.t.Context(), key).Val(), secretOf(user))
	})
}

func (s erasureStore) erase(user string) {
	s.t.Helper()
	_, err := s.Erase(s.t.Context(), actor, user)
	require.NoError(s.t, err)
}

// step copies a part of the log, and requires that more is left.
func (s erasureStore) step() {
	s.t.Helper()
	reply, err := s.scripts.Scrub(s.t.Context(), script.Call{}, script.ScrubInputs{})
	require.NoError(s.t, err)
	require.True(s.t, reply.Copying)
}

// finish has another process finish the erasures, and requires that readers see no change.
func (s erasureStore) finish(users ...string) {
	s.t.Helper()
	before := s.events()
	require.NoError(s.t, open(s.t, s.server, s.config).FinishErasures(s.t.Context()))
	assert.Equal(s.t, before, s.events())
	for _, user := range users {
		assert.False(s.t, s.holds(user), user)
	}
	assert.Empty(s.t, s.server.Keys(s.t, s.config.KeyPrefix+":*:scrub-*"))
	assert.Empty(s.t, s.server.Keys(s.t, s.config.KeyPrefix+":*:erasures"))
	assert.False(s.t, s.Log.ReadStates(s.t.Context())[0].IsErasing())
}

func (s erasureStore) events() (events []session.Event) {
	s.t.Helper()
	for chunk := (eventlog.Chunk{}); !chunk.AtEnd; {
		var err error
		chunk, err = s.Log.Read(s.t.Context(), 0, chunk.Reached, 1<<20)
		require.NoError(s.t, err)
		for _, entry := range chunk.Entries {
			events = append(events, entry.Event)
		}
	}
	return events
}

// trimTo drops the oldest events, as the budget does, until a percentage of the log's bytes is left.
func (s erasureStore) trimTo(percent int64) {
	s.t.Helper()
	size := s.Log.ReadStates(s.t.Context())[0].Bytes() * percent / 100
	for reply := (script.TrimReply{}); !reply.Finished; {
		var err error
		reply, err = s.scripts.Trim(s.t.Context(), script.Call{}, script.TrimInputs{Size: int(size)})
		require.NoError(s.t, err)
	}
}

var erasureCases = map[string]func(t *testing.T, s erasureStore){
	"entries that were trimmed": func(t *testing.T, s erasureStore) {
		s.login("alice", 1)
		_, err := s.RevokeUser(t.Context(), actor, "alice", "")
		require.NoError(t, err)
		s.login("bob", 4)
		s.trimTo(40)
		require.NotContains(t, story(s.events()), "session.revoked admin")
		require.True(t, s.holds("alice"), "a deleted entry keeps its bytes")
		s.erase("alice")
		s.finish("alice")
	},
	"few endings that a dead process deferred":  deferredEndings(format.EndingsPerScript),
	"many endings that a dead process deferred": deferredEndings(0),
	"writes, trims and erasures during the copy": func(t *testing.T, s erasureStore) {
		for range 300 {
			s.login("alice", 1)
			s.login("bob", 1)
			s.login("carol", 1)
		}
		s.erase("alice")
		s.step()
		s.trimTo(90)
		s.erase("bob") // whose data the copy holds already
		s.login("dave", 3)
		s.step()
		s.erase("alice")
		s.trimTo(98)
		s.step()
		s.finish("alice", "bob")
		assert.True(t, s.holds("carol"))
	},
	"a trim that overtakes the copy": func(_ *testing.T, s erasureStore) {
		s.login("alice", 400)
		s.erase("alice")
		s.step()
		s.trimTo(20)
		s.finish("alice")
	},
	"a trim that empties the log during the copy": func(t *testing.T, s erasureStore) {
		s.login("alice", 200)
		s.erase("alice")
		s.step()
		s.trimTo(0)
		s.finish("alice")
		s.login("bob", 1)
		assert.Equal(t, []string{session.Created}, story(s.events()))
	},
	"a process that dies before it unlinks": func(t *testing.T, s erasureStore) {
		for i := range 200 {
			upstream := session.Upstream{Issuer: "https://id.example.com", Subject: secretOf("alice"), SID: strconv.Itoa(i)}
			_, err := s.Create(t.Context(), actor, Login{
				UserID: "alice", Policy: session.DefaultPolicy("default"), Origin: session.Origin{Authentication: session.Authentication{Upstream: upstream}},
			})
			require.NoError(t, err)
		}
		s.erase("alice")
		s.step()
		s.finish("alice")
		assert.Empty(t, s.server.Keys(t, s.Pattern(format.UpstreamKey)))
	},
	"a copy that Redis has evicted": func(t *testing.T, s erasureStore) {
		s.login("alice", 200)
		s.erase("alice")
		s.step()
		require.EqualValues(t, 1, s.server.Client.Del(t.Context(), s.In(0, format.ScrubLogKey)).Val())
		s.finish("alice")
	},
}

// deferredEndings leaves a revocation's events unwritten, but for some.
func deferredEndings(written int) func(*testing.T, erasureStore) {
	return func(t *testing.T, s erasureStore) {
		const sessions = 20
		s.login("alice", sessions)
		support := actor
		support.Remark = session.Remark{Operator: "ann", Note: secretOf("alice")}
		reply, err := s.scripts.RevokeUser(t.Context(), script.Call{Caller: support}, script.RevokeUserInputs{User: "alice", Kept: time.Hour})
		require.NoError(t, err)
		require.NoError(t, s.scripts.FinishRevocation(t.Context(), script.Call{}, script.FinishRevocationInputs{User: "alice", IDs: reply.Deferred[:written]}))

		s.erase("alice")
		s.finish("alice")

		events := s.events()
		assert.Equal(t, append(slices.Repeat([]string{"session.revoked admin"}, sessions), session.Erased), story(events[sessions:]))
		assert.Equal(t, session.Remark{Operator: "ann"}, events[2*sessions-1].Remark)
	}
}

func TestAnErasureReachesWhatNoRequestCanArrange(t *testing.T) {
	t.Parallel()
	redistest.EachTopology(t, func(t *testing.T, topology redistest.Topology) {
		server := redistest.Start(t, redistest.Options{Topology: topology, Config: []string{"rdbcompression no"}})
		for name, test := range erasureCases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				config := testConfig()
				config.Partitions, config.LogBudget = 1, 1<<30
				test(t, erasureStore{open(t, server, config), t, server, config})
			})
		}
	})
}

// The budget spares events for a minute, so this trims as it then would.
func TestAHistoryIsCompleteSinceWhatTheBudgetDropped(t *testing.T) {
	t.Parallel()
	config, server := testConfig(), redistest.Shared(t, redistest.Standalone)
	config.Partitions = 1
	s := erasureStore{open(t, server, config), t, server, config}
	s.login("alice", 40)
	all := s.events()
	for _, percent := range []int64{100, 50, 100, 50, 0} {
		s.trimTo(percent)
		history, err := s.Log.History(t.Context(), eventlog.HistoryQuery{Realm: realm, UserID: "alice", Limit: 100})
		require.NoError(t, err)
		if dropped := len(all) - len(history.Events); dropped > 0 {
			assert.Equal(t, all[dropped-1].Time+1, history.CompleteSince, "%d dropped", dropped)
		} else {
			assert.LessOrEqual(t, history.CompleteSince, all[0].Time)
		}
	}
}

func TestAnErasureThatOvertakesALoginStillReachesItsVisitor(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), redistest.Start(t, redistest.Options{})
	server.Client.ConfigSet(ctx, "rdbcompression", "no")
	config := Config{KeyPrefix: "overtaken", Partitions: 1, Linger: time.Hour, Recovers: true}
	s, policy := erasureStore{open(t, server, config), t, server, config}, session.DefaultPolicy("default")
	visitor, err := s.Create(ctx, actor, Login{Policy: policy, Attributes: attributes(t, `{"a":"`+secretOf("alice")+`"}`)})
	require.NoError(t, err)

	// These are the steps of a login whose visitor is in another partition.
	token := session.NewToken(session.NewID(0, 1))
	inputs := (&Login{UserID: "alice", Policy: policy}).inputs(realm, token)
	inputs.Visitor = visitor.Token.ID()
	_, err = s.runCreate(ctx, actor, inputs)
	require.NoError(t, err)
	s.erase("alice")
	require.NoError(t, s.FinishErasures(ctx))
	require.True(t, s.holds("alice"), "the visitor's session is still live")
	_, err = s.scripts.Replace(ctx, script.Call{Caller: actor},
		script.ReplaceInputs{ID: inputs.Visitor, Hash: format.HashOf(visitor.Token), Successor: token.ID(), Repeatable: true, Browser: true})
	require.NoError(t, err)

	s.finish("alice")
}
