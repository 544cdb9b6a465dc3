package clients

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/client"
	"github.com/sojourn-sessions/sojourn/client/middleware"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// Double clicks, late requests and duplicate cookies are in e2e/adapters, whose suite runs against the middleware too.

// forgetful is a transport that loses the answer to its first request.
type forgetful struct{ lost bool }

func (f *forgetful) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil || f.lost {
		return response, err
	}
	f.lost = true
	_ = response.Body.Close()
	return nil, io.ErrUnexpectedEOF
}

func TestACreateWhoseAnswerIsLostGivesOneSession(t *testing.T) {
	t.Parallel()
	api := startAPI(t)
	c := ok(client.New(client.Config{URL: api.Base, APIKey: api.Key, Timeout: harness.Patience, Transport: &forgetful{}})).must(t)
	visitor := api.Login(harness.Object{"attributes": harness.Object{"cart": 1}}).Token
	grant := ok(c.Create(t.Context(), client.NewSession{UserID: "alice", Replaces: visitor, RequireReplaced: true})).must(t)
	assert.Equal(t, harness.Attributes{"cart": "1"}, api.Peek(grant.Token).Session().Attributes)
	assert.Len(t, api.Sessions("alice"), 1)
}

func TestRememberMeLastsForOneLogin(t *testing.T) {
	t.Parallel()
	app := newApplication(t, connect(t, startAPI(t)), middleware.Options{})
	cookie := app.visit("/remembered/login?user=alice", nil).cookie
	assert.Equal(t, 43200, cookie.MaxAge)
	cookie = app.visit("/privilege", cookie).cookie
	assert.Equal(t, 43200, cookie.MaxAge)
	cookie = app.visit("/login?user=alice", cookie).cookie
	assert.Zero(t, cookie.MaxAge)
	assert.Zero(t, app.visit("/privilege", cookie).cookie.MaxAge)
}

func TestAChangeOfPrivilegeIsNotALogin(t *testing.T) {
	t.Parallel()
	api := startAPI(t)
	api.Put("/v1/policies/admin", harness.Object{}).Want(200)
	app := newApplication(t, connect(t, api), middleware.Options{})
	visitor := app.visit("/cart?item=map", nil).cookie
	assert.Equal(t, 401, app.visit("/privilege?policy=admin", visitor).status)

	plain := app.visit("/login?user=alice", visitor).cookie
	admin := app.visit("/privilege?policy=admin", plain).cookie
	assert.Equal(t, 401, app.visit("/account", plain).status)
	admin = app.visit("/privilege", admin).cookie
	assert.Equal(t, 200, app.visit("/admin", admin).status, "the policy stays unless another is named")
	assert.Equal(t, harness.Attributes{"map": "true"}, api.Peek(admin.Value).Session().Attributes)

	api.Delete("/v1/users/alice/sessions").Want(200)
	assert.Equal(t, 401, app.visit("/privilege", admin).status)
	assert.Empty(t, api.Sessions("alice"))
}

// serve runs a handler behind Load, for a browser with this token. It returns the token that the answer sets, if any.
func serve(sessions *middleware.Sessions, token string, handler http.HandlerFunc) string {
	request, response := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder()
	request.AddCookie(&http.Cookie{Name: "__Host-session", Value: token})
	sessions.Load(handler).ServeHTTP(response, request)
	return harness.TokenPattern.FindString(response.Header().Get("Set-Cookie"))
}

// logIn returns the token of a login from a browser that had this one.
func logIn(t *testing.T, sessions *middleware.Sessions, token string, session client.NewSession) string {
	t.Helper()
	return serve(sessions, token, func(w http.ResponseWriter, r *http.Request) { require.NoError(t, sessions.Login(w, r, session)) })
}

