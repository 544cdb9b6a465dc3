package clients

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/client"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// user needs escaping in a path and in a query.
const user = "zoë/a+b?c=100%"

var provider = client.Upstream{Issuer: "https://id.example.com/?tenant=a&b", Subject: user, SID: "first"}

func anHourAgo() time.Time { return time.Now().Add(-time.Hour).Truncate(time.Second).UTC() }

func TestEveryOperationWorksAsTheSpecSays(t *testing.T) {
	t.Parallel()
	api := startAPI(t)
	traffic := &recorder{}
	c := ok(client.New(client.Config{URL: api.Base, APIKey: api.Key, Timeout: harness.Patience, Transport: traffic})).must(t)

	usePolicies(t, c)
	useSessions(t, c)
	useRepeats(t, c)
	useImport(t, c)
	useRevocation(t, c)
	useUpstream(t, c)
	useBrowser(t, c)
	usePages(t, c)
	useSubscriptions(t, c)
	useStream(t, c)
	useRemarks(t, c)
	useErasure(t, c)
	useLocks(t, c)

	// The iterators leave the size of a page to the server.
	unused := []string{"GET /v1/users/{userId}/sessions query limit", "GET /v1/locks query limit"}
	spec := readSpec(t)
	assert.ElementsMatch(t, spec.inputs(), append(traffic.inputs(spec), unused...))
}

func usePolicies(t *testing.T, c *client.Client) {
	t.Helper()
	ctx := t.Context()
	rules := client.Rules{
		IdleTimeoutSeconds: 600, AbsoluteTimeoutSeconds: 3600, LongestTimeoutSeconds: 600, MaxSessionsPerUser: 2,
		OnLimit: client.Reject, RevokeOnTokenReuse: true, LogActivity: true,
	}
	want := client.Policy{Name: "admin", Rules: rules}
	assert.Equal(t, want, ok(c.PutPolicy(ctx, "admin", rules)).must(t))
	assert.Equal(t, want, ok(c.Policy(ctx, "admin")).must(t))
	assert.Contains(t, ok(c.Policies(ctx)).must(t), want)

	assert.Equal(t, client.EvictOldest, ok(c.PutPolicy(ctx, "plain", client.Rules{})).must(t).OnLimit)
	require.NoError(t, c.DeletePolicy(ctx, "plain"))
	require.ErrorIs(t, errorOf(c.Policy(ctx, "plain")), client.ErrNotFound)
}

func useSessions(t *testing.T, c *client.Client) {
	t.Helper()
	ctx := t.Context()
	visitor := ok(c.Create(ctx, client.NewSession{Attributes: map[string]any{"order": int64(9007199254740993)}})).must(t)
	device := client.Device{IP: "203.0.113.7", UserAgent: "test"}
	grant := ok(c.Create(ctx, client.NewSession{
		UserID: user, Policy: "admin", Client: device, IdleTimeoutSeconds: 500, AbsoluteTimeoutSeconds: 900,
		Replaces: visitor.Token, RequireReplaced: true,
	})).must(t)
	assert.True(t, grant.Carried)
	require.ErrorIs(t, errorOf(c.Validate(ctx, visitor.Token)), client.ErrSessionReplaced)

	session := ok(c.Peek(ctx, grant.Token)).must(t)
	assert.Equal(t, grant.Session, session)
	assert.Equal(t, []any{user, "admin", device}, []any{session.UserID, session.Policy, session.Client})
	assert.Equal(t, 500*time.Second, session.ExpiresAt.Sub(session.LastSeenAt))
	assert.Equal(t, 900*time.Second, session.AbsoluteExpiresAt.Sub(session.CreatedAt))
	assert.Equal(t, client.Attributes{"order": []byte("9007199254740993")}, session.Attributes)

	patch := client.Patch{Attributes: map[string]any{"order": nil, "note": "<&>"}, IdleTimeoutSeconds: 550, IfVersion: session.Version}
	session = ok(c.Patch(ctx, grant.Token, patch)).must(t)
	assert.Equal(t, client.Attributes{"note": []byte(`"<&>"`)}, session.Attributes)
	assert.Equal(t, 550, session.IdleTimeoutSeconds)
	var refusal *client.Error
	require.ErrorAs(t, errorOf(c.Patch(ctx, grant.Token, client.Patch{IdleTimeoutSeconds: 601})), &refusal)
	assert.Equal(t, 600, refusal.MaxIdleTimeoutSeconds)
	require.ErrorIs(t, errorOf(c.PatchByID(ctx, session.ID, patch)), client.ErrVersionMismatch)
	session = ok(c.PatchByID(ctx, session.ID, client.Patch{Attributes: map[string]any{"note": []int{}}})).must(t)
	assert.Equal(t, client.Attributes{"note": []byte(`[]`)}, ok(c.Session(ctx, session.ID)).must(t).Attributes)
	assert.Equal(t, session.Version, ok(c.Refresh(ctx, grant.Token)).must(t).Version)

	second := ok(c.Rotate(ctx, grant.Token, time.Minute)).must(t)
	assert.Equal(t, session.ID, ok(c.Validate(ctx, grant.Token)).must(t).ID)
	third := ok(c.Rotate(ctx, second.Token, 0)).must(t)
	require.NoError(t, c.Logout(ctx, third.Token))
	require.NoError(t, c.Logout(ctx, third.Token))
	require.ErrorIs(t, errorOf(c.Validate(ctx, third.Token)), client.ErrSessionNotFound)
}

