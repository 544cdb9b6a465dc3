package store

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

var update = flag.Bool("update", false, "write the fixture anew; one that has been released must stay as it is")

// century keeps the fixture's sessions alive. The API allows no such timeout, but a record holds it.
const century = 100 * 365 * 24 * time.Hour

// Its retention of zero leaves the log as it is, however old.
var fixtureConfig = Config{KeyPrefix: "fixture", Partitions: 2, Linger: time.Hour}

// writeEverything makes every kind of key, field and event, and returns the tokens by name.
func writeEverything(t *testing.T, s *Store) map[string]string {
	t.Helper()
	ctx, tokens := t.Context(), map[string]string{}
	must := func(_ any, err error) { t.Helper(); require.NoError(t, err) }
	policy := session.DefaultPolicy("strict")
	policy.RevokeOnTokenReuse, policy.LogActivity, policy.ManagedBy = true, true, "shop/strict"
	require.NoError(t, s.Catalog.PutPolicy(ctx, policy))
	must(s.Log.Subscribe(ctx, realm, "audit", nil, "now"))
	paused, err := s.Log.Subscribe(ctx, realm, "paused", session.Types{session.Revoked}, "now")
	require.NoError(t, err)

	policy.IdleTimeoutSeconds, policy.AbsoluteTimeoutSeconds = int(century.Seconds()), int(century.Seconds())+1
	create := func(name, user string, replaces *session.Token) session.Token {
		created, err := s.Create(ctx, actor, Login{
			UserID: user, Policy: policy, Replaces: replaces, Client: session.Client{IP: "203.0.113.7", UserAgent: "Mozilla/5.0"},
			Attributes: attributes(t, `{"cart":[],"big":9007199254740993,"name":"Zoë"}`),
		})
		require.NoError(t, err)
		tokens[name] = created.Token.Reveal()
		return created.Token
	}
	rotate := func(name string, grace time.Duration) {
		token, _, err := s.Rotate(ctx, actor, create("before "+name, "zoë", nil), grace)
		require.NoError(t, err)
		tokens[name] = token.Reveal()
	}
	create("anonymous", "", nil)
	replaced := create("replaced", "alice", nil)
	patched := create("patched", "alice", &replaced)
	must(s.Patch(ctx, actor, patched, Change{Attributes: attributes(t, `{"cart":[1],"name":null}`)}))
	must(s.Refresh(ctx, actor, patched))
	rotate("rotated with grace", century)
	policy.RevokeOnTokenReuse = false
	rotate("rotated without grace", 0)
	create("locked out", "mallory", nil)
	must(s.Lock(ctx, actor, "mallory", "fraud", 0))
	require.NoError(t, s.Unlock(ctx, actor, "mallory", nil))
	must(s.Lock(ctx, actor, "mallory", "fraud again", century))
	writeFormat2(t, s, policy, tokens)
	policy.IdleTimeoutSeconds = 1
	create("expired", "bob", nil)
	consume(t, s)
	awaitSweep(t, s, "bob")
	consume(t, s)

	delivery, err := s.Log.Pull(ctx, paused, s.Log.ReadProgress(ctx, paused), 100)
	require.NoError(t, err)
	for i := range delivery.Batches {
		require.NoError(t, s.Log.AckPart(ctx, delivery, &delivery.Batches[i], 0, century))
	}
	must(s.Upkeep.Heartbeat(ctx, "janitor-1", century))
	return tokens
}

// otherRealm is the caller of the fixture's tokens whose names begin "other".
var otherRealm = session.Caller{Name: "admin", Realm: "staff"}

var fixtureUpstream = session.Upstream{Issuer: "https://id.example.com", Subject: "7", SID: "s-1"}

