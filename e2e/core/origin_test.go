package core

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

const provider = "https://id.example.com/realms/a b"

func upstreamPath(subject, sid string) string {
	query := url.Values{"issuer": {provider}}
	for name, value := range map[string]string{"subject": subject, "sid": sid} {
		if value != "" {
			query.Set(name, value)
		}
	}
	return "/v1/upstream/sessions?" + query.Encode()
}

func TestASessionKnowsHowItWasEarned(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	plain := api.Login(alice).Session
	assert.Equal(t, []any{"default", "default", plain.CreatedAt}, []any{plain.Realm, plain.Application, plain.AuthenticatedAt})
	assert.Zero(t, api.Login(object{}).Session.AuthenticatedAt)

	earlier, upstream := plain.CreatedAt.Add(-time.Hour), object{"issuer": provider, "subject": "zoë", "sid": "1"}
	grant := api.Login(object{"userId": "alice", "authenticatedAt": earlier, "authMethods": []string{"pwd", "otp"}, "upstream": upstream})
	changed := api.Login(object{"userId": "alice", "replaces": grant.Token, "requireReplaced": true})
	for _, session := range []harness.Session{grant.Session, api.Validate(changed.Token).Session()} {
		assert.Equal(t, earlier, session.AuthenticatedAt, "a change of privilege is no authentication")
		assert.Equal(t, []string{"pwd", "otp"}, session.AuthMethods)
		assert.Equal(t, []string{provider, "zoë", "1"}, []string{session.Upstream.Issuer, session.Upstream.Subject, session.Upstream.SID})
	}
	again := api.Login(object{"userId": "alice", "replaces": changed.Token}).Session
	assert.Empty(t, again.AuthMethods, "a new login has only what it proves")
	assert.Equal(t, again.CreatedAt, again.AuthenticatedAt)

	for cause, body := range map[string]object{
		"need a userId":        {"authMethods": []string{"pwd"}},
		"is in the future":     {"userId": "bob", "authenticatedAt": store.Now().Add(time.Hour)},
		"authMethods[1]":       {"userId": "bob", "authMethods": []string{"pwd", ""}},
		"subject, sid or both": {"userId": "bob", "upstream": object{"issuer": provider}},
		"issuer":               {"userId": "bob", "upstream": object{"sid": "1"}},
		"control character":    {"userId": "bob", "upstream": object{"issuer": provider, "sid": "1\x00"}},
		"eventAttributes":      {"userId": "bob", "eventAttributes": "some"},
	} {
		assert.Contains(t, api.Create(body).WantInvalid().Detail, cause)
	}
	assert.Empty(t, api.Sessions("bob"))
}

func TestSessionsEndByTheirUpstream(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		login := func(user, issuer, subject, sid string) object {
			return object{"userId": user, "upstream": object{"issuer": issuer, "subject": subject, "sid": sid}}
		}
		app, imported := shop(t, api), login("alice", provider, "7", "c")
		imported["token"] = "another-systems-token"
		api.Post("/v1/sessions/import", imported).Want(201)
		renewed := app.grant(app.read(app.grant(view{}, intent("login", login("alice", provider, "7", "a")))), intent("renew", nil))
		otherUser, otherSID := api.Login(login("bob", provider, "7", "a")).Token, api.Login(login("alice", provider, "7", "b")).Token
		kept := []string{api.Login(alice).Token, api.Login(login("alice", provider+"/", "7", "a")).Token, api.Login(login("alice", provider, "a", "7")).Token}

		api.Delete(upstreamPath("", "")).WantInvalid()
		api.Delete("/v1/upstream/sessions?subject=7").WantInvalid()
		api.Delete(upstreamPath("7", "") + "&sid=").WantInvalid()
		assert.Zero(t, api.Delete(upstreamPath("8", "a")).Revoked())
		assert.Equal(t, 2, api.Delete(upstreamPath("", "a")).Revoked())
		requireEnded(t, api, renewed, otherUser)
		assert.Equal(t, 1, api.Delete(upstreamPath("7", "b")).Revoked())
		assert.Equal(t, 1, api.Delete(upstreamPath("7", "")).Revoked())
		requireEnded(t, api, otherSID, "another-systems-token")
		for _, token := range kept {
			api.Validate(token).Want(200)
		}
		assert.Equal(t, "upstream", api.History("bob")[1].Data.Reason)

		api.Delete("/v1/users/alice/sessions").Want(200)
		store.Janitor()
		assert.NoError(t, store.AwaitOnlyMarkers(harness.Patience))
		harness.Await(t, "the links to go", func() bool { return len(store.Keys("o:*")) == 0 })
	})
}

func TestAnUpstreamLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	login := func(user, sid string) object {
		return object{"userId": user, "upstream": object{"issuer": provider, "subject": user, "sid": sid}}
	}
	api.Put("/v1/users/bob/lock", object{}).Want(200)
	api.Create(login("bob", "refused")).Want(403)
	api.Delete("/v1/users/bob/lock").Want(204)
	assert.Empty(t, store.Leftovers())

	store.Janitor()
	expiring := login("alice", "expires")
	expiring["idleTimeoutSeconds"] = 1
	api.Login(expiring)
	api.Logout(api.Login(login("alice", "logs out")).Token).Want(204)
	store.RequireClean()

	// A repeat adds no link, and the janitor's removal of an old id leaves the renewed session within reach.
	app, item := shop(t, api), intent("login", login("alice", "renews"))
	app.grant(view{}, item)
	renewed := app.grant(app.read(app.grant(view{}, item)), intent("renew", nil))
	harness.Await(t, "one session in each link", func() bool {
		links := store.Keys("o:*")
		return len(links) == 2 && store.Redis.Client.ZCard(t.Context(), links[0]).Val()+store.Redis.Client.ZCard(t.Context(), links[1]).Val() == 2
	})
	assert.Equal(t, 1, api.Delete(upstreamPath("", "renews")).Revoked())
	requireEnded(t, api, renewed)
}
