package store

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestTheLimitIsExactWhateverHappensBetweenLogins(t *testing.T) {
	t.Parallel()
	ctx, s, users := t.Context(), openShared(t), 0
	rapid.Check(t, func(t *rapid.T) {
		users++
		user := strconv.Itoa(users)
		var live []Created // oldest first
		create := func(policy session.Policy, replaces int) {
			login, rest := Login{UserID: user, Policy: policy}, live
			if replaces >= 0 {
				login.Replaces, rest = &live[replaces].Token, slices.Delete(slices.Clone(live), replaces, replaces+1)
			}
			same := slices.DeleteFunc(slices.Clone(rest), func(c Created) bool { return c.Session.Policy != policy.Name })
			tooMany := same[:max(0, len(same)+1-policy.MaxSessionsPerUser)]
			created, err := s.Create(ctx, actor, login)
			if len(tooMany) > 0 && policy.OnLimit == session.Reject {
				require.ErrorIs(t, err, session.ErrSessionLimit)
				return
			}
			require.NoError(t, err)
			live = append(slices.DeleteFunc(rest, func(c Created) bool { return slices.Contains(tooMany, c) }), created)
		}
		usual := session.DefaultPolicy("usual")
		usual.MaxSessionsPerUser = format.TallyFrom + 2
		for range usual.MaxSessionsPerUser + 1 {
			create(usual, -1)
		}

		for range 12 {
			policy, some := usual, rapid.IntRange(0, len(live)-1).Draw(t, "session")
			switch rapid.IntRange(0, 7).Draw(t, "step") {
			case 0:
				logout(t, s, live[some].Token)
				live = slices.Delete(live, some, some+1)
			case 1:
				policy.Name, policy.MaxSessionsPerUser = "other", 2
				create(policy, -1)
			case 2:
				policy.OnLimit = session.Reject
				create(policy, -1)
			case 3:
				policy.MaxSessionsPerUser--
				create(policy, some)
			case 4:
				create(policy, some)
			default:
				create(policy, -1)
			}
		}

		listed, _, err := s.List(ctx, realm, user, "", 100, weightless)
		require.NoError(t, err)
		require.Len(t, listed, len(live))
		for i, kept := range live {
			assert.Equal(t, kept.Session.ID, listed[len(live)-1-i].ID)
		}
	})
}

func TestAnExpiredSessionMakesRoomAtTheLimit(t *testing.T) {
	t.Parallel()
	for _, shortened := range []bool{false, true} {
		ctx, s, policy := t.Context(), openShared(t), session.DefaultPolicy("default")
		policy.MaxSessionsPerUser = format.TallyFrom + 2
		var last Created
		for i := range policy.MaxSessionsPerUser + 2 {
			login := Login{UserID: "alice", Policy: policy}
			if i == policy.MaxSessionsPerUser && !shortened {
				login.Policy.IdleTimeoutSeconds = 10
			}
			created, err := s.Create(ctx, actor, login)
			require.NoError(t, err)
			if i == policy.MaxSessionsPerUser {
				last = created
			}
		}
		if shortened {
			_, err := s.Patch(ctx, actor, last.Token, Change{IdleTimeoutSeconds: 10})
			require.NoError(t, err)
		}

		policy.OnLimit = session.Reject
		_, err := shifted(t, s, 11*time.Second).Create(ctx, actor, Login{UserID: "alice", Policy: policy})
		assert.NoError(t, err, "the expired session has made room")
	}
}

// commands counts the commands, those of scripts too, that Redis runs during work.
func commands(t *testing.T, server *redistest.Server, work func()) (count map[string]int) {
	t.Helper()
	client := server.Nodes()[0].Client
	require.NoError(t, client.ConfigResetStat(t.Context()).Err())
	work()
	count = map[string]int{}
	for name, stats := range client.InfoMap(t.Context(), "commandstats").Val()["Commandstats"] {
		calls, _, _ := strings.Cut(strings.TrimPrefix(stats, "calls="), ",")
		count[strings.TrimPrefix(name, "cmdstat_")], _ = strconv.Atoi(calls)
	}
	return count
}

func TestAUserAtTheLimitCostsAboutWhatAnyUserDoes(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	s := open(t, server, testConfig())
	for range session.MaxSessionsPerUser + 1 {
		login(t, s, "alice")
	}

	ran := commands(t, server, func() {
		for range 10 {
			login(t, s, "alice")
		}
	})
	assert.Equal(t, 10, ran["getrange"], "each login reads the header of the newest session")

	rejecting := session.DefaultPolicy("default")
	rejecting.OnLimit = session.Reject
	ran = commands(t, server, func() {
		for range 10 {
			_, err := s.Create(t.Context(), actor, Login{UserID: "alice", Policy: rejecting})
			require.ErrorIs(t, err, session.ErrSessionLimit)
		}
	})
	assert.Equal(t, 1, ran["getrange"], "a refused login reads no header twice either")

	ran = commands(t, server, func() {
		_, _, err := s.List(t.Context(), realm, "alice", "", 10, weightless)
		require.NoError(t, err)
	})
	assert.Equal(t, 11, ran["get"])

	_, err := s.RevokeUser(t.Context(), actor, "alice", "")
	require.NoError(t, err)
	assert.Empty(t, server.Keys(t, "*:"+format.TallyKey+"*"))
}