func TestAChangeOfPrivilegeTakesWhatItIsGiven(t *testing.T) {
	t.Parallel()
	api := startAPI(t)
	c := connect(t, api)
	sessions := ok(middleware.New(c, middleware.Options{})).must(t)
	token := logIn(t, sessions, "", client.NewSession{
		UserID: "alice", AbsoluteTimeoutSeconds: 600, AuthMethods: []string{"pwd"}, Attributes: map[string]any{"cart": 1, "pending": true},
	})
	change := func(session client.NewSession) client.Session {
		token = serve(sessions, token, func(w http.ResponseWriter, r *http.Request) {
			require.NoError(t, sessions.ChangePrivilege(w, r, session))
		})
		return ok(c.Peek(t.Context(), token)).must(t)
	}
	before := ok(c.Peek(t.Context(), token)).must(t)

	after := change(client.NewSession{UserID: "alice", Policy: "default", Attributes: map[string]any{"role": "admin", "pending": nil}})
	assert.Equal(t, client.Attributes{"cart": []byte("1"), "role": []byte(`"admin"`)}, after.Attributes)
	assert.Equal(t, []any{before.AbsoluteExpiresAt, before.AuthMethods}, []any{after.AbsoluteExpiresAt, after.AuthMethods})

	after = change(client.NewSession{AbsoluteTimeoutSeconds: 100})
	assert.WithinDuration(t, after.LastSeenAt.Add(100*time.Second), after.AbsoluteExpiresAt, time.Second)

	after = change(client.NewSession{UserID: "bob"})
	assert.Equal(t, "bob", after.UserID)
	assert.Empty(t, after.Attributes, "another user gets nothing of the first")
	assert.Equal(t, []any{"alice", before.AuthMethods}, []any{after.Impersonator, after.AuthMethods}, "it is an impersonation")
	assert.Empty(t, api.Sessions("alice"))
}

func TestOnlyHelpersThatPromiseSomethingReportAnEndedSession(t *testing.T) {
	t.Parallel()
	api := startAPI(t)
	sessions := ok(middleware.New(connect(t, api), middleware.Options{})).must(t)
	type helper = func(http.ResponseWriter, *http.Request) error
	with := func(do func(http.ResponseWriter, *http.Request, client.NewSession) error, session client.NewSession) helper {
		return func(w http.ResponseWriter, r *http.Request) error { return do(w, r, session) }
	}
	patch := func(version int64) helper {
		return func(w http.ResponseWriter, r *http.Request) error {
			return sessions.Patch(w, r, client.Patch{Attributes: map[string]any{"a": 1}, IfVersion: version})
		}
	}
	for name, test := range map[string]struct {
		do   helper
		want error
	}{
		"Patch":                      {patch(0), nil},
		"Logout":                     {sessions.Logout, nil},
		"ChangeID":                   {sessions.ChangeID, nil},
		"Patch with IfVersion":       {patch(1), client.ErrSessionNotFound},
		"ChangePrivilege":            {with(sessions.ChangePrivilege, client.NewSession{}), client.ErrSessionNotFound},
		"Login with RequireReplaced": {with(sessions.Login, client.NewSession{UserID: "alice", RequireReplaced: true}), client.ErrSessionNotFound},
		"RecordSecondFactor": {
			func(w http.ResponseWriter, r *http.Request) error { return sessions.RecordSecondFactor(w, r, "otp") }, middleware.ErrLoginRequired,
		},
	} {
		token := logIn(t, sessions, "", client.NewSession{UserID: "alice"})
		assert.Empty(t, serve(sessions, token, func(w http.ResponseWriter, r *http.Request) {
			api.Logout(token).Want(204)
			assert.ErrorIs(t, test.do(w, r), test.want, name)
		}), name)
		assert.Empty(t, api.Sessions("alice"), name)
	}
}

func TestACallersIdempotencyKeyGivesNoTwoBrowsersOneSession(t *testing.T) {
	t.Parallel()
	api := startAPI(t)
	sessions := ok(middleware.New(connect(t, api), middleware.Options{})).must(t)
	login := client.NewSession{UserID: "alice", IdempotencyKey: "a key that the application derived"}
	for _, planted := range []string{"", api.Login(harness.Object{}).Token} {
		first := api.Peek(logIn(t, sessions, planted, login)).Session()
		second := api.Peek(logIn(t, sessions, planted, login)).Session()
		assert.NotEqual(t, first.ID, second.ID)
	}
}

func TestLoginAndLogoutNeedOnlyTheWriteScope(t *testing.T) {
	t.Parallel()
	const key = "the-key-that-may-only-write-sessions"
	api := startAPI(t, "--api-keys-file="+harness.File(t, "- {name: writer, realm: default, key: "+key+", scopes: [write]}"))
	app := newApplication(t, connect(t, harness.API{Client: api.WithKey(key)}), middleware.Options{})
	cookie := app.visit("/login?user=alice", app.visit("/login?user=alice", nil).cookie).cookie
	assert.Len(t, api.Sessions("alice"), 1)
	assert.Equal(t, 503, app.visit("/account", cookie).status)
	assert.Equal(t, 200, app.visit("/logout", cookie).status)
	assert.Empty(t, api.Sessions("alice"))
}
