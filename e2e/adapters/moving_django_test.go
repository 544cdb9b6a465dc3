//go:build adapters

package adapters

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const (
	djangoMoveUsers  = 4 // in each step, of each kind
	djangoMoveRounds = 3
)

func TestARunningDjangoApplicationMovesOver(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"db", "cached_db", "cache"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			m := newDjangoMove(t, "django.contrib.sessions.backends."+engine)
			migration := m.python(nil, "-m", "django_moving", "migrate")
			require.Zero(t, migration.Wait(), migration.Log())
			urls := m.launch(nil, m.moving, m.moving, m.sojourn)
			stock, first, second, moved := urls[0], urls[1], urls[2], urls[3]

			// In Django's two engines with a cache, a stock instance's own request can undo a logout.
			mixedRacers := []string{first, second}
			var stockRacers []string
			if engine == "db" {
				stockRacers, mixedRacers = []string{stock}, []string{stock, first, second}
			}
			m.step([]string{stock}, stockRacers)
			m.step([]string{stock, stock, first, second}, mixedRacers)
			m.step([]string{stock}, stockRacers) // a rollback
			m.step([]string{first, second}, []string{first, second})

			// Only the command can import the first of these sessions, and end the second.
			m.add(&m.silent, m.logIn([]string{stock}))
			leaver := m.logIn([]string{first})
			leaver.browser.balancer = anyOf([]string{stock})
			m.logOut(leaver, nil)
			command := m.python(m.moving, "-m", "django_moving", "sojourn_move")
			m.step([]string{first, second}, []string{first, second})
			require.Zero(t, command.Wait(), command.Log())
			require.Regexp(t, `(?s)^[1-9]\d* imported\n.*\n[1-9]\d* ended`, command.Output())

			m.step([]string{first, moved}, []string{first, moved})
			m.step([]string{moved}, []string{moved})

			for _, user := range slices.Concat(m.active, m.silent) {
				user.browser.balancer = func() string { return moved }
				user.requireUnchanged()
			}
			for _, token := range m.loggedOut {
				require.Empty(t, (&browser{t: t, url: moved, token: token}).me().User, "a user came back")
			}
		})
	}
}

// djangoMove is an application whose users stay logged in, or logged out, from one step of the move to the next.
type djangoMove struct {
	t                    *testing.T
	env, sojourn, moving []string

	mu        sync.Mutex
	users     int
	active    []*djangoUser
	silent    []*djangoUser // they send nothing after the step in which they logged in
	loggedOut []string      // every token that such a user has had
}

func newDjangoMove(t *testing.T, engine string) *djangoMove {
	keys := harness.File(t, fmt.Sprintf("- {name: shop, realm: default, key: %s, scopes: [validate, write, revoke, import]}\n", firstKey))
	api := harness.NewStore(t, redistest.Shared(t, redistest.Standalone)).API("--api-keys-file=" + keys)
	return &djangoMove{
		t: t,
		env: []string{
			"ENGINE=" + engine, "DATABASE=" + filepath.Join(t.TempDir(), "db.sqlite3"), "CACHE=" + redistest.Start(t, redistest.Options{}).URL,
			"PYTHONPATH=" + djangoPath(t, "adapters/django") + ":" + djangoPath(t, "e2e/adapters/testdata"),
		},
		sojourn: []string{"SOJOURN_URL=" + api.Base, "SOJOURN_API_KEY=" + firstKey},
		moving:  []string{"SOJOURN_URL=" + api.Base, "SOJOURN_API_KEY=" + firstKey, "MOVE_FROM=" + engine},
	}
}

func djangoPath(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("../..", name))
	require.NoError(t, err)
	return path
}

func (m *djangoMove) python(env []string, args ...string) *harness.Process {
	return harness.Start(m.t, djangoPath(m.t, ".tools/django/bin/python"), slices.Concat(env, m.env), args...)
}