func useRepeats(t *testing.T, c *client.Client) {
	t.Helper()
	ctx := t.Context()
	visitor := ok(c.Create(ctx, client.NewSession{Attributes: map[string]any{"cart": 1}})).must(t).Token
	login := client.NewSession{UserID: user, Replaces: visitor, NoCarry: true, IdempotencyKey: rand.Text()}
	grant := ok(c.Create(ctx, login)).must(t)
	assert.Empty(t, grant.Session.Attributes)
	assert.Equal(t, grant.Token, ok(c.Create(ctx, login)).must(t).Token)

	require.NoError(t, c.Logout(ctx, grant.Token))
	require.ErrorIs(t, errorOf(c.Create(ctx, login)), client.ErrSessionEnded)
	err := errorOf(c.Create(ctx, client.NewSession{UserID: user, Replaces: grant.Token, RequireReplaced: true}))
	require.ErrorIs(t, err, client.ErrSessionNotFound)
	require.NotErrorIs(t, err, client.ErrSessionReplaced)
}

func useImport(t *testing.T, c *client.Client) {
	t.Helper()
	ctx := t.Context()
	foreign := client.ForeignSession{
		Token: strings.Repeat("x", 512), UserID: user, Policy: "admin", Attributes: map[string]any{"cart": 1},
		Client: client.Device{IP: "203.0.113.7"}, CreatedAt: time.Now().Add(-time.Minute).Truncate(time.Second), IdleTimeoutSeconds: 500,
		AuthenticatedAt: anHourAgo(), AuthMethods: []string{"pwd"}, Upstream: provider, EventAttributes: client.EventAttributesFinal,
		LastSeenAt: time.Now(), LifetimeSeconds: 700, RememberSeconds: 700, Namespace: "shop", Label: "old",
	}
	session := ok(c.Import(ctx, foreign)).must(t)
	assert.Equal(t,
		[]any{foreign.AuthenticatedAt, foreign.AuthMethods, provider}, []any{session.AuthenticatedAt, session.AuthMethods, session.Upstream})
	assert.True(t, foreign.CreatedAt.Equal(session.CreatedAt))
	assert.Equal(t, session.ID, ok(c.Import(ctx, foreign)).must(t).ID)
	assert.Equal(t, session.ID, ok(c.Validate(ctx, foreign.Token)).must(t).ID)
	require.ErrorIs(t, errorOf(c.Import(ctx, client.ForeignSession{Token: foreign.Token, UserID: "bob"})), client.ErrTokenInUse)
	require.NoError(t, c.Logout(ctx, foreign.Token))
	require.ErrorIs(t, errorOf(c.Import(ctx, foreign)), client.ErrSessionEnded)

	foreign.Token = strings.Repeat("y", 16)
	require.NoError(t, c.CancelImport(ctx, foreign.Token))
	require.ErrorIs(t, errorOf(c.Import(ctx, foreign)), client.ErrSessionEnded)
}