// writeFormat2 makes what format 1 cannot hold: a second realm, every field, a private session, a remark and an erasure.
func writeFormat2(t *testing.T, s *Store, policy session.Policy, tokens map[string]string) {
	t.Helper()
	ctx := t.Context()
	_, err := s.Log.Subscribe(ctx, otherRealm.Realm, "audit", nil, "now")
	require.NoError(t, err)
	created, err := s.Create(ctx, otherRealm, Login{
		UserID: "alice", Policy: policy, Attributes: attributes(t, `{"admin:cart":[1],"other:secret":"s"}`), Privacy: session.NewPrivacy("final", "admin"),
		Origin: session.Origin{
			Application: otherRealm.Name, Namespace: "admin", UnknownFields: "\xc8\x00\x05later",
			Authentication: session.Authentication{AuthenticatedAt: 1798200000000, AuthMethods: []string{"pwd"}, Upstream: fixtureUpstream},
		},
	})
	require.NoError(t, err)
	renewed, err := s.Renew(ctx, otherRealm, created.Token, Renewal{
		Change: Change{IdempotencyKey: "a nonce"}, Authentication: session.Authentication{AuthMethods: []string{"pwd", "otp"}},
	})
	require.NoError(t, err)
	tokens["other, before its renewal"], tokens["other"] = created.Token.Reveal(), renewed.Token.Reveal()

	support := actor
	support.Remark = session.Remark{Operator: "ann", Note: "ticket 4711"}
	_, err = s.Create(ctx, actor, Login{UserID: "erin", Policy: policy, Attributes: attributes(t, `{"cart":[1]}`)})
	require.NoError(t, err)
	_, err = s.Erase(ctx, support, "erin")
	require.NoError(t, err)
	require.NoError(t, s.FinishErasures(ctx))
	_, err = s.RevokeUser(ctx, session.Caller{Name: actor.Name, Realm: realm, Remark: session.Remark{Operator: "ann"}}, "erin", "")
	require.NoError(t, err)
}

type object = map[string]any

// view is all that can be read of the store, as JSON.
func view(t *testing.T, s *Store, tokens map[string]string) json.RawMessage {
	t.Helper()
	ctx, seen := t.Context(), map[string]any{}
	note := func(name string, value any, err error) {
		require.NoError(t, err, name)
		seen[name] = value
	}
	for name, text := range tokens {
		token, ok := session.ParseToken(text)
		require.True(t, ok, name)
		caller := actor
		if strings.HasPrefix(name, "other") {
			caller = otherRealm
		}
		found, err := s.Validate(ctx, caller, token, false)
		note("token "+name, wire.SessionOf(found), session.KeepUnavailable(err))
	}
	for _, user := range []string{"alice", "zoë"} {
		sessions, _, err := s.List(ctx, realm, user, "", 100, weightless)
		var shown []*wire.Session
		for _, found := range sessions {
			shown = append(shown, wire.SessionOf(found))
		}
		note("sessions of "+user, shown, err)
	}
	states := s.Log.ReadProgress(ctx, s.Catalog.CachedSubscriptions()...)
	for _, state := range states {
		chunk, err := s.Log.Read(ctx, state.Partition, format.Position{}, 1<<20)
		var entries []object
		for _, entry := range chunk.Entries {
			entries = append(entries, object{"Position": entry.Position, "Event": wire.EventOf(&entry.Event)})
		}
		note(fmt.Sprint("log ", state.Partition), object{"Entries": entries, "Reached": chunk.Reached, "Lost": chunk.Lost, "AtEnd": chunk.AtEnd}, err)
		note(fmt.Sprint("state ", state.Partition), []any{state.Head, state.Events(), state.Bytes(), state.Unread(), state.Armed()}, state.Err)
	}
	for _, sub := range s.Catalog.CachedSubscriptions() {
		backlog, lost := sub.Total(states)
		shown := object{"name": sub.Name, "types": append(session.Types{}, sub.Types...), "createdAt": sub.CreatedAt, "backlog": backlog, "lost": lost}
		note("subscription "+sub.Key(), []any{shown, states[0].Progress(sub), states[1].Progress(sub)}, nil)
	}
	lock, err := s.GetLock(ctx, realm, "mallory")
	note("lock", (*wire.Lock)(lock), err)
	policies, err := s.Catalog.Policies(ctx)
	var stored []format.Policy
	for _, policy := range policies {
		stored = append(stored, format.Policy(policy))
	}
	note("policies", stored, err)
	janitors, err := s.Upkeep.Janitors(ctx)
	note("janitors", janitors, err)
	text, err := json.Marshal(seen)
	require.NoError(t, err)
	return text
}

