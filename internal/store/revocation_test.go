package store

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// manySessions is enough for a revocation to defer its events.
const manySessions = 3*format.EndingsPerScript + 1

var aliceAtProvider = session.Upstream{Issuer: "https://id.example.com", Subject: "alice"}

// crowdedUser is a store of one partition on its own Redis, in which alice has many sessions.
type crowdedUser struct {
	*Store
	server *redistest.Server
	tokens []session.Token
}

func newCrowdedUser(t testing.TB, sessions int, login Login) *crowdedUser {
	t.Helper()
	config := onePartition()
	config.LogBudget = 1 << 30
	u := &crowdedUser{server: redistest.Start(t, redistest.Options{})}
	u.Store = open(t, u.server, config)
	login.UserID, login.Origin.Upstream = "alice", aliceAtProvider
	for range sessions {
		created, err := u.Create(t.Context(), actor, login)
		require.NoError(t, err)
		u.tokens = append(u.tokens, created.Token)
	}
	return u
}

// revokeAndDie does what an API has done if it dies after the first script of a revoke-all.
func (u *crowdedUser) revokeAndDie(t testing.TB) {
	t.Helper()
	reply, err := u.scripts.RevokeUser(t.Context(), script.Call{Caller: actor}, script.RevokeUserInputs{User: "alice", Kept: time.Hour})
	require.NoError(t, err)
	require.Len(t, reply.Deferred, len(u.tokens))
}

// tend does the janitor's regular work, without its scan.
func (u *crowdedUser) tend(t testing.TB) {
	t.Helper()
	for {
		consume(t, u.Store)
		if _, due := u.Log.ReadStates(t.Context())[0].Overdue(); !due {
			return
		}
		_, err := u.Upkeep.Sweep(t.Context(), 0)
		require.NoError(t, err)
	}
}

func (u *crowdedUser) lowerLimit(t testing.TB) {
	t.Helper()
	policy := session.DefaultPolicy("default")
	policy.MaxSessionsPerUser = 1
	created, err := u.Create(t.Context(), actor, Login{UserID: "alice", Policy: policy})
	require.NoError(t, err)
	logout(t, u.Store, created.Token)
}

func (u *crowdedUser) requireNoneLive(t *testing.T) {
	t.Helper()
	for _, token := range u.tokens {
		require.False(t, isLive(t, u.Store, token))
		_, err := u.Refresh(t.Context(), actor, token)
		require.ErrorIs(t, err, session.ErrSessionNotFound)
	}
	listed, _, err := u.List(t.Context(), realm, "alice", "", 100, weightless)
	require.NoError(t, err)
	require.Empty(t, listed)
}

// requireEndedOnce checks each session's end event, and that no key of any session is left.
func (u *crowdedUser) requireEndedOnce(t *testing.T, reason, by string) {
	t.Helper()
	events, err := oldestEvents(t.Context(), u.Log, "alice", 1000)
	require.NoError(t, err)
	for _, token := range u.tokens {
		ends := slices.DeleteFunc(slices.Clone(events), func(e session.Event) bool { return e.SessionID != token.ID() || e.Type == session.Created })
		require.Len(t, ends, 1)
		assert.Equal(t, reason, ends[0].Reason)
		assert.Equal(t, by, ends[0].Actor)
		assert.Equal(t, sizedLogin(t, 10).Attributes, ends[0].Session.Attributes, "the final state")
	}
	for _, kind := range []string{format.RecordKey, format.TimerKey, format.IndexKey, format.DeferredKey, format.CauseKey, format.ScheduleKey} {
		assert.Empty(t, u.server.Keys(t, u.In(0, kind+"*")))
	}
}

func TestALargeRevocationHasWrittenItsEventsWhenItAnswers(t *testing.T) {
	t.Parallel()
	for reason, revoke := range map[string]func(*crowdedUser) (int, error){
		"admin":    func(u *crowdedUser) (int, error) { return u.RevokeUser(t.Context(), actor, "alice", "") },
		"locked":   func(u *crowdedUser) (int, error) { return u.Lock(t.Context(), actor, "alice", "", 0) },
		"upstream": func(u *crowdedUser) (int, error) { return u.RevokeUpstream(t.Context(), actor, aliceAtProvider, 0) },
	} {
		u := newCrowdedUser(t, manySessions, sizedLogin(t, 10))
		count, err := revoke(u)
		require.NoError(t, err)
		assert.Equal(t, manySessions, count)
		u.requireNoneLive(t)
		u.requireEndedOnce(t, reason, actor.Name)
		u.tend(t)
		u.requireEndedOnce(t, reason, actor.Name)
	}
}

