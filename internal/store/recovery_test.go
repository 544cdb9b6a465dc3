package store

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// The stores of this file do not subscribe, so each remembers only the endings that it made.

// unconnected returns a Redis, and stores of one partition on it.
func unconnected(t *testing.T, count int) (*redistest.Node, []*Store) {
	t.Helper()
	server, config := redistest.Start(t, redistest.Options{}), testConfig()
	config.Partitions = 1
	var stores []*Store
	for range count {
		stores = append(stores, open(t, server, config))
	}
	return server.Nodes()[0], stores
}

func save(t *testing.T, node *redistest.Node) {
	t.Helper()
	// Redis refuses until it has reaped the child process that served a replica.
	require.Eventually(t, func() bool { return node.Client.Save(t.Context()).Err() == nil }, time.Minute, 10*time.Millisecond)
}

// reconnect has the stores find a restarted Redis together, as running services do.
func reconnect(t *testing.T, stores ...*Store) {
	t.Helper()
	var all sync.WaitGroup
	for _, s := range stores {
		all.Go(func() {
			assert.Eventually(t, func() bool {
				_, err := s.GetLock(context.Background(), realm, "nobody")
				return session.KeepUnavailable(err) == nil
			}, time.Minute, 10*time.Millisecond)
		})
	}
	all.Wait()
}

func isLive(t *testing.T, s *Store, token session.Token) bool {
	t.Helper()
	_, err := s.Validate(t.Context(), actor, token, false)
	require.NoError(t, session.KeepUnavailable(err))
	return err == nil
}

func isLocked(t *testing.T, s *Store, user string) bool {
	t.Helper()
	_, err := s.GetLock(t.Context(), realm, user)
	require.NoError(t, session.KeepUnavailable(err))
	return err == nil
}

func lock(t *testing.T, s *Store, user string) {
	t.Helper()
	_, err := s.Lock(t.Context(), actor, user, "", 0)
	require.NoError(t, err)
}

func TestProcessesThatEachKnowAPartMendTheWhole(t *testing.T) {
	t.Parallel()
	node, stores := unconnected(t, 2)
	bystander := login(t, stores[0], "bystander").Token
	var ended []session.Token
	for range 6 {
		ended = append(ended, login(t, stores[0], "alice").Token)
	}
	save(t, node)
	for i, token := range ended {
		logout(t, stores[i%2], token)
	}
	lock(t, stores[0], "freed")
	require.NoError(t, stores[1].Unlock(t.Context(), actor, "freed", nil))
	require.NoError(t, stores[1].Unlock(t.Context(), actor, "mallory", nil))
	lock(t, stores[0], "mallory")

	node.Restart(t)
	reconnect(t, stores...)

	for _, token := range ended {
		assert.False(t, isLive(t, stores[0], token))
	}
	assert.True(t, isLive(t, stores[0], bystander))
	assert.False(t, isLocked(t, stores[0], "freed"))
	assert.True(t, isLocked(t, stores[0], "mallory"))
}

func TestARestartHidesNoImpersonationFromItsImpersonatorsLock(t *testing.T) {
	t.Parallel()
	node, stores := unconnected(t, 1)
	s, admin := stores[0], login(t, stores[0], "admin")
	save(t, node)
	acting, err := s.Create(t.Context(), actor, Login{
		UserID: "bob", Policy: session.BuiltInPolicy(), Replaces: &admin.Token, RequireReplaced: true, Browser: true,
	})
	require.NoError(t, err)
	client, dumps := s.Conn().Client(), map[string]string{}
	for _, key := range []string{s.Record(acting.Session.ID), s.OfUser(format.IndexKey, format.InRealm(realm, "bob"))} {
		dumps[key] = client.Dump(t.Context(), key).Val()
	}

	node.Restart(t)
	reconnect(t, s)
	for key, dump := range dumps {
		require.NoError(t, client.Restore(t.Context(), key, time.Hour, dump).Err(), "as if bob were on a shard that lost nothing")
	}

	require.True(t, isLive(t, s, acting.Token))
	lock(t, s, "admin")
	assert.False(t, isLive(t, s, acting.Token))
}