func useRevocation(t *testing.T, c *client.Client) {
	t.Helper()
	ctx := t.Context()
	login := func() string { return ok(c.Create(ctx, client.NewSession{UserID: user})).must(t).Session.ID }
	first, second, third := login(), login(), login()
	login()

	require.NoError(t, c.Revoke(ctx, first))
	require.NoError(t, c.Revoke(ctx, first))
	displaced := ok(c.Create(ctx, client.NewSession{UserID: user})).must(t)
	require.NoError(t, c.Displace(ctx, displaced.Session.ID))
	assert.True(t, ok(c.ReadBrowser(ctx, client.BrowserRead{Cookies: []string{displaced.Token}})).must(t).Displaced)
	require.ErrorIs(t, c.RevokeUserSession(ctx, "bob", second), client.ErrSessionNotFound)
	require.NoError(t, c.RevokeUserSession(ctx, user, second))
	require.ErrorIs(t, errorOf(c.RevokeOthers(ctx, user, "")), client.ErrInvalid)
	assert.Equal(t, 1, ok(c.RevokeOthers(ctx, user, third)).must(t))
	assert.Equal(t, third, ok(c.Session(ctx, third)).must(t).ID)
	assert.Equal(t, 1, ok(c.RevokeAll(ctx, user)).must(t))

	login()
	assert.Equal(t, 1, ok(c.LockUser(ctx, user, "password reset", time.Hour-time.Millisecond)).must(t))
	lock := ok(c.UserLock(ctx, user)).must(t)
	assert.Equal(t, client.Lock{UserID: user, Reason: "password reset", LockedAt: lock.LockedAt, ExpiresAt: lock.LockedAt.Add(time.Hour)}, lock)
	assert.Zero(t, ok(c.LockUser(ctx, user, "", 0)).must(t))
	assert.Zero(t, ok(c.UserLock(ctx, user)).must(t).ExpiresAt)
	require.NoError(t, c.UnlockUser(ctx, user))
	require.ErrorIs(t, errorOf(c.UserLock(ctx, user)), client.ErrNotFound)
}

func useUpstream(t *testing.T, c *client.Client) {
	t.Helper()
	ctx := t.Context()
	login := client.NewSession{
		UserID: "carol", Attributes: map[string]any{"secret": 1}, EventAttributes: client.EventAttributesNone,
		AuthenticatedAt: anHourAgo(), AuthMethods: []string{"pwd", "otp"}, Upstream: provider,
	}
	session := ok(c.Create(ctx, login)).must(t).Session
	assert.Equal(t,
		[]any{"default", "default", login.AuthenticatedAt, provider},
		[]any{session.Realm, session.Application, session.AuthenticatedAt, session.Upstream})
	assert.ElementsMatch(t, login.AuthMethods, session.AuthMethods)
	login.Upstream.SID = "second"
	ok(c.Create(ctx, login)).must(t)

	require.ErrorIs(t, errorOf(c.RevokeUpstream(ctx, client.Upstream{Issuer: provider.Issuer})), client.ErrInvalid)
	assert.Equal(t, 1, ok(c.RevokeUpstream(ctx, client.Upstream{Issuer: provider.Issuer, SID: "first"})).must(t))
	assert.Equal(t, 1, ok(c.RevokeUpstream(ctx, client.Upstream{Issuer: provider.Issuer, Subject: user})).must(t))
	events := ok(collect(c.UserEvents(ctx, "carol"))).must(t)
	ending := events[len(events)-1].Data
	assert.Equal(t, []any{"default", "upstream", []string{"secret"}}, []any{ending.Realm, ending.Reason, ending.WithheldAttributes})
}