func TestALargeRevocationHoldsIfItsAPIDiesAfterTheFirstScript(t *testing.T) {
	t.Parallel()
	for name, finish := range map[string]func(*testing.T, *crowdedUser){
		"the sweep": func(t *testing.T, u *crowdedUser) { u.tend(t) },
		"a scan": func(t *testing.T, u *crowdedUser) {
			assert.Equal(t, map[string]int{"expired": manySessions}, faults(t, u.Store, true), "none is drift")
		},
		"a repeat": func(t *testing.T, u *crowdedUser) {
			count, err := u.Lock(t.Context(), session.Caller{Name: "another", Realm: realm}, "alice", "", 0)
			require.NoError(t, err)
			assert.Zero(t, count)
		},
	} {
		for _, armed := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", armed ", armed), func(t *testing.T) {
				t.Parallel()
				u := newCrowdedUser(t, manySessions, sizedLogin(t, 10))
				if armed {
					consume(t, u.Store)
				}
				u.revokeAndDie(t)
				u.requireNoneLive(t)
				for _, key := range u.server.Keys(t, u.In(0, "[eq]:*")) {
					ttl := u.server.Client.PTTL(t.Context(), key).Val()
					require.True(t, 0 < ttl && ttl <= u.Config().Linger, "without a janitor, %s goes after %s", key, ttl)
				}

				finish(t, u)
				u.requireEndedOnce(t, "admin", actor.Name)
			})
		}
	}
}

func TestALargeRevocationSurvivesARestartFromOlderData(t *testing.T) {
	t.Parallel()
	u := newCrowdedUser(t, manySessions, sizedLogin(t, 10))
	node, bystander := u.server.Nodes()[0], login(t, u.Store, "bob").Token
	save(t, node)
	login(t, u.Store, "alice") // Redis loses this one
	_, err := u.RevokeUser(t.Context(), actor, "alice", "")
	require.NoError(t, err)

	node.Restart(t)
	reconnect(t, u.Store)

	u.requireNoneLive(t)
	logout(t, u.Store, bystander)
	u.tend(t)
	u.requireEndedOnce(t, "admin", session.RecoveryActor)
}

func TestALargeRevocationReapsTheExpiredAndLeavesTheKeptAndTheDamaged(t *testing.T) {
	t.Parallel()
	ctx, u := t.Context(), newCrowdedUser(t, manySessions, sizedLogin(t, 10))
	later := shiftedOn(t, u.server, u.Config(), 40*time.Minute)
	kept, damaged, live := login(t, u.Store, "alice").Token, u.Record(login(t, u.Store, "alice").Token.ID()), login(t, u.Store, "alice").Token
	for _, token := range []session.Token{kept, live} {
		_, err := shiftedOn(t, u.server, u.Config(), 20*time.Minute).Refresh(ctx, actor, token)
		require.NoError(t, err)
	}
	record := u.server.Client.Get(ctx, damaged).Val()
	require.NoError(t, u.server.Client.Set(ctx, damaged, record[:len(record)-1], 0).Err())

	count, err := later.RevokeUser(ctx, actor, "alice", kept.ID())

	require.ErrorIs(t, err, format.ErrUnreadable)
	assert.Equal(t, 1, count)
	assert.False(t, isLive(t, u.Store, live))
	require.NoError(t, u.server.Client.Set(ctx, damaged, record, 0).Err())
	logout(t, u.Store, kept)
	_, err = u.RevokeUser(ctx, actor, "alice", "")
	require.NoError(t, err)
	u.requireEndedOnce(t, "idle", "janitor")
}

func TestALowerLimitEvictsManySessionsAtOnce(t *testing.T) {
	t.Parallel()
	u := newCrowdedUser(t, manySessions, sizedLogin(t, 10))
	u.lowerLimit(t)
	u.requireNoneLive(t)
	u.tend(t)
	u.requireEndedOnce(t, "limit", actor.Name)
}

// heavyWork lists everything whose cost could grow with a user's sessions. Each starts with the most sessions there can be.
var heavyWork = map[string]func(testing.TB, *crowdedUser){
	"revoke-all": func(t testing.TB, u *crowdedUser) {
		_, err := u.RevokeUser(t.Context(), actor, "alice", "")
		require.NoError(t, err)
	},
	"lock": func(t testing.TB, u *crowdedUser) {
		_, err := u.Lock(t.Context(), actor, "alice", "", 0)
		require.NoError(t, err)
	},
	"upstream": func(t testing.TB, u *crowdedUser) {
		_, err := u.RevokeUpstream(t.Context(), actor, aliceAtProvider, 0)
		require.NoError(t, err)
	},
	"eviction and sweep": func(t testing.TB, u *crowdedUser) {
		u.lowerLimit(t)
		u.tend(t)
	},
	"scan": func(t testing.TB, u *crowdedUser) {
		u.revokeAndDie(t)
		faults(t, u.Store, true)
	},
	"list and reaping of the expired": func(t testing.TB, u *crowdedUser) {
		require.NoError(t, u.scripts.CutOff(t.Context(), script.Call{Caller: actor}, script.CutOffInputs{Scope: session.AllRealms}))
		listed, _, err := u.List(t.Context(), realm, "alice", "", 10, weightless)
		require.NoError(t, err)
		require.Empty(t, listed)
		var ids []session.ID
		for _, token := range u.tokens[:upkeep.ReapBatch] {
			ids = append(ids, token.ID())
		}
		_, err = u.Upkeep.Reap(t.Context(), 0, ids)
		require.NoError(t, err)
	},
	"recovery": func(t testing.TB, u *crowdedUser) {
		node := u.server.Nodes()[0]
		require.NoError(t, node.Client.Save(t.Context()).Err())
		for _, token := range u.tokens[:100] {
			logout(t, u.Store, token)
		}
		for range 20 {
			_, err := u.Lock(t.Context(), actor, "alice", "", 0)
			require.NoError(t, err)
		}
		node.Restart(t)
		if _, isTest := t.(*testing.T); isTest {
			logCommands(t, u.server) // the restart has reset that
		}
		require.Eventually(t, func() bool {
			_, err := u.GetLock(t.Context(), realm, "alice")
			return err == nil
		}, time.Minute, 10*time.Millisecond)
	},
}

