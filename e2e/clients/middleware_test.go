package clients

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/client"
	"github.com/sojourn-sessions/sojourn/client/middleware"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// application has a route for each part of the middleware. Each answers with the user it ends up with.
type application struct{ mux *http.ServeMux }

func newApplication(t *testing.T, c *client.Client, options middleware.Options) application {
	t.Helper()
	sessions := ok(middleware.New(c, options)).must(t)
	do := func(action func(http.ResponseWriter, *http.Request) error) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := action(w, r); err != nil {
				middleware.WriteError(w, r, err)
				return
			}
			session, _ := sessions.Current(r)
			w.Header().Set("User", session.UserID)
		})
	}
	nothing := do(func(http.ResponseWriter, *http.Request) error { return nil })
	login := do(func(w http.ResponseWriter, r *http.Request) error {
		return sessions.Login(w, r, client.NewSession{UserID: r.FormValue("user"), Policy: r.FormValue("policy")})
	})
	mux := http.NewServeMux()
	mux.Handle("/", sessions.Load(nothing))
	mux.Handle("/account", sessions.Load(sessions.Require(nothing)))
	mux.Handle("/admin", sessions.Require(nothing, "admin"))
	mux.Handle("/login", login)
	mux.Handle("/loaded/login", sessions.Load(login))
	mux.Handle("/remembered/login", do(func(w http.ResponseWriter, r *http.Request) error {
		return sessions.LoginAndRemember(w, r, client.NewSession{UserID: r.FormValue("user")})
	}))
	mux.Handle("/privilege", do(func(w http.ResponseWriter, r *http.Request) error {
		return sessions.ChangePrivilege(w, r, client.NewSession{Policy: r.FormValue("policy")})
	}))
	mux.Handle("/logout", do(sessions.Logout))
	mux.Handle("/logout-everywhere", sessions.Load(do(sessions.LogoutEverywhere)))
	mux.Handle("/cart", sessions.Load(do(func(w http.ResponseWriter, r *http.Request) error {
		return sessions.Patch(w, r, client.Patch{Attributes: map[string]any{r.FormValue("item"): true, "gone": nil}})
	})))
	return application{mux}
}

type answer struct {
	status int
	header http.Header
	cookie *http.Cookie // nil unless one was set
}

func (a application) visit(path string, cookie *http.Cookie) answer {
	request := httptest.NewRequest(http.MethodPost, path, nil)
	request.Header.Set("User-Agent", "\xff"+strings.Repeat("é", 9000))
	if cookie != nil {
		request.AddCookie(cookie)
	}
	response := httptest.NewRecorder()
	a.mux.ServeHTTP(response, request)
	set, _ := http.ParseSetCookie(response.Header().Get("Set-Cookie"))
	return answer{response.Code, response.Header(), set}
}

func TestLoginReplacesTheCookieAndKeepsTheCart(t *testing.T) {
	t.Parallel()
	api := startAPI(t)
	app := newApplication(t, connect(t, api), middleware.Options{})
	assert.Nil(t, app.visit("/", nil).cookie, "looking starts no session")

	visitor := app.visit("/cart?item=map", nil).cookie
	assert.Nil(t, app.visit("/cart?item=compass", visitor).cookie)
	assert.Equal(t, 401, app.visit("/account", visitor).status)
	assert.Equal(t, 500, app.visit("/login?user=", visitor).status)

	login := app.visit("/loaded/login?user=alice", visitor)
	assert.Equal(t, "__Host-session="+login.cookie.Value+"; Path=/; HttpOnly; Secure; SameSite=Lax", login.cookie.Raw)
	assert.Equal(t, "no-store", login.header.Get("Cache-Control"))
	assert.Equal(t, "alice", login.header.Get("User"))
	session := api.Peek(login.cookie.Value).Session()
	assert.Equal(t, harness.Attributes{"map": "true", "compass": "true"}, session.Attributes)
	assert.Equal(t, "192.0.2.1", session.Client.IP)
	assert.Equal(t, "\ufffd"+strings.Repeat("é", 254), session.Client.UserAgent)

	account := app.visit("/account", login.cookie)
	assert.Equal(t, http.Header{"User": {"alice"}, "Vary": {"Cookie"}, "Cache-Control": {"no-store"}}, account.header)

	late := app.visit("/", visitor)
	assert.Equal(t, 200, late.status)
	assert.Empty(t, late.header.Get("User"), "the token from before the login is worth nothing")
	assert.Nil(t, late.cookie, "a late request leaves the new cookie alone")
}

