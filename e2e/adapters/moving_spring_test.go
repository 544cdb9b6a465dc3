//go:build adapters

package adapters

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const springImportCall = "POST /v1/sessions/import"

// TestSpringSessionMovesOverUnderTraffic takes an application through the steps of docs/migrating-from-spring.md.
// In each step, requests go at random to an instance of that step or of the one before.
func TestSpringSessionMovesOverUnderTraffic(t *testing.T) {
	t.Parallel()
	m := newSpringMove(t)
	stock, standby := m.launch("SPRING_PROFILES_ACTIVE=redis"), m.launch("SOJOURN_MOVE_OVER=standby")
	m.serveFrom(stock)
	for i := range 40 {
		user := m.logIn(fmt.Sprint("idle", i))
		if i%4 == 0 {
			m.logOut(user) // its hash stays in Redis
		} else {
			m.keep(user)
		}
	}

	m.aFailedLogoutLeavesNothingForItsRepeatToMiss(standby, stock)
	m.aFailedLogoutLeavesNothingForItsRepeatToMiss(standby, standby)

	m.serveFrom(stock, standby)
	stopFaults := m.loseAnswers()
	stopTraffic := m.startTraffic(4)
	m.awaitRounds(30)
	assert.Empty(t, m.api.Sessions("idle1"), "standby imports nothing")

	m.serveFrom(standby)
	m.requests.Lock() // waits for those that are under way
	stock.process.Kill()
	m.requests.Unlock()
	importer := m.launch("SOJOURN_MOVE_OVER=import", "SOJOURN_MOVE_OVER_RATE=10")
	m.serveFrom(standby, importer)
	m.awaitRounds(60)
	stopTraffic()
	stopFaults()
	m.logOutEverywhereReachesBothStores(standby, importer)
	m.aDelayedImportRevivesNothing(standby)
	m.aDelayedImportLosesNoWrite(standby)
	assert.NotContains(t, importer.log(), "has finished", "an instance on standby still runs")

	m.serveFrom(importer)
	standby.process.Kill()
	harness.Await(t, "the move to finish", func() bool { return strings.Contains(importer.log(), "Moving over has finished") })

	// Sojourn alone must know the answers now, to the cookies that the browsers have held all along.
	for _, user := range m.kept {
		assert.Equal(t, user.name, m.api.Peek(user.token).Session().UserID)
		m.requireLoggedIn(user)
	}
	for _, user := range m.ended {
		m.api.Peek(user.token).WantProblem(http.StatusNotFound, "session_not_found")
		m.requireLoggedOut(user)
	}
	for _, instance := range []*runningApp{standby, importer} {
		assert.NotContains(t, instance.log(), m.kept[0].token)
	}
	t.Logf("%d sessions kept, %d ended, %d answers lost", len(m.kept), len(m.ended), m.lost.Load())
	assert.Positive(t, m.lost.Load())
}

// movingUser is a browser's cookie, and what the application has promised about its session.
type movingUser struct {
	name, token string
	count       int // the last value of my_count that was acknowledged
}

type springMove struct {
	t            *testing.T
	api          harness.API
	oldRedis     *redistest.Server
	template     runningApp
	serving      atomic.Pointer[[]*runningApp]
	rounds, lost atomic.Int64
	requests     sync.RWMutex // each request holds it for reading

	mu          sync.Mutex
	kept, ended []movingUser
}

func newSpringMove(t *testing.T) *springMove {
	keys := harness.File(t, "- {name: shop, realm: default, key: "+firstKey+", scopes: [validate, read, write, revoke, import]}\n")
	api := harness.NewStore(t, redistest.Shared(t, redistest.Standalone)).API("--api-keys-file=" + keys)
	return &springMove{t: t, api: api, oldRedis: redistest.Start(t, redistest.Options{}), template: runningApp{
		framework: "spring", api: api, keyFile: harness.File(t, firstKey), proxy: startFaultProxy(t, api.Base), holds: startHoldServer(t),
	}}
}

func (m *springMove) launch(env ...string) *runningApp {
	app := m.template
	app.url, app.process = app.launch(m.t, append(env, "SOJOURN_URL="+app.proxy.url, "SPRING_DATA_REDIS_URL="+m.oldRedis.URL)...)
	m.t.Cleanup(func() {
		if output := app.process.Output(); m.t.Failed() {
			m.t.Logf("the output of the instance with %s ends:\n%s", env[0], output[max(0, len(output)-4000):])
		}
	})
	return &app
}