func TestARevocationStillRefusesAnEarlierAuthenticationAfterARestart(t *testing.T) {
	t.Parallel()
	node, stores := unconnected(t, 1)
	s := stores[0]
	earlier := session.Origin{Authentication: session.Authentication{AuthenticatedAt: login(t, s, "bystander").Session.CreatedAt - 1}}
	remembered := func(user string) error {
		_, err := s.Create(t.Context(), actor, Login{UserID: user, Policy: session.BuiltInPolicy(), Origin: earlier})
		return err
	}
	save(t, node)
	_, err := s.RevokeUser(t.Context(), actor, "revoked", "")
	require.NoError(t, err)
	lock(t, s, "freed")
	require.NoError(t, s.Unlock(t.Context(), actor, "freed", nil))

	node.Restart(t)
	reconnect(t, s)

	require.ErrorIs(t, remembered("revoked"), session.ErrSessionEnded)
	require.ErrorIs(t, remembered("freed"), session.ErrSessionEnded)
	require.NoError(t, remembered("bystander"))
}

func TestAProcessThatComesLateRespectsWhatHappenedMeanwhile(t *testing.T) {
	t.Parallel()
	node, stores := unconnected(t, 2)
	late, prompt := stores[0], stores[1]
	ended := login(t, late, "alice").Token
	lock(t, late, "relocked")
	save(t, node)
	logout(t, late, ended)
	lock(t, late, "freed")
	lock(t, late, "mallory")
	require.NoError(t, late.Unlock(t.Context(), actor, "relocked", nil))

	node.Restart(t)
	reconnect(t, prompt)
	require.NoError(t, prompt.Unlock(t.Context(), actor, "freed", nil))
	lock(t, prompt, "relocked")
	newer := login(t, prompt, "freed").Token
	reconnect(t, late)

	assert.False(t, isLive(t, prompt, ended))
	assert.True(t, isLive(t, prompt, newer))
	assert.False(t, isLocked(t, prompt, "freed"))
	assert.True(t, isLocked(t, prompt, "mallory"))
	assert.True(t, isLocked(t, prompt, "relocked"))
}

func TestACutoffAndAShorterTimeoutSurviveARestart(t *testing.T) {
	t.Parallel()
	node, stores := unconnected(t, 1)
	s, staff := stores[0], session.Caller{Name: "office", Realm: "staff"}
	customer := login(t, s, "alice").Token
	clerk, err := s.Create(t.Context(), staff, Login{UserID: "alice", Policy: session.DefaultPolicy("default")})
	require.NoError(t, err)
	save(t, node)
	_, err = s.Patch(t.Context(), actor, customer, Change{IdleTimeoutSeconds: 600})
	require.NoError(t, err)
	revokeEveryone(t, s, staff)

	node.Restart(t)
	reconnect(t, s)

	_, err = open(t, &redistest.Server{URL: "redis://" + node.Addr}, s.Config()).Validate(t.Context(), staff, clerk.Token, false)
	require.ErrorIs(t, err, session.ErrSessionNotFound, "also for a process that has only Redis to go by")
	found, err := s.Validate(t.Context(), actor, customer, false)
	require.NoError(t, err)
	assert.Equal(t, 600, found.IdleTimeoutSeconds)
}