func TestAPatchMayNameAVersionOrOnlyAskForASession(t *testing.T) {
	t.Parallel()
	api := startAPI(t)
	sessions := ok(middleware.New(connect(t, api), middleware.Options{})).must(t)
	token := serve(sessions, "", func(w http.ResponseWriter, r *http.Request) {
		set := func(name string, value any, version int64) error {
			return sessions.Patch(w, r, client.Patch{Attributes: map[string]any{name: value}, IfVersion: version})
		}
		require.ErrorIs(t, set("count", 1, 1), client.ErrSessionNotFound)
		require.NoError(t, sessions.Patch(w, r, client.Patch{}))
		made, live := sessions.Current(r)
		require.True(t, live)

		require.NoError(t, set("count", 1, made.Version))
		require.ErrorIs(t, set("count", 2, made.Version), client.ErrVersionMismatch)
		require.NoError(t, set("gone", 1, 0))
		require.NoError(t, set("gone", (*int)(nil), 0), "whatever is null in JSON removes")
		current, _ := sessions.Current(r)
		require.NoError(t, set("count", 3, current.Version))
	})
	stored := api.Peek(token).Session()
	assert.Equal(t, harness.Attributes{"count": "3"}, stored.Attributes)

	serve(sessions, token, func(w http.ResponseWriter, r *http.Request) {
		patch := client.Patch{Attributes: map[string]any{"header": r.Header.Get("Cookie")}, IfVersion: int64(stored.Version)}
		require.NoError(t, sessions.Patch(w, r, patch))
	})
	assert.NotContains(t, string(api.Get("/v1/sessions/"+stored.ID).Want(200).Body), token)
}

func TestEventsHoldValuesOnlyIfAsked(t *testing.T) {
	t.Parallel()
	api := startAPI(t)
	for option, want := range map[string][]int{"": {0, 0}, client.EventAttributesFinal: {0, 1}, client.EventAttributesAll: {1, 1}} {
		sessions := ok(middleware.New(connect(t, api), middleware.Options{EventAttributes: option})).must(t)
		user := "user-" + option
		api.Logout(logIn(t, sessions, "", client.NewSession{UserID: user, Attributes: map[string]any{"cart": 1}})).Want(204)
		var values []int
		for _, event := range api.History(user) {
			values = append(values, len(event.Data.Session.Attributes))
		}
		assert.Equal(t, want, values, "the values in the first event and in the last, with %q", option)
	}
}

func TestRequireChecksThePolicy(t *testing.T) {
	t.Parallel()
	api := startAPI(t)
	api.Put("/v1/policies/admin", harness.Object{}).Want(200)
	app := newApplication(t, connect(t, api), middleware.Options{})
	assert.Equal(t, 401, app.visit("/admin", nil).status)
	assert.Equal(t, 403, app.visit("/admin", app.visit("/login?user=alice", nil).cookie).status)
	assert.Equal(t, 200, app.visit("/admin", app.visit("/login?user=alice&policy=admin", nil).cookie).status)
}