func (m *springMove) serveFrom(instances ...*runningApp) {
	for _, instance := range instances {
		awaitSpringStart(m.t, instance.process)
		instance.awaitReady(m.t)
	}
	m.serving.Store(&instances)
}

// awaitSpringStart gives each stage of a start-up its own patience, since a JVM starts slowly beside other tests.
func awaitSpringStart(t *testing.T, process *harness.Process) {
	t.Helper()
	for _, stage := range []string{"Starting ", "initialization completed", "Tomcat started"} {
		harness.Await(t, "Spring to log "+stage, func() bool {
			require.False(t, process.Ended(), "the application ended")
			return strings.Contains(process.Output(), stage)
		})
	}
}

// loseAnswers spoils the answer to every seventh call, after Sojourn has carried it out.
func (m *springMove) loseAnswers() (stop func()) {
	var calls atomic.Int64
	faults := []fault{afterItHappened(closeConnection), afterItHappened(refuseWith(http.StatusServiceUnavailable, "store_unavailable"))}
	spoil := func(w http.ResponseWriter, r *http.Request, api http.Handler) { faults[m.lost.Add(1)%2](w, r, api) }
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		m.template.proxy.spoiling(func(apiCall) bool { return calls.Add(1)%7 == 0 }, spoil, func() { <-stopping })
	}()
	stop = sync.OnceFunc(func() { close(stopping); <-stopped })
	m.t.Cleanup(stop)
	return stop
}

// startTraffic has each worker use its own sessions. In every round it logs one out, while other tabs still use it.
func (m *springMove) startTraffic(workers int) (stop func()) {
	var stopping atomic.Bool
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			random := rand.New(rand.NewPCG(13, uint64(worker)))
			var users []movingUser
			for round := 0; !stopping.Load(); round++ {
				users = append(users, m.logIn(fmt.Sprint("busy", worker, "-", round)))
				m.write(&users[random.IntN(len(users))])
				m.requireLoggedIn(users[random.IntN(len(users))])
				if len(users) > 5 {
					leaving := random.IntN(len(users))
					m.raceLogout(users[leaving])
					users = append(users[:leaving], users[leaving+1:]...)
				}
				m.rounds.Add(1)
			}
			m.keep(users...)
		})
	}
	stop = func() { stopping.Store(true); running.Wait() }
	m.t.Cleanup(stop)
	return stop
}

func (m *springMove) awaitRounds(n int64) {
	for range n {
		next := m.rounds.Load() + 1
		harness.Await(m.t, "a round of traffic", func() bool { return m.rounds.Load() >= next || m.t.Failed() })
		require.False(m.t, m.t.Failed())
	}
}

// send repeats a request after a 503, as a user would. It returns the answer, and the cookie that the browser then holds.
func (m *springMove) send(token string, p page) (harness.Response, string) {
	b := &browser{t: m.t, agent: "Mozilla/5.0", token: token}
	var answer harness.Response
	harness.Await(m.t, "an answer other than 503", func() bool {
		m.requests.RLock()
		defer m.requests.RUnlock()
		instances := *m.serving.Load()
		b.url = instances[rand.IntN(len(instances))].url
		answer = b.open(p)
		return answer.Status != http.StatusServiceUnavailable
	})
	return answer, b.token
}

func (m *springMove) logIn(name string) movingUser {
	answer, token := m.send("", loginPage(name))
	answer.Want(http.StatusNoContent)
	user := movingUser{name: name, token: token}
	m.write(&user)
	return user
}

func (m *springMove) write(user *movingUser) {
	user.count++
	answer, token := m.send(user.token, setPage("my_count", strconv.Itoa(user.count)))
	answer.Want(http.StatusNoContent)
	require.Equal(m.t, user.token, token, "the cookie of %s stays as it is", user.name)
}

func (m *springMove) raceLogout(user movingUser) {
	var tabs sync.WaitGroup
	for range 2 {
		tabs.Go(func() { m.send(user.token, getPage("/me")) })
	}
	m.logOut(user)
	tabs.Wait()
	m.requireLoggedOut(user)
}

func (m *springMove) logOut(user movingUser) {
	answer, _ := m.send(user.token, postPage("/logout"))
	answer.Want(http.StatusNoContent)
	m.requireLoggedOut(user)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ended = append(m.ended, user)
}

func (m *springMove) keep(users ...movingUser) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kept = append(m.kept, users...)
}

func (m *springMove) requireLoggedIn(user movingUser) {
	answer, token := m.send(user.token, getPage("/me"))
	want := seen{User: user.name, Attributes: map[string]any{"my_count": float64(user.count)}}
	require.Equal(m.t, want, harness.Decode[seen](answer, http.StatusOK))
	require.Equal(m.t, user.token, token)
}

