package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func onePartition() Config {
	config := testConfig()
	config.Partitions = 1
	return config
}

func sizedLogin(t testing.TB, bytes int) Login {
	return Login{Policy: session.DefaultPolicy("default"), Attributes: attributes(t, `{"a":"`+strings.Repeat("x", bytes)+`"}`)}
}

// fill logs n creations, whose attributes have the sizes by turns.
func fill(t *testing.T, s *Store, n int, sizes ...int) {
	t.Helper()
	for i := range n {
		_, err := s.Create(t.Context(), actor, sizedLogin(t, sizes[i%len(sizes)]))
		require.NoError(t, err)
	}
}

// xranges counts the XRANGE commands that run during work, and the entries that they ask for.
func xranges(t *testing.T, server *redistest.Server, work func()) (calls, entries int) {
	t.Helper()
	client := server.Nodes()[0].Client
	require.NoError(t, client.Do(t.Context(), "config", "set", "slowlog-log-slower-than", 0, "slowlog-max-len", 100_000).Err())
	require.NoError(t, client.Do(t.Context(), "slowlog", "reset").Err())
	work()
	commands, err := client.SlowLogGet(t.Context(), -1).Result()
	require.NoError(t, err)
	for _, command := range commands {
		if strings.EqualFold(command.Args[0], "XRANGE") {
			count, _ := strconv.Atoi(command.Args[5])
			calls, entries = calls+1, entries+count
		}
	}
	require.Positive(t, calls)
	return calls, entries
}

func TestReadersFetchAboutWhatTheyUse(t *testing.T) {
	t.Parallel()
	const n = 120
	for name, sizes := range map[string][]int{"large": {65_500}, "mixed": {10, 65_500}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, server := t.Context(), redistest.Start(t, redistest.Options{})
			s := open(t, server, onePartition())
			fill(t, s, n, sizes...)

			_, fetched := xranges(t, server, func() {
				var at format.Position
				for read := 0; read < n; {
					chunk, err := s.Log.Read(ctx, 0, at, 64<<10)
					require.NoError(t, err)
					require.NotEmpty(t, chunk.Entries)
					at, read = chunk.Reached, read+len(chunk.Entries)
				}
			})
			assert.Less(t, fetched, 2*n, "a stream")

			_, fetched = xranges(t, server, func() { consume(t, s) })
			assert.Less(t, fetched, 2*n, "the janitor")
		})
	}
}

func TestATrimFetchesAboutWhatItDrops(t *testing.T) {
	t.Parallel()
	server, config := redistest.Start(t, redistest.Options{}), onePartition()
	config.LogBudget = 4 << 20
	s := open(t, server, config)
	fill(t, s, 70, 65_500) // 50 are just within the budget
	later := shiftedOn(t, server, config, 2*time.Minute)

	_, fetched := xranges(t, server, func() { require.NoError(t, later.Log.Trim(t.Context())) })

	dropped := 70 - int(s.Log.ReadStates(t.Context())[0].Events())
	assert.InDelta(t, 23, dropped, 2, "a trim leaves a sixteenth free")
	assert.LessOrEqual(t, fetched, 3*dropped)
}

func TestConsumingSmallEventsTakesFewCommands(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	s := open(t, server, onePartition())
	fill(t, s, 64, 100)

	calls, _ := xranges(t, server, func() { consume(t, s) })

	assert.Equal(t, 1, calls)
}

