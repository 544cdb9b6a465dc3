package core

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

const refreshToken = "a-refresh-token-of-the-provider"

func TestAPrivateSessionsValuesDoNotOutliveIt(t *testing.T) {
	t.Parallel()
	withPartitions(t, func(t *testing.T, store *harness.Store, api harness.API) {
		app, secret := shop(t, api), object{"shop:secret": refreshToken}
		for name, end := range map[string]func(token string){
			"logout":     func(token string) { app.commit(app.read(token), intent("logout", nil)) },
			"revoke-all": func(string) { api.Delete("/v1/users/alice/sessions").Want(200) },
			"next user":  func(token string) { app.grant(app.read(token), intent("login", bob)) },
			"plain create": func(token string) {
				api.Logout(api.Login(object{"userId": "alice", "replaces": token}).Token).Want(204)
			},
			"expiry": func(token string) {
				store.AwaitTime(app.commit(app.read(token), intent("save", object{"idleTimeoutSeconds": 1})).Session.ExpiresAt)
				api.Logout(token).Want(204)
			},
		} {
			read := app.read(app.grant(app.read(app.visitor()), intent("login", object{"userId": "alice", "set": secret})))
			app.commit(read, intent("save", object{"set": secret, "remove": []string{"shop:cart"}}))
			token := app.grant(read, intent("renew", object{"set": secret}))
			require.Contains(t, contents(t, store), refreshToken)
			end(token)
			assert.NotContains(t, contents(t, store), refreshToken, name)
		}

		history := api.History("alice")
		assert.Contains(t, history[0].Data.WithheldAttributes, "shop:secret")
		for _, event := range history {
			if event.Data.Attributes["shop:cart"] == "null" {
				assert.Equal(t, []string{"shop:secret"}, event.Data.WithheldAttributes)
				return
			}
		}
		t.Error("no event shows the removal")
	})
}

func TestAPrivateVisitorStaysPrivateAfterAPlainLogin(t *testing.T) {
	t.Parallel()
	withPartitions(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		visitor := api.Login(object{"attributes": object{"secret": refreshToken}, "eventAttributes": "none"}).Token
		grant := api.Login(object{"userId": "alice", "replaces": visitor})
		require.True(t, grant.Carried)
		api.Logout(grant.Token).Want(204)
		assert.NotContains(t, string(api.Get("/v1/users/alice/events").Body), refreshToken)
	})
}

func TestOnlyTheApplicationThatAsksGetsItsFinalState(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	finalState := func(token string) attributes {
		api.Logout(token).Want(204)
		history := api.History("alice")
		for _, event := range history {
			if !event.Ends() {
				assert.NotContains(t, fmt.Sprint(event.Data.Attributes, event.Data.Session), "[1]", "only an end event shows values")
			}
		}
		return history[len(history)-1].Data.Session.Attributes
	}
	assert.Equal(t, theCart, finalState(api.Login(object{"userId": "alice", "attributes": object{"shop:cart": []int{1}}, "eventAttributes": "final"}).Token))

	listener, other := adapter{t, api.Client, "shop", true}, adapter{t, api.Client, "shopping", true}
	save := func() object {
		return intent("save", object{"set": object{"shop:cart": []int{1}}, "eventAttributes": "final"})
	}
	login := func() object {
		return intent("login", object{"userId": "alice", "set": object{"shopping:secret": refreshToken}})
	}
	assert.Equal(t, theCart, finalState(other.grant(other.read(listener.grant(view{}, save())), login())), "it asked before another's login")
	token := other.grant(view{}, login())
	listener.commit(listener.read(token), save())
	assert.Equal(t, theCart, finalState(token), "it asked after another's login")
}

func TestABrowsersTokensAreStoredSealed(t *testing.T) {
	t.Parallel()
	withPartitions(t, func(t *testing.T, store *harness.Store, api harness.API) {
		app, imported := shop(t, api), "s%3Aanother-systems-token"
		api.Post("/v1/sessions/import", object{"token": imported}).Want(201)
		visitor := app.visitor()
		header := "a=" + visitor + "; a=" + imported
		app.commit(app.read(visitor, imported), intent("save", object{"set": object{"shop:request": object{"Cookie": []string{header}}}}))

		token := visitor
		for _, item := range []object{intent("login", alice), intent("renew", nil), intent("save", object{"resendCookie": true})} {
			for _, held := range []string{visitor, imported} {
				assert.NotContains(t, contents(t, store), held)
			}
			token = app.grant(app.read(token), item)
			assert.Contains(t, app.read(token).Session.Attributes["shop:request"], header, "the application gets back what it stored")
		}

		// Users know their own cookies, so they can type what looks sealed.
		typed := api.Validate(token).Session().Attributes["shop:request"]
		require.Contains(t, typed, "sojourn-sealed(")
		echoed := app.commit(app.read(token), intent("save", object{"set": object{"shop:typed": json.RawMessage(typed)}}))
		assert.Equal(t, typed, echoed.Session.Attributes["shop:typed"])
		token = app.grant(echoed.view, intent("renew", nil))
		assert.Equal(t, typed, app.read(token).Session.Attributes["shop:typed"])
		named := only[committed](app, commitPath, intent("save", object{"cookies": []string{token}, "set": object{"shop:" + token: 1}}))
		require.NotNil(t, named.Error)
		assert.Contains(t, named.Error.Detail, "name holds the session's token")

		// A cookie may spell anything, and must not be able to break a value.
		digits := strings.Repeat("1", 16)
		saved := app.commit(app.read(token, digits), intent("save", object{"set": object{"shop:" + digits: []any{1111111111111111, "\x11" + digits}}}))
		assert.Equal(t, `[`+digits+`,"\u0011`+digits+`"]`, saved.Session.Attributes["shop:"+digits])
	})
}