func (m *springMove) requireLoggedOut(user movingUser) {
	answer, _ := m.send(user.token, getPage("/me"))
	require.Empty(m.t, harness.Decode[seen](answer, http.StatusOK).User, "a session came back")
}

// aFailedLogoutLeavesNothingForItsRepeatToMiss has Sojourn fail from each call of a logout on, and repeats the logout
// at the second instance, which may know nothing of Sojourn.
func (m *springMove) aFailedLogoutLeavesNothingForItsRepeatToMiss(standby, second *runningApp) {
	m.serveFrom(standby)
	for passed := int64(0); ; passed++ {
		user := m.logIn(fmt.Sprint("interrupted", passed))
		var calls atomic.Int64
		var answer harness.Response
		// The application does not repeat a call after a 500, so the logout fails at once.
		m.template.proxy.spoiling(func(apiCall) bool { return calls.Add(1) > passed }, refuseWith(http.StatusInternalServerError, "internal"), func() {
			answer = (&browser{t: m.t, url: standby.url, token: user.token}).open(postPage("/logout"))
		})
		if answer.Status != http.StatusNoContent {
			answer.Want(http.StatusServiceUnavailable)
			(&browser{t: m.t, url: second.url, token: user.token}).open(postPage("/logout")).Want(http.StatusNoContent)
		}

		m.requireLoggedOut(user)
		m.api.Peek(user.token).WantProblem(http.StatusNotFound, "session_not_found")
		if second == standby { // an instance without the starter never runs beside an importer
			m.api.Import(harness.Object{"token": user.token, "userId": user.name}).WantProblem(http.StatusConflict, "session_ended")
		}
		if calls.Load() <= passed {
			return
		}
	}
}

// logOutEverywhereReachesBothStores asks each kind of instance to end a session in Sojourn and one made in Spring Session.
func (m *springMove) logOutEverywhereReachesBothStores(standby, importer *runningApp) {
	for i, asked := range []*runningApp{standby, importer} {
		name := fmt.Sprint("everywhere", i)
		m.serveFrom(importer)
		inSojourn := m.logIn(name)
		m.serveFrom(standby)
		inSpringSession := m.logIn(name)

		(&browser{t: m.t, url: asked.url, token: inSojourn.token}).open(postPage("/logout-everywhere")).Want(http.StatusNoContent)

		m.requireLoggedOut(inSojourn)
		m.requireLoggedOut(inSpringSession)
		m.ended = append(m.ended, inSojourn, inSpringSession)
	}
}

// aDelayedImportRevivesNothing lets an import reach Sojourn only after the session's logout.
// The importer hears nothing until the check is over, so it cannot be what ends the session.
func (m *springMove) aDelayedImportRevivesNothing(standby *runningApp) {
	m.delayImport(standby, "delayed", closeConnection, func(user movingUser, land func()) {
		m.logOut(user)
		land()
		m.api.Peek(user.token).WantProblem(http.StatusNotFound, "session_not_found")
	})
}

// aDelayedImportLosesNoWrite has standby write while an import is on its way, and again before the importer hears a 503.
func (m *springMove) aDelayedImportLosesNoWrite(standby *runningApp) {
	m.delayImport(standby, "overtaken", refuseWith(http.StatusServiceUnavailable, "store_unavailable"), func(user movingUser, land func()) {
		m.write(&user)
		land()
		m.requireLoggedIn(user)
		m.write(&user)
		m.keep(user) // checked again once the move has finished
	})
}

// delayImport logs a user in on standby, and holds their first import until check calls land.
// Its sender gets the spoiled answer only after check has returned.
func (m *springMove) delayImport(standby *runningApp, name string, answer fault, check func(user movingUser, land func())) {
	m.serveFrom(standby)
	var first atomic.Bool
	isFirstImport := func(call apiCall) bool {
		return call.route == springImportCall && strings.Contains(call.body, strconv.Quote(name)) && first.CompareAndSwap(false, true)
	}
	released, landed, checked := make(chan struct{}), make(chan struct{}), make(chan struct{})
	defer close(checked)
	delay := func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		select {
		case <-released:
		case <-checked:
		}
		afterItHappened(func(http.ResponseWriter, *http.Request, http.Handler) {
			close(landed)
			<-checked
			answer(w, r, api)
		})(w, r.WithContext(m.t.Context()), api)
	}
	m.template.proxy.spoiling(isFirstImport, delay, func() {
		user := m.logIn(name)
		harness.Await(m.t, "the background import", first.Load)
		check(user, func() { close(released); <-landed })
	})
}