func TestAnAddressThatGoesToACopyAndBackLosesNoEndingAndNobodyElse(t *testing.T) {
	t.Parallel()
	nodes := redistest.Start(t, redistest.Options{}).Nodes()
	nodes = append(nodes, redistest.Start(t, redistest.Options{}).Nodes()...)
	address, config := redistest.NewAddress(t, nodes[0]), testConfig()
	config.Partitions = 1
	s := open(t, &redistest.Server{URL: address.URL()}, config)
	bystander, onFirst, onCopy := login(t, s, "bystander").Token, login(t, s, "alice").Token, login(t, s, "alice").Token
	moveTo := func(node *redistest.Node) {
		address.PointAt(node)
		for _, n := range nodes {
			require.NoError(t, n.Client.ClientKillByFilter(t.Context(), "type", "normal").Err())
		}
		reconnect(t, s)
	}
	nodes[1].Follow(t, nodes[0].Addr)
	require.NoError(t, nodes[1].Client.Do(t.Context(), "replicaof", "no", "one").Err())
	logout(t, s, onFirst)

	moveTo(nodes[1])
	logout(t, s, onCopy)
	moveTo(nodes[0])

	assert.False(t, isLive(t, s, onFirst))
	assert.False(t, isLive(t, s, onCopy))
	assert.True(t, isLive(t, s, bystander))
}

func TestAnEndingThatFoundNothingHoldsWhenTheLostLoginsComeBack(t *testing.T) {
	t.Parallel()
	first, stale := redistest.Start(t, redistest.Options{}).Nodes()[0], redistest.Start(t, redistest.Options{}).Nodes()[0]
	address, ctx := redistest.NewAddress(t, first), t.Context()
	s := open(t, &redistest.Server{URL: address.URL()}, testConfig())
	stale.Follow(t, first.Addr)
	require.NoError(t, stale.Client.Do(ctx, "replicaof", "no", "one").Err())
	tokens := map[string]session.Token{}
	for _, user := range []string{"logout", "by id", "all", "wrong secret", "other realm"} {
		tokens[user] = login(t, s, user).Token
	}
	kept := login(t, s, "all").Token
	save(t, first)
	address.PointAt(stale)
	first.Kill()
	reconnect(t, s)

	logout(t, s, tokens["logout"])
	logout(t, s, session.NewToken(tokens["wrong secret"].ID()))
	require.NoError(t, s.Revoke(ctx, actor, tokens["by id"].ID()))
	require.NoError(t, s.Revoke(ctx, session.Caller{Realm: "staff"}, tokens["other realm"].ID()))
	_, err := s.RevokeUser(ctx, actor, "all", kept.ID())
	require.NoError(t, err)
	first.Restart(t)
	address.PointAt(first)
	stale.Kill()
	reconnect(t, s)

	for user, token := range tokens {
		assert.Equal(t, user == "wrong secret" || user == "other realm", isLive(t, s, token), user)
	}
	assert.True(t, isLive(t, s, kept))
}

func TestEveryProcessWritesBackThePoliciesThatItKnows(t *testing.T) {
	t.Parallel()
	node, stores := unconnected(t, 2)
	require.NoError(t, stores[0].Catalog.PutPolicy(t.Context(), session.DefaultPolicy("staff")))
	require.NoError(t, node.Client.FlushAll(t.Context()).Err())

	require.NoError(t, stores[1].Catalog.Refresh(t.Context()))
	require.NoError(t, stores[0].Catalog.Refresh(t.Context()))

	_, err := stores[1].Catalog.Policy(t.Context(), "staff")
	assert.NoError(t, err)
}