// logCommands has Redis log every command from now on.
func logCommands(t testing.TB, server *redistest.Server) {
	t.Helper()
	client := server.Nodes()[0].Client
	require.NoError(t, client.Do(t.Context(), "config", "set", "slowlog-log-slower-than", 0, "slowlog-max-len", 1_000_000).Err())
	require.NoError(t, client.Do(t.Context(), "slowlog", "reset").Err())
}

func TestNoScriptsWorkGrowsWithTheSizeOfAUsersSessions(t *testing.T) {
	t.Parallel()
	recordKey := regexp.MustCompile("}:(?:" + format.RecordKey + "|" + format.DeferredKey + ")(.*)")
	for name, work := range heavyWork {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newCrowdedUser(t, session.MaxSessionsPerUser, sizedLogin(t, 10))
			consume(t, u.Store)
			logCommands(t, u.server)
			work(t, u)

			logged, err := u.server.Nodes()[0].Client.SlowLogGet(t.Context(), -1).Result()
			require.NoError(t, err)
			var events, commands, allEvents int
			read := map[string]bool{}
			for _, command := range slices.Backward(logged) { // Redis logs a script after its own commands
				switch strings.ToLower(command.Args[0]) {
				case "eval", "evalsha":
					require.LessOrEqual(t, len(read), 2*format.EndingsPerScript, "whole records read")
					require.LessOrEqual(t, events, 2*format.EndingsPerScript, "events written")
					require.LessOrEqual(t, commands, 12*session.MaxSessionsPerUser, "commands run")
					read, events, commands = map[string]bool{}, 0, 0
				case "xadd":
					events++
					allEvents++
				case "get":
					if match := recordKey.FindStringSubmatch(command.Args[1]); match != nil {
						read[match[1]] = true
					}
				}
				commands++
			}
			assert.Greater(t, allEvents, format.EndingsPerScript)
		})
	}
}

// cpuMeter is a go-redis hook that finds the most CPU time that Redis spends on one batch of commands.
// Unlike SLOWLOG, that does not count the time for which other processes keep Redis waiting.
type cpuMeter struct {
	shiftedClock // for the hooks that do nothing
	node         *redistest.Node

	mu      sync.Mutex
	longest float64 // seconds
}

func (m *cpuMeter) used(ctx context.Context) (seconds float64) {
	info := m.node.Client.InfoMap(ctx, "cpu")
	for _, field := range []string{"used_cpu_user_main_thread", "used_cpu_sys_main_thread"} {
		part, _ := strconv.ParseFloat(info.Item("CPU", field), 64)
		seconds += part
	}
	return seconds
}

func (m *cpuMeter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if !slices.ContainsFunc(cmds, func(cmd redis.Cmder) bool { return strings.HasPrefix(cmd.Name(), "eval") }) {
			return next(ctx, cmds)
		}
		before := m.used(ctx)
		err := next(ctx, cmds)
		spent := m.used(ctx) - before
		m.mu.Lock()
		defer m.mu.Unlock()
		if before > 0 { // otherwise Redis was down
			m.longest = max(m.longest, spent)
		}
		return err
	}
}

// BenchmarkLongestScript reports how long the largest sessions can block Redis. Run it with -benchtime 1x.
func BenchmarkLongestScript(b *testing.B) {
	var members []string
	for i := range session.MaxAttributeKeys {
		members = append(members, fmt.Sprintf(`"app:%03d":"%s"`, i, strings.Repeat("x", 240)))
	}
	login := Login{Policy: session.DefaultPolicy("default"), Attributes: attributes(b, "{"+strings.Join(members, ",")+"}")}
	for _, mode := range []string{"all", "final", "none"} {
		login.Privacy = session.NewPrivacy(mode, "app")
		for name, work := range heavyWork {
			b.Run(mode+"/"+name, func(b *testing.B) {
				meter := &cpuMeter{}
				for b.Loop() {
					u := newCrowdedUser(b, session.MaxSessionsPerUser, login)
					consume(b, u.Store)
					meter.node = u.server.Nodes()[0]
					u.Conn().Client().AddHook(meter)
					work(b, u)
				}
				b.ReportMetric(meter.longest*1000, "ms/script")
			})
		}
	}
}