func useBrowser(t *testing.T, c *client.Client) {
	t.Helper()
	ctx := t.Context()
	first := client.BrowserCommit{Intent: client.IntentSave, Namespace: "shop", Set: map[string]any{"shop:cart": 1}, Nonce: rand.Text()}
	first.LifetimeSeconds, first.RememberSeconds, first.NoTouch = 700, 700, true
	visitor := ok(c.CommitBrowser(ctx, first)).must(t)
	require.NoError(t, visitor.Err())
	assert.Equal(t, []string{client.OutcomeSaved, client.CookieSet, client.StateVisitor}, []string{visitor.Outcome, visitor.Cookie.Action, visitor.State})
	assert.Equal(t, visitor.Cookie.Value, ok(c.CommitBrowser(ctx, first)).must(t).Cookie.Value, "a repeat gives the same session")

	device := client.Device{IP: "203.0.113.7", UserAgent: "test"}
	login := ok(c.CommitBrowser(ctx, client.BrowserCommit{
		Intent: client.IntentLogin, Cookies: []string{visitor.Cookie.Value}, SharedLogin: true, Namespace: "shop", NoCarry: true,
		UserID: "dave", Policy: "admin", IdleTimeoutSeconds: 500, AbsoluteTimeoutSeconds: 900, Set: map[string]any{"shop:a": 1},
		AuthenticatedAt: anHourAgo(), AuthMethods: []string{"pwd"}, Upstream: provider, Client: device, EventAttributes: client.EventAttributesAll,
	})).must(t)
	assert.Equal(t, client.Attributes{"shop:a": []byte("1")}, login.Session.Attributes)
	assert.Equal(t, []any{900, 500, device}, []any{login.Cookie.MaxAge, login.Session.IdleTimeoutSeconds, login.Session.Client})

	read := client.BrowserRead{Cookies: []string{"junk", login.Cookie.Value}, Namespace: "blog", NoTouch: true}
	assert.Equal(t, client.StateNone, ok(c.ReadBrowser(ctx, read)).must(t).State)
	read.SharedLogin = true
	view := ok(c.ReadBrowser(ctx, read)).must(t)
	assert.Equal(t,
		client.BrowserView{State: client.StateUser, Session: login.Session, Cookie: login.Cookie.Value, Shared: true, Visit: view.Visit}, view)

	save := client.BrowserCommit{Intent: client.IntentSave, Visit: login.Visit, Namespace: "shop", Remove: []string{"shop:a"}, ResendCookie: true}
	stale := save
	stale.IfVersion = login.Session.Version + 1
	require.ErrorIs(t, errorOf(c.CommitBrowser(ctx, stale)), client.ErrVersionMismatch)
	saved := ok(c.CommitBrowser(ctx, save)).must(t)
	assert.Equal(t, login.Cookie.Value, saved.Cookie.Value)
	assert.Empty(t, saved.Session.Attributes)
	renewed := ok(c.CommitBrowser(ctx, client.BrowserCommit{Intent: client.IntentRenew, Visit: saved.Visit, Namespace: "shop", Label: "a b"})).must(t)
	assert.Equal(t, []client.Session{renewed.Session}, ok(c.Labelled(ctx, "a b")).must(t))
	assert.Equal(t, renewed.Session.ID, ok(c.WatchBrowser(ctx, saved.Session.ID, true)).must(t))
	require.ErrorIs(t, ok(c.CommitBrowser(ctx, save)).must(t).Err(), client.ErrSessionReplaced)

	logout := ok(c.CommitBrowser(ctx, client.BrowserCommit{Intent: client.IntentLogout, Visit: saved.Visit, Namespace: "shop"})).must(t)
	assert.Equal(t, client.CookieClear, logout.Cookie.Action)
	require.ErrorIs(t, errorOf(c.WatchBrowser(ctx, saved.Session.ID, false)), client.ErrSessionNotFound)
	assert.Equal(t, 86400, ok(c.CheckLifetime(ctx, "", 86400)).must(t).IdleTimeoutSeconds)
	unknown := client.BrowserCommit{Intent: client.IntentLogin, UserID: "dave", Policy: "absent"}
	require.ErrorIs(t, errorOf(c.CommitBrowser(ctx, unknown)), client.ErrUnknownPolicy)
}

