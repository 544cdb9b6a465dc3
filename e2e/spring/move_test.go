//go:build spring

package spring_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// instance follows the steps of docs/migrating-from-spring.md. The running application is its repository.
type instance struct {
	step                int
	repository, sojourn harness.Client
	t                   *testing.T
}

// call repeats a request whose answer was lost.
func (i instance) call(r harness.Request) (answer harness.Response) {
	harness.Await(i.t, "an answer", func() bool {
		var err error
		answer, err = i.sojourn.Try(i.t.Context(), r)
		return err == nil && answer.Status < http.StatusInternalServerError
	})
	return answer
}

type entity struct {
	ID, UserID string
	Attributes map[string]string
}

// load finds nothing for a half. The application slides the timeout as it loads, and so makes halves.
func (i instance) load(cookie string) (e entity, found bool) {
	if answer := i.repository.Validate(cookie); answer.Status != http.StatusNotFound {
		e = harness.Decode[entity](answer, http.StatusOK)
	}
	return e, e.UserID != ""
}

func (i instance) move(cookie string) {
	if e, found := i.load(cookie); found {
		body := harness.Object{"token": cookie, "userId": e.UserID, "attributes": harness.Object{"attributes": e.Attributes}}
		answer := i.call(harness.Request{Method: http.MethodPost, Path: "/v1/sessions/import", Body: body})
		assert.True(i.t, answer.Status < 300 || answer.Code == "session_ended", "%s", answer.Body)
		i.repository.Logout(cookie).Want(http.StatusNoContent)
	}
}

func (i instance) end(id string) {
	i.call(harness.Request{Method: http.MethodPost, Path: "/v1/sessions/import/cancel", Body: harness.Object{"token": id}}).Want(http.StatusNoContent)
	i.repository.Logout(id).Want(http.StatusNoContent)
}

// user returns whom a cookie logs in, if anyone.
func (i instance) user(cookie string) string {
	validate := func() string {
		if answer := i.call(harness.Request{Method: http.MethodGet, Path: "/v1/session", Token: cookie}); answer.Status != http.StatusNotFound {
			return answer.Session().UserID
		}
		return ""
	}
	if user := validate(); user != "" || i.step == 4 {
		return user
	}
	if i.step == 2 {
		i.move(cookie)
	} else if e, found := i.load(cookie); found {
		return e.UserID
	}
	return validate()
}

func (i instance) logout(cookie string) {
	if _, found := i.load(cookie); found {
		i.end(cookie)
	}
	i.call(harness.Request{Method: http.MethodDelete, Path: "/v1/session", Token: cookie}).Want(http.StatusNoContent)
}

func (i instance) logoutEverywhere(user string) {
	path := harness.UserPath(user) + "/sessions"
	for _, e := range harness.Decode[struct{ Sessions []entity }](i.repository.Get(path), http.StatusOK).Sessions {
		i.end(e.ID)
	}
	i.call(harness.Request{Method: http.MethodDelete, Path: path}).Want(http.StatusOK)
}

// lossy forwards to the API, and loses the first answer to the import of each token and every tenth other answer about a token.
// It calls before, if that is set, ahead of each import.
func lossy(t *testing.T, api string, before func(token string)) string {
	target, err := url.Parse(api)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	var calls atomic.Int64
	var tried sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var imported struct{ Token, UserID string }
		_ = json.Unmarshal(body, &imported)
		lose := r.Header.Get("Session-Token") != "" && calls.Add(1)%10 == 0
		if imported.UserID != "" {
			_, again := tried.LoadOrStore(imported.Token, true)
			if lose = !again; lose && before != nil {
				before(imported.Token)
			}
		}
		if lose {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

type browser struct {
	user, cookie string
	// leaving is set before its logout begins, and left once that has been answered.
	leaving, left atomic.Bool
}

func (b *browser) visit(i instance) {
	left := b.left.Load()
	user := i.user(b.cookie)
	if left {
		assert.Empty(i.t, user, "%s came back in step %d", b.user, i.step)
	} else if !b.leaving.Load() {
		assert.Equal(i.t, b.user, user, "logged out in step %d", i.step)
	}
}

func (b *browser) leave(i instance, everywhere bool) {
	b.leaving.Store(true)
	if everywhere {
		i.logoutEverywhere(b.user)
	} else {
		i.logout(b.cookie)
	}
	b.left.Store(true)
}

func TestMovingOverLogsNobodyOutAndBringsNobodyBack(t *testing.T) {
	const group = 12
	old := redistest.Start(t, redistest.Options{})
	appURL := startRepositoryApp(t, old.URL)
	app := application{harness.NewClient(t, appURL, ""), t, old}
	store := harness.NewStore(t, redistest.Start(t, redistest.Options{}))
	api := store.API()
	sojourn := harness.NewClient(t, lossy(t, api.Base, nil), store.Key)
	step := func(n int) instance { return instance{n, app.Client, sojourn, t} }

	all, byCookie := make([]*browser, 5*group), map[string]int{}
	harness.Parallel(t, 8, len(all), func(n int) { all[n] = &browser{user: fmt.Sprint("user-", n), cookie: app.login(n, 1800)} })
	for n, b := range all {
		byCookie[b.cookie] = n
	}
	// The last two groups send no request, so only the command finds them.
	early, late, racing := all[:group], all[group:2*group], all[2*group:3*group]
	overtaken, idle := all[3*group:4*group], all[4*group:]

	// Each browser sends parallel requests to two instances, and every third logs out meanwhile.
	traffic := func(browsers []*browser, one, other instance) {
		harness.Parallel(t, 12, 4*len(browsers), func(k int) {
			switch n, b := k/4, browsers[k/4]; {
			case k%4 == 1 && n%3 == 0:
				b.leave([]instance{one, other}[n/3%2], n%4 == 0)
			case k%2 == 0:
				b.visit(one)
			default:
				b.visit(other)
			}
		})
	}
	traffic(early, step(1), step(1))
	traffic(late, step(1), step(2))

	// Step 3. The worst race is forced: a whole logout comes between the command's read of an entity and its import.
	var forced atomic.Int64
	destination := lossy(t, api.Base, func(token string) {
		if n := byCookie[token]; n/group == 3 {
			all[n].leave(step(2), n%2 == 0)
			forced.Add(1)
		}
	})
	args := strings.Fields("spring import --keyspace session --user-field userId --created-field createdAt --remove --rate 100")
	command := store.Start(append(args, "--redis-url", old.URL, "--url", destination)...)
	harness.Await(t, "the command to be under way", func() bool { return forced.Load() > 0 })
	traffic(racing, step(2), step(2))
	require.Equal(t, 0, command.Wait(), "%s\n%s", command.Output(), command.Log())
	assert.NotRegexp(t, `[0-9a-f]{8}-[0-9a-f]{4}-`, command.Output()+command.Log(), "an id was printed")
	assert.EqualValues(t, len(overtaken), forced.Load())

	for _, n := range []int{4, 2, 1} { // the last step, and going back from it
		harness.Parallel(t, 12, len(all), func(k int) { all[k].visit(step(n)) })
	}
	for _, b := range idle {
		assert.JSONEq(t, `{"a":"b"}`, api.Peek(b.cookie).Session().Attributes["attributes"])
	}
	assert.Empty(t, old.Client.SMembers(t.Context(), "session").Val())
}