// requireKept requires that today's view is the release's, but for fields that it has gained.
func requireKept(t *testing.T, released, today json.RawMessage) {
	t.Helper()
	var want, got any
	require.NoError(t, json.Unmarshal(released, &want))
	require.NoError(t, json.Unmarshal(today, &got))
	dropGainedFields(want, got)
	require.Equal(t, want, got)
}

func dropGainedFields(released, today any) {
	switch today := today.(type) {
	case object:
		was, _ := released.(object)
		for name, value := range map[string]any{"idleTimeoutSeconds": today["idleTimeoutSeconds"], "realm": realm, "authenticatedAt": today["createdAt"]} {
			if _, had := was[name]; !had && today[name] == value {
				delete(today, name)
			}
		}
		if _, had := was["longestTimeoutSeconds"]; !had && today["name"] == session.DefaultPolicyName { // it is built in, and not stored
			delete(today, "longestTimeoutSeconds")
		}
		if _, had := was["Position"]; !had && today["Backlog"] != nil { // of a subscription's progress
			delete(today, "Position")
		}
		for name := range today {
			dropGainedFields(was[name], today[name])
		}
	case []any:
		was, _ := released.([]any)
		for i := range min(len(was), len(today)) {
			dropGainedFields(was[i], today[i])
		}
	}
}

var keyKind = regexp.MustCompile(`\}:(\w+)`)

