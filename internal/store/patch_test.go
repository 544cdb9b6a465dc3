package store

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestBothWaysOfPatchingStoreTheSameBytes(t *testing.T) {
	t.Parallel()
	server := redistest.Shared(t, redistest.Standalone)
	ctx, client, s := t.Context(), server.Client, open(t, server, testConfig())
	earlier := shiftedOn(t, server, s.Config(), -time.Minute)
	rapid.Check(t, func(rt *rapid.T) {
		drawPatch := func() session.Attributes {
			text, err := json.Marshal(anyPatch(rt))
			require.NoError(rt, err)
			return attributes(rt, string(text))
		}
		login := Login{UserID: rapid.SampledFrom([]string{"", string(session.NewID(0, 1))}).Draw(rt, "user"), Attributes: drawPatch()}
		login.Policy, login.Privacy.Private = session.DefaultPolicy("default"), rapid.Bool().Draw(rt, "private")
		change := Change{Attributes: drawPatch(), Passive: rapid.Bool().Draw(rt, "passive")}
		granted := rapid.SampledFrom([]timeouts{{}, {idle: 90000}, {absolute: 90000}, {idle: 90000, absolute: 99000}}).Draw(rt, "timeouts")
		if change.Attributes == "" {
			rt.Skip("only patch.lua takes an empty patch")
		}
		created, err := earlier.Create(ctx, actor, login)
		require.NoError(rt, err)
		id := created.Token.ID()
		partition, index := s.SessionPartition(id), s.OfUser(format.IndexKey, login.UserID)
		key, timer := s.Record(id), s.In(partition, format.TimerKey+string(id))
		stored := func() []any {
			event := client.XRevRangeN(ctx, s.In(partition, format.LogKey), "+", "-", 1).Val()[0].Values
			delete(event, "nonce")
			delete(event, "offset")
			return []any{event, client.Get(ctx, key).Val(), client.PExpireTime(ctx, key).Val(), client.PExpireTime(ctx, timer).Val(), client.PExpireTime(ctx, index).Val()}
		}
		read, err := s.readLive(ctx, actor, id, format.HashOf(created.Token))
		require.NoError(rt, err)

		inRedis, err := s.patchInRedis(ctx, actor, read, change, granted)
		require.NoError(rt, err)
		want := stored()
		require.NoError(rt, client.Set(ctx, key, read.raw, time.Hour).Err())
		require.NoError(rt, client.Set(ctx, timer, "0", time.Hour).Err())
		require.NoError(rt, client.PExpireAt(ctx, index, time.UnixMilli(int64(read.AbsoluteExpiresAt.Add(s.Config().Linger)))).Err())
		read.at = format.ParsePosition(client.HGet(ctx, s.In(partition, format.StateKey), format.StateHead).Val()).At
		swapped, err := s.swapRecord(ctx, actor, read, change, granted)

		require.NoError(rt, err)
		assert.Equal(rt, want, stored())
		assert.Equal(rt, inRedis, swapped)
	})
}

func TestAPatchThatWasMergedOnAnOutdatedReadStoresNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Shared(t, redistest.Standalone)
	for name, meanwhile := range map[string]func(s *Store, created Created) error{
		"another patch": func(s *Store, created Created) error {
			_, err := s.PatchByID(t.Context(), actor, created.Session.ID, Change{Attributes: attributes(t, `{"b":2}`)})
			return err
		},
		"a logout": func(s *Store, created Created) error { return s.Revoke(t.Context(), actor, created.Session.ID) },
		"the deadline": func(s *Store, created Created) error {
			id := created.Session.ID
			return server.Client.Del(t.Context(), s.In(s.SessionPartition(id), format.TimerKey+string(id))).Err()
		},
		"the loss of the index": func(s *Store, _ Created) error {
			return server.Client.Del(t.Context(), s.OfUser(format.IndexKey, "alice")).Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, s := t.Context(), open(t, server, testConfig())
			created := login(t, s, "alice")
			read, err := s.readLive(ctx, actor, created.Session.ID, "")
			require.NoError(t, err)
			require.NoError(t, meanwhile(s, created))
			before := server.Client.Get(ctx, s.Record(read.ID)).Val()

			_, err = s.swapRecord(ctx, actor, read, Change{Attributes: attributes(t, `{"a":1}`)}, timeouts{})

			require.ErrorIs(t, err, script.ErrStale)
			assert.Equal(t, before, server.Client.Get(ctx, s.Record(read.ID)).Val())
		})
	}
}

func TestABrowsersSaveNeedsNoReadAfterItsPagesOwn(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), redistest.Start(t, redistest.Options{})
	s := open(t, server, testConfig())
	token := login(t, s, "alice").Token
	save := func() {
		_, err := s.Patch(ctx, actor, token, Change{Attributes: attributes(t, `{"a":1}`), Browser: true})
		require.NoError(t, err)
	}
	save() // loads the script

	assert.EqualValues(t, 2, commands(t, server, save)["get"], "the read, and the script's comparison")
	require.Eventually(t, func() bool { // a busy machine can outlast the cache
		_, err := s.Validate(ctx, actor, token, true)
		return err == nil && commands(t, server, save)["get"] == 1
	}, time.Minute, time.Millisecond)
}

func TestAPagesReadNeverHidesALaterChangeFromItsSave(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), openShared(t)
	page := func(caller session.Caller, meanwhile func(Created)) (*session.Session, error) {
		created := login(t, s, "alice")
		_, err := s.Validate(ctx, actor, created.Token, true)
		require.NoError(t, err)
		meanwhile(created)
		return s.Patch(ctx, caller, created.Token, Change{Attributes: attributes(t, `{"a":1}`), Browser: true})
	}

	saved, err := page(actor, func(created Created) {
		_, err := s.PatchByID(ctx, actor, created.Session.ID, Change{Attributes: attributes(t, `{"b":2}`)})
		require.NoError(t, err)
	})
	require.NoError(t, err)
	assert.Equal(t, attributes(t, `{"b":2,"a":1}`), saved.Attributes)

	_, err = page(actor, func(created Created) { logout(t, s, created.Token) })
	require.ErrorIs(t, err, session.ErrSessionNotFound, "after a logout")
	_, err = page(session.Caller{Name: "bank", Realm: "bank"}, func(Created) {})
	require.ErrorIs(t, err, session.ErrSessionNotFound, "in another realm")
	_, err = page(actor, func(created Created) {
		call := script.Call{Session: created.Session.ID}
		require.NoError(t, s.scripts.CutOff(ctx, call, script.CutOffInputs{Scope: realm}))
	})
	require.ErrorIs(t, err, session.ErrSessionNotFound, "after a cutoff")
}