func TestTheBudgetCountsRealMemory(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Config: []string{"lazyfree-lazy-user-del no"}}) // Valkey would free in the background
	node := server.Nodes()[0]
	// One transaction measures it all, so that no client's buffer can grow or shrink in between.
	freedBy := func(key string) float64 {
		pipe := node.Client.TxPipeline()
		pipe.Move(t.Context(), key, 1) // among other keys, deleting it could also finish a rehashing
		pipe.Select(t.Context(), 1)
		before, _, after := pipe.Info(t.Context(), "memory"), pipe.Del(t.Context(), key), pipe.Info(t.Context(), "memory")
		pipe.Select(t.Context(), 0)
		_, err := pipe.Exec(t.Context())
		require.NoError(t, err)
		var used [2]float64
		for i, info := range []string{before.Val(), after.Val()} {
			_, err := fmt.Sscanf(info, "# Memory\r\nused_memory:%f", &used[i])
			require.NoError(t, err)
		}
		return used[0] - used[1]
	}
	// Redis allocates for each command at its first use, so one log is measured and not compared.
	first := open(t, server, onePartition())
	fill(t, first, 1, 1)
	freedBy(first.In(0, format.LogKey))
	for _, sizes := range [][]int{{1}, {300}, {900}, {1300}, {1900}, {2100}, {3900}, {4100}, {17_000}, {65_500}, {1, 200, 700, 5000, 40_000}} {
		s := open(t, server, onePartition())
		login, n := make([]Login, len(sizes)), 2_000_000/(sizes[len(sizes)/2]+150)
		for i, size := range sizes {
			login[i] = sizedLogin(t, size)
		}
		require.NoError(t, script.Each(n, func(i int) error {
			_, err := s.Create(t.Context(), actor, login[i%len(login)])
			return err
		}))
		counted, log := s.Log.ReadStates(t.Context())[0].Bytes(), s.In(0, format.LogKey)
		// MEMORY USAGE would do on some servers, but Redis 8 leaves out what the allocator rounds up.
		usage, freed := node.Client.MemoryUsage(t.Context(), log, 0).Val(), freedBy(log)
		t.Log(sizes, "counted", counted, "MEMORY USAGE", usage, "freed", freed)

		// The logs are trimmed at a fifth of maxmemory, so an estimate that is a tenth too low keeps them below a quarter.
		assert.Greater(t, float64(counted), 0.9*freed, "attributes of %v bytes", sizes)
		assert.Less(t, float64(counted), 1.25*freed, "attributes of %v bytes", sizes)
	}
}

func TestOnlyAFloodOfRefreshesOrRotationsIsRefused(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	verbose := session.Caller{Name: strings.Repeat("x", 50_000), Realm: realm} // so that few events make a flood
	for name, step := range map[string]func(*Store, session.Token) (session.Token, error){
		"refreshes": func(s *Store, token session.Token) (session.Token, error) {
			_, err := s.Refresh(ctx, verbose, token)
			return token, err
		},
		"rotations": func(s *Store, token session.Token) (session.Token, error) {
			next, _, err := s.Rotate(ctx, verbose, token, 0)
			return next, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t, redistest.Shared(t, redistest.Standalone), onePartition())
			token := login(t, s, "alice").Token
			for taken := 0; ; taken++ {
				require.Less(t, taken, 1000)
				next, err := step(s, token)
				if err != nil {
					require.ErrorIs(t, err, session.ErrRateLimited)
					assert.Greater(t, taken, 30)
					break
				}
				token = next
			}

			_, err := s.Validate(ctx, actor, token, true)
			require.NoError(t, err)
			_, err = step(s, login(t, s, "bob").Token)
			require.NoError(t, err)
			logout(t, s, login(t, s, "alice").Token)
		})
	}
}

// steppedClock is a shiftedClock whose offset can change.
type steppedClock struct {
	shiftedClock
	seconds atomic.Int64
}

func (c *steppedClock) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return shiftedClock(time.Duration(c.seconds.Load())*time.Second).ProcessPipelineHook(next)(ctx, cmds)
	}
}

func TestAnOrdinaryUserIsNeverRefused(t *testing.T) {
	t.Parallel()
	ctx, server, config := t.Context(), redistest.Shared(t, redistest.Standalone), onePartition()
	s := open(t, server, config) // its small budget gives the least allowance there is
	clock := &steppedClock{}
	s.Conn().Client().AddHook(clock)
	token, page := login(t, s, "alice").Token, Change{Attributes: sizedLogin(t, 5000).Attributes}

	// Eight pages a second, for four times as much as the allowance.
	for i := range 1600 {
		clock.seconds.Store(int64(i / 8))
		_, err := s.Patch(ctx, actor, token, page)
		require.NoError(t, err, "page %d", i)
	}
}

// shiftedOn is shifted for a store on any server.
func shiftedOn(t *testing.T, server *redistest.Server, config Config, offset time.Duration) *Store {
	t.Helper()
	s := open(t, server, config)
	s.Conn().Client().AddHook(shiftedClock(offset))
	return s
}