func TestALateErasureSparesWhatCameAfterItAndKeepsItsRemark(t *testing.T) {
	t.Parallel()
	node, stores := unconnected(t, 2)
	late, prompt, ctx := stores[0], stores[1], t.Context()
	earlier := login(t, late, "alice").Token.ID()
	save(t, node)
	remarked := actor
	remarked.Remark = session.Remark{Operator: "ann", Note: "ticket 7"}
	_, err := late.Erase(ctx, remarked, "alice")
	require.NoError(t, err)

	node.Restart(t)
	reconnect(t, prompt)
	later := login(t, prompt, "alice").Token.ID()
	_, err = prompt.Lock(ctx, actor, "alice", "a later reason", 0)
	require.NoError(t, err)
	reconnect(t, late)
	require.NoError(t, prompt.FinishErasures(ctx))

	events, err := oldestEvents(ctx, prompt.Log, "alice", 100)
	require.NoError(t, err)
	for _, event := range events {
		assert.Equal(t, event.SessionID == earlier, event.Erased, "%s of %s; the later session is %s", event.Type, event.SessionID, later)
		assert.Equal(t, event.Type == session.Locked, event.Reason == "a later reason", event.Type)
	}
	erasure := events[len(events)-1]
	assert.Equal(t, []any{session.Erased, remarked.Remark}, []any{erasure.Type, erasure.Remark})
	held, err := prompt.GetLock(ctx, realm, "alice")
	require.NoError(t, err)
	assert.Equal(t, "a later reason", held.Reason)
}

// Each lost step is made by a process of its own, and those reach the restarted Redis in reverse order.
func TestErasuresAndLocksAreAppliedAgainInAnyOrder(t *testing.T) {
	t.Parallel()
	const secret = "secret"
	remarked := func(note string) session.Caller {
		return session.Caller{Name: actor.Name, Realm: realm, Remark: session.Remark{Operator: "ann", Note: note}}
	}
	locking := func(reason string, duration time.Duration) func(*testing.T, *Store) {
		return func(t *testing.T, s *Store) {
			_, err := s.Lock(t.Context(), remarked(reason), "alice", reason, duration)
			require.NoError(t, err)
		}
	}
	erase := func(t *testing.T, s *Store) {
		_, err := s.Erase(t.Context(), remarked(""), "alice")
		require.NoError(t, err)
	}
	logIn := func(t *testing.T, s *Store) { login(t, s, "alice") }
	type steps = []func(*testing.T, *Store)
	for name, c := range map[string]struct {
		kept, lost, later steps
		types             []string
		reason            string // of the lock, if there is one
	}{
		"a lock after its erasure":       {lost: steps{locking(secret, 0), erase}, types: []string{session.Erased, session.Locked}},
		"a lock after a new erasure":     {lost: steps{locking(secret, 0)}, later: steps{erase}, types: []string{session.Erased, session.Locked}},
		"an erasure of a locked user":    {kept: steps{locking(secret, 0)}, lost: steps{erase}, types: []string{session.Locked, session.Erased}},
		"an erasure after a new erasure": {lost: steps{erase}, later: steps{erase, logIn}, types: []string{session.Erased, session.Created}},
		"an erasure after a longer lock": {
			kept: steps{locking(secret, time.Hour)}, lost: steps{erase}, later: steps{locking("later", 0)},
			types: []string{session.Locked, session.Locked, session.Erased}, reason: "later",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node, stores := unconnected(t, len(c.lost)+1)
			prompt := stores[len(c.lost)]
			for _, step := range c.kept {
				step(t, prompt)
			}
			save(t, node)
			for i, step := range c.lost {
				step(t, stores[i])
			}
			node.Restart(t)
			reconnect(t, prompt)
			for _, step := range c.later {
				step(t, prompt)
			}
			for _, late := range slices.Backward(stores) {
				reconnect(t, late)
			}
			require.NoError(t, prompt.FinishErasures(t.Context()))

			events, err := oldestEvents(t.Context(), prompt.Log, "alice", 100)
			require.NoError(t, err)
			var types []string
			for _, event := range events {
				types = append(types, event.Type)
				assert.NotContains(t, event.Reason+event.Note, secret)
				assert.False(t, event.Erased, "the only session came later")
			}
			assert.Equal(t, c.types, types)
			held, _ := prompt.GetLock(t.Context(), realm, "alice")
			if assert.Equal(t, slices.Contains(c.types, session.Locked), held != nil) && held != nil {
				assert.Equal(t, c.reason, held.Reason)
			}
		})
	}
}
