package clients

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/client"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func useRemarks(t *testing.T, plain *client.Client) {
	t.Helper()
	const name, operator, note = "remarked", "zoë+ann@example.com", "ticket #47 & 11;\n100%"
	ctx, c := t.Context(), plain.WithRemark(operator, note)
	upstream, imported := client.Upstream{Issuer: provider.Issuer, SID: name}, strings.Repeat("r", 16)
	login := func() client.Grant {
		return ok(c.Create(ctx, client.NewSession{UserID: name, Upstream: upstream})).must(t)
	}
	newest := func() []string {
		history := ok(c.UserHistory(ctx, name, client.HistoryQuery{NewestFirst: true, Limit: 1})).must(t)
		return []string{history.Events[0].Data.Operator, history.Events[0].Data.Note}
	}
	for i, call := range []func() error{
		func() error { return c.Revoke(ctx, login().Session.ID) },
		func() error { return c.Displace(ctx, login().Session.ID) },
		func() error { return c.RevokeUserSession(ctx, name, login().Session.ID) },
		func() error { login(); return errorOf(c.RevokeOthers(ctx, name, login().Session.ID)) },
		func() error { return errorOf(c.RevokeAll(ctx, name)) },
		func() error { login(); return errorOf(c.RevokeUpstream(ctx, upstream)) },
		func() error {
			ok(c.Import(ctx, client.ForeignSession{Token: imported, UserID: name})).must(t)
			return c.CancelImport(ctx, imported)
		},
		func() error { return errorOf(c.LockUser(ctx, name, "", 0)) },
		func() error { return c.UnlockUser(ctx, name) },
		func() error { return errorOf(c.EraseUser(ctx, name)) },
	} {
		require.NoError(t, call(), "call %d", i)
		assert.Equal(t, []string{operator, note}, newest(), "call %d", i)
	}

	require.NoError(t, c.Logout(ctx, login().Token))
	assert.Equal(t, []string{"", ""}, newest())
	require.NoError(t, plain.Revoke(ctx, login().Session.ID))
	assert.Equal(t, []string{"", ""}, newest(), "the first client stays as it was")
	require.NoError(t, c.WithRemark("", "another").Revoke(ctx, login().Session.ID))
	assert.Equal(t, []string{"", "another"}, newest())
	require.ErrorIs(t, c.WithRemark("two\nlines", "").UnlockUser(ctx, name), client.ErrInvalid)
}

func useErasure(t *testing.T, c *client.Client) {
	t.Helper()
	ctx, name := t.Context(), "erased/"+user
	session := ok(c.Create(ctx, client.NewSession{UserID: name, Attributes: map[string]any{"a": 1}})).must(t).Session
	assert.Equal(t, 1, ok(c.EraseUser(ctx, name)).must(t))

	first := ok(c.UserHistory(ctx, name, client.HistoryQuery{NewestFirst: true, Limit: 2})).must(t)
	require.Len(t, first.Events, 2)
	assert.Equal(t, client.UserErased, first.Events[0].Type)
	assert.NotZero(t, first.CompleteSince)
	assert.False(t, first.CompleteSince.After(session.CreatedAt))
	last := ok(c.UserHistory(ctx, name, client.HistoryQuery{NewestFirst: true, Cursor: first.NextCursor})).must(t)
	require.Len(t, last.Events, 1)
	assert.Empty(t, last.NextCursor)
	assert.True(t, last.Events[0].Data.Erased)
	assert.Empty(t, last.Events[0].Data.Session.Attributes)
	assert.Equal(t, last.Events[0], ok(c.UserHistory(ctx, name, client.HistoryQuery{})).must(t).Events[0])
}

func useLocks(t *testing.T, c *client.Client) {
	t.Helper()
	ctx := t.Context()
	assert.Empty(t, ok(collect(c.Locks(ctx))).must(t))
	var want []client.Lock
	for i := 100; i < 210; i++ { // more than a page; of locks that begin together, the greater id comes first
		ok(c.LockUser(ctx, strconv.Itoa(i), "fraud", 0)).must(t)
		want = append(want, ok(c.UserLock(ctx, strconv.Itoa(i))).must(t))
	}
	slices.Reverse(want)
	assert.Equal(t, want, ok(collect(c.Locks(ctx))).must(t))
}

func TestAnInspectorGetsTheAttributesNames(t *testing.T) {
	t.Parallel()
	const key = "the-key-of-the-support-desk-in-tests"
	api := startAPI(t, "--api-keys-file", harness.File(t, "- {name: desk, key: "+key+", scopes: [inspect]}"))
	id := api.Login(harness.Object{"attributes": harness.Object{"cart": 1}}).Session.ID
	api.Key = key
	session := ok(connect(t, api).Session(t.Context(), id)).must(t)
	assert.Empty(t, session.Attributes)
	assert.Equal(t, []string{"cart"}, session.WithheldAttributes)
}