func kinds(keys []storedKey) []string {
	found := map[string]bool{}
	for _, key := range keys {
		kind := keyKind.FindStringSubmatch(key.Name)[1]
		if lifetime, isMarker := format.MarkerLifetimes[kind+":"]; !isMarker || lifetime > format.RepeatTime { // no fixture can keep the others
			found[fmt.Sprint(kind, " ", key.Type, " ", key.ExpiresAt != 0)] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// It is not parallel, so that with -update the other tests read the new fixture.
func TestTheFixtureHoldsEveryKindOfKey(t *testing.T) {
	server := redistest.Start(t, redistest.Options{})
	s := open(t, server, fixtureConfig)
	tokens := writeEverything(t, s)
	written := fixture{Tokens: tokens, View: view(t, s, tokens), Keys: dump(t, server)}
	if *update {
		written.save(t)
	}
	assert.Equal(t, kinds(written.Keys), kinds(readFixture(t, format.Version).Keys))
	for _, eventType := range session.EventTypes {
		assert.Contains(t, string(readFixture(t, format.Version).View), `"`+eventType+`"`)
	}
}

func TestTheFixtureOpensWhole(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, server *redistest.Server) {
		for version := format.FirstVersion; version <= format.Version; version++ { // in turn, since they have one prefix
			t.Run(fmt.Sprint("format ", version), func(t *testing.T) { openFixture(t, server, version) })
		}
	})
}

func openFixture(t *testing.T, server *redistest.Server, version int) {
	t.Helper()
	ctx, f := t.Context(), readFixture(t, version)
	restore(t, server, f.Keys)
	t.Cleanup(func() { forget(t, server, fixtureConfig.KeyPrefix) })
	s := open(t, server, fixtureConfig)
	requireKept(t, f.View, view(t, s, f.Tokens))
	assert.Empty(t, faults(t, s, false))

	// The scripts read it too.
	before, _ := session.ParseToken(f.Tokens["before rotated with grace"])
	again, _, err := s.Rotate(ctx, actor, before, 0)
	require.NoError(t, err)
	assert.Equal(t, f.Tokens["rotated with grace"], again.Reveal())
	token, _ := session.ParseToken(f.Tokens["patched"])
	patched, err := s.Patch(ctx, actor, token, Change{Attributes: attributes(t, `{"big":null}`), Versions: []int64{2}})
	require.NoError(t, err)
	assert.Equal(t, attributes(t, `{"cart":[1]}`), patched.Attributes)
	_, err = s.Create(ctx, actor, Login{UserID: "mallory", Policy: session.DefaultPolicy("default")})
	require.ErrorIs(t, err, session.ErrUserLocked)
	revoked, err := s.RevokeUser(ctx, actor, "zoë", "")
	require.NoError(t, err)
	assert.Equal(t, 2, revoked)

	// A renewal gives a record of any format today's fields, and changes nothing else.
	renewed, err := s.Renew(ctx, actor, token, Renewal{Change: Change{IdempotencyKey: "a nonce", Privacy: session.NewPrivacy("final", "shop")}})
	require.NoError(t, err)
	patched.ID, patched.Private, patched.FinalPrefixes = renewed.Token.ID(), true, []string{`"shop:`}
	patched.LastSeenAt, patched.ExpiresAt = renewed.Session.LastSeenAt, renewed.Session.ExpiresAt
	assert.Equal(t, patched, renewed.Session)

	if other, ok := session.ParseToken(f.Tokens["other"]); ok {
		found, err := s.Patch(ctx, otherRealm, other, Change{Attributes: attributes(t, `{"admin:cart":[2]}`)})
		require.NoError(t, err)
		assert.Equal(t, "\xc8\x00\x05later", found.UnknownFields, "a later release's field outlasts a renewal and a patch")
		revoked, err = s.RevokeUpstream(ctx, otherRealm, fixtureUpstream, 0)
		require.NoError(t, err)
		assert.Equal(t, 1, revoked)
	}

	var pulled []session.Event
	for _, sub := range s.Catalog.CachedSubscriptions() {
		if sub.Name == "audit" {
			pulled = append(pulled, pullAll(t, s, sub)...)
		}
	}
	states := s.Log.ReadStates(ctx)
	assert.Len(t, pulled, int(states[0].Events()+states[1].Events()))
	consume(t, s)
	assert.Empty(t, faults(t, s, false))
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	ctx, server, config := t.Context(), redistest.Shared(t, redistest.Standalone), testConfig()
	newer := map[string]string{format.MetaFormat: fmt.Sprint(format.Version + 1)}
	require.NoError(t, server.Client.HSet(ctx, format.MetaKey(config.KeyPrefix), newer).Err())

	s := unopened(t, server, config)
	err := s.Open(ctx)
	require.ErrorIs(t, err, catalog.ErrIncompatible)
	require.ErrorContains(t, err, fmt.Sprintf("it has format version %d and this release reads version %d, so upgrade Sojourn", format.Version+1, format.Version))
	_, err = s.Create(ctx, actor, Login{Policy: session.DefaultPolicy("default")})
	require.ErrorIs(t, err, session.ErrUnavailable)
	meta, err := catalog.NewMeta(s.Conn(), config.KeyPrefix)
	require.NoError(t, err)
	require.ErrorIs(t, meta.PutPolicy(ctx, session.DefaultPolicy("admin")), catalog.ErrIncompatible)

	assert.Equal(t, []string{format.MetaKey(config.KeyPrefix)}, server.Keys(t, config.KeyPrefix+"*"))
	assert.Equal(t, newer, server.Client.HGetAll(ctx, format.MetaKey(config.KeyPrefix)).Val())
}

func TestOnlyAnAPIThatCanServeRaisesTheFormat(t *testing.T) {
	t.Parallel()
	ctx, server, config := t.Context(), redistest.Shared(t, redistest.Standalone), testConfig()
	key := format.MetaKey(config.KeyPrefix)
	require.NoError(t, server.Client.HSet(ctx, key, format.MetaFormat, 1, format.MetaPartitions, config.Partitions, format.MetaEpoch, "e").Err())
	stored := func() string { return server.Client.HGet(ctx, key, format.MetaFormat).Val() }

	open(t, server, config)
	assert.Equal(t, "1", stored(), "a janitor or a command leaves it")

	config.MayRaiseFormat = func() bool { return false }
	unready := unopened(t, server, config)
	require.ErrorIs(t, unready.Open(ctx), catalog.ErrNotRaised)
	assert.False(t, unready.Ready())
	assert.Equal(t, "1", stored())

	// The first replica gives up while it waits, and the second must wait all the same.
	config.MayRaiseFormat = func() bool { return true }
	first, giveUp := context.WithCancel(ctx)
	defer giveUp()
	raising := unopened(t, server, config)
	go func() { _ = raising.Open(first) }()
	require.Eventually(t, func() bool { return stored() == "2" }, time.Minute, 10*time.Millisecond)
	giveUp()
	open(t, server, config)
	raisedAt, err := server.Client.HGet(ctx, key, format.MetaRaisedAt).Int64()
	require.NoError(t, err)
	assert.GreaterOrEqual(t, server.Client.Time(ctx).Val().UnixMilli(), raisedAt+2000)
}