// launch starts an instance with each of the environments, and returns their URLs.
func (m *djangoMove) launch(envs ...[]string) []string {
	urls := make([]string, len(envs))
	harness.Parallel(m.t, len(envs), len(envs), func(i int) {
		addr := harness.ReserveAddr(m.t)
		urls[i] = "http://" + addr
		process := m.python(envs[i], "-m", "gunicorn", "--bind", addr, "--threads=8", "--keep-alive=120", "--timeout=0",
			"--graceful-timeout=1", "--no-control-socket", "django_moving")
		awaitStart(m.t, "an instance", func() bool {
			require.False(m.t, process.Ended(), process.Log())
			answer, err := harness.NewClient(m.t, urls[i], "").Try(m.t.Context(), harness.Request{Path: "/me"})
			return err == nil && answer.Status == http.StatusOK
		})
	})
	return urls
}

// step sends each request to any of the instances. Requests that race with a logout go to the racers.
func (m *djangoMove) step(instances, racers []string) {
	earlier := m.active
	var work []func()
	for i, user := range earlier {
		user.browser.balancer = anyOf(instances)
		if i%djangoMoveUsers == 0 {
			work = append(work, func() { user.browse(); m.logOut(user, racers) })
			continue
		}
		work = append(work, func() { user.browse(); m.add(&m.active, user) })
	}
	for range djangoMoveUsers {
		work = append(work,
			func() { m.add(&m.active, m.logIn(instances)) },
			func() { m.add(&m.silent, m.logIn(instances)) },
			func() { m.logOut(m.logIn(instances), racers) },
			func() { m.logOut(m.logIn(instances), nil) },
		)
	}
	m.active = nil
	harness.Parallel(m.t, 6, len(work), func(i int) { work[i]() })
}

func anyOf(urls []string) func() string {
	return func() string { return urls[rand.N(len(urls))] }
}

func (m *djangoMove) add(list *[]*djangoUser, user *djangoUser) {
	m.mu.Lock()
	defer m.mu.Unlock()
	*list = append(*list, user)
}

func (m *djangoMove) logIn(instances []string) *djangoUser {
	m.mu.Lock()
	m.users++
	user := &djangoUser{browser: &browser{t: m.t, balancer: anyOf(instances)}, name: "user" + strconv.Itoa(m.users), values: map[string]any{}}
	m.mu.Unlock()
	user.store("my_cart")
	user.browser.open(loginPage(user.name)).Want(http.StatusNoContent)
	user.browse()
	return user
}

// logOut lets other tabs read and write meanwhile. Without racers, the token is not presented again before the end.
func (m *djangoMove) logOut(user *djangoUser, racers []string) {
	tab := *user.browser
	tab.balancer = anyOf(racers)
	pages := []page{postPage("/logout")}
	if len(racers) > 0 {
		pages = append(pages, setPage("my_late", "1"), getPage("/me"), setPage("my_later", "2"))
	}
	harness.Parallel(m.t, len(pages), len(pages), func(i int) {
		if i == 0 {
			user.browser.send(pages[i]).Want(http.StatusNoContent)
			return
		}
		require.Less(m.t, tab.send(pages[i]).Status, http.StatusInternalServerError)
	})
	if len(racers) > 0 {
		for range 2 {
			require.Empty(m.t, harness.Decode[seen](user.browser.send(getPage("/me")), http.StatusOK).User, "a user came back")
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loggedOut = append(append(m.loggedOut, user.browser.token), user.oldTokens...)
}

type djangoUser struct {
	browser   *browser
	name      string
	values    map[string]any
	oldTokens []string
}

func (u *djangoUser) store(name string) {
	u.values[name] = strconv.Itoa(rand.Int())
	u.browser.open(setPage(name, u.values[name].(string))).Want(http.StatusNoContent)
}

// browse writes, sometimes changes the session's id, and reads from two tabs at once.
func (u *djangoUser) browse() {
	for range djangoMoveRounds {
		u.store("my_" + strconv.Itoa(rand.N(3)))
		if rand.N(4) == 0 {
			u.oldTokens = append(u.oldTokens, u.browser.token)
			u.browser.open(postPage("/change-id")).Want(http.StatusNoContent)
		}
		harness.Parallel(u.browser.t, 2, 2, func(int) { u.requireUnchanged() })
	}
}

func (u *djangoUser) requireUnchanged() {
	answer := u.browser.send(getPage("/me"))
	u.browser.wantCookieKept(answer, http.StatusOK)
	require.Equal(u.browser.t, seen{User: u.name, Attributes: u.values}, harness.Decode[seen](answer, http.StatusOK))
}