func TestLogoutEndsSessionsAndClearsTheCookie(t *testing.T) {
	t.Parallel()
	api := startAPI(t)
	app := newApplication(t, connect(t, api), middleware.Options{})
	const cleared = "__Host-session=; Path=/; Max-Age=0; HttpOnly; Secure; SameSite=Lax"
	login := func() *http.Cookie { return app.visit("/login?user=alice", nil).cookie }
	first, second, third := login(), login(), login()

	assert.Nil(t, app.visit("/logout", nil).cookie)
	assert.Equal(t, cleared, app.visit("/logout", first).cookie.Raw)
	assert.Equal(t, 401, app.visit("/logout-everywhere", first).status)
	assert.Len(t, api.Sessions("alice"), 2)
	assert.Equal(t, cleared, app.visit("/logout-everywhere", second).cookie.Raw)
	assert.Equal(t, 401, app.visit("/account", third).status)
}

func TestOptionsShapeTheCookie(t *testing.T) {
	t.Parallel()
	api := startAPI(t)
	c := connect(t, api)
	app := newApplication(t, c, middleware.Options{
		Insecure: true, Persistent: true,
		ClientIP: func(*http.Request) string { return "203.0.113.7" },
		OnError: func(w http.ResponseWriter, r *http.Request, _ error) {
			http.Redirect(w, r, "/login", http.StatusSeeOther)
		},
	})
	cookie := app.visit("/login?user=alice", nil).cookie
	assert.Equal(t, "session="+cookie.Value+"; Path=/; Max-Age=43200; HttpOnly; SameSite=Lax", cookie.Raw)
	assert.Equal(t, "203.0.113.7", api.Peek(cookie.Value).Session().Client.IP)
	assert.Equal(t, 303, app.visit("/account", nil).status)

	app = newApplication(t, c, middleware.Options{Domain: "example.com", SameSite: http.SameSiteStrictMode})
	cookie = app.visit("/login?user=alice", nil).cookie
	assert.Equal(t, "__Secure-session="+cookie.Value+"; Path=/; Domain=example.com; HttpOnly; Secure; SameSite=Strict", cookie.Raw)
	assert.Equal(t, "example.com", app.visit("/logout", cookie).cookie.Domain)

	for want, options := range map[string]middleware.Options{
		"my session":          {CookieName: "my session"},
		"__Host-id":           {CookieName: "__Host-id", Insecure: true},
		"has a domain":        {CookieName: "__Host-id", Domain: "example.com"},
		"https://example.com": {Domain: "https://example.com"},
		"EventAttributes":     {EventAttributes: "some"},
		"SameSite=None":       {SameSite: http.SameSiteNoneMode, Insecure: true},
	} {
		require.ErrorContains(t, errorOf(middleware.New(c, options)), want)
	}
}

func TestTroubleNeitherLetsInNorLogsOut(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{Topology: redistest.Standalone})
	api := harness.NewStore(t, redis).API()
	app := newApplication(t, ok(client.New(client.Config{URL: api.Base, APIKey: api.Key})).must(t), middleware.Options{})
	cookie := &http.Cookie{Name: "__Host-session", Value: api.Login(harness.Object{"userId": "alice"}).Token}
	requireRefusals := func(app application, status int, paths ...string) {
		harness.Parallel(t, len(paths), len(paths), func(i int) {
			got := app.visit(paths[i], cookie)
			assert.Equal(t, status, got.status, paths[i])
			assert.Nil(t, got.cookie, paths[i])
			assert.NotContains(t, got.header, "User", paths[i])
		})
	}

	node := redis.Primaries(t)[0]
	node.Freeze()
	requireRefusals(app, 503, "/", "/account", "/cart?item=map", "/logout-everywhere")
	node.Thaw()
	harness.Await(t, "the cookie to work again", func() bool { return app.visit("/account", cookie).status == 200 })

	wrongKey := newApplication(t, connect(t, harness.API{Client: api.WithKey("wrong")}), middleware.Options{})
	requireRefusals(wrongKey, 503, "/", "/account", "/logout")
	api.Kill()
	requireRefusals(app, 503, "/account", "/logout", "/login?user=alice")
}