func usePages(t *testing.T, c *client.Client) {
	t.Helper()
	ctx := t.Context()
	created := make([]client.Session, 130)
	for i := range created {
		created[i] = ok(c.Create(ctx, client.NewSession{UserID: "many"})).must(t).Session
	}
	sessions := ok(collect(c.UserSessions(ctx, "many"))).must(t)
	events := ok(collect(c.UserEvents(ctx, "many"))).must(t)
	require.Len(t, sessions, len(created))
	require.Len(t, events, len(created))
	for i, session := range created {
		assert.Equal(t, session, sessions[len(created)-1-i])
		assert.Equal(t, &session, events[i].Data.Session)
	}
	for session := range c.UserSessions(ctx, "many") {
		assert.Equal(t, sessions[0], session)
		break
	}
}

func useSubscriptions(t *testing.T, c *client.Client) {
	t.Helper()
	ctx := t.Context()
	types := []string{client.UserLocked, client.UserUnlocked}
	subscription := ok(c.PutSubscription(ctx, "locks", client.NewSubscription{Types: types, From: client.FromOldest})).must(t)
	assert.Equal(t, types, subscription.Types)
	assert.Positive(t, subscription.Backlog)
	assert.Equal(t, subscription, ok(c.Subscription(ctx, "locks")).must(t))
	assert.Equal(t, []client.Subscription{subscription}, ok(c.Subscriptions(ctx)).must(t))

	batch := ok(c.Pull(ctx, "locks", 1, 30*time.Second)).must(t)
	require.Len(t, batch.Events, 1)
	assert.Equal(t, "password reset", batch.Events[0].Data.Reason)
	require.NoError(t, c.Ack(ctx, "locks", batch.AckToken))
	require.ErrorIs(t, c.Ack(ctx, "locks", batch.AckToken), client.ErrInvalid)

	var rest []string
	for batch, err := range c.Consume(ctx, "locks", 1) {
		require.NoError(t, err)
		if rest = append(rest, batch.Events[0].Type); len(rest) == 2 {
			break
		}
	}
	assert.Equal(t, types, rest)
	assert.Positive(t, ok(c.Subscription(ctx, "locks")).must(t).Backlog, "the batch at the break is not acknowledged")

	require.NoError(t, c.DeleteSubscription(ctx, "locks"))
	require.ErrorIs(t, errorOf(collect(c.Consume(ctx, "locks", 0))), client.ErrNotFound)
}

func useStream(t *testing.T, c *client.Client) {
	t.Helper()
	ctx := t.Context()
	require.ErrorIs(t, errorOf(c.Stream(ctx, client.StreamFilter{Types: []string{"session.misspelt"}})), client.ErrInvalid)
	stream := ok(c.Stream(ctx, client.StreamFilter{UserID: user, Types: []string{client.SessionRotated, client.SessionRevoked}})).must(t)
	defer stream.Close()
	for _, name := range []string{"bob", user} {
		token := ok(c.Create(ctx, client.NewSession{UserID: name})).must(t).Token
		require.NoError(t, c.Logout(ctx, ok(c.Rotate(ctx, token, 0)).must(t).Token))
	}

	var got []string
	for event, err := range stream.Events() {
		if err != nil {
			require.ErrorIs(t, err, client.ErrUnavailable)
		} else if got = append(got, event.Type+" "+event.Data.UserID); len(got) == 2 {
			stream.Close()
		}
	}
	assert.Equal(t, []string{"session.rotated " + user, "session.revoked " + user}, got)
}
