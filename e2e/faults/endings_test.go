//go:build faults

package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// endings is one user for each kind of ending, and one who stays logged in. The load knows none of them.
type endings struct {
	*run
	user   func(name string) string
	tokens map[string]string // by the names below
}

// endedUsers name the users whose first token must never work again.
var endedUsers = []string{"logged-out", "revoked", "rotated", "renewed", "replaced", "evicted", "locked", "unlocked"}

const shorterIdle = 600 // seconds

// logIn makes the sessions that end will end. The function user turns a name into the id of a user whom the fault will affect.
func (r *run) logIn(api harness.API, user func(name string) string) endings {
	r.t.Helper()
	e := endings{run: r, user: user, tokens: map[string]string{}}
	api.Put("/v1/policies/single", harness.Object{"maxSessionsPerUser": 1}).Want(http.StatusOK)
	for _, name := range append([]string{"bystander", "shortened"}, endedUsers...) {
		e.tokens[name] = api.Login(e.login(name)).Token
	}
	api.Put(e.lock("unlocked"), harness.Object{}).Want(http.StatusOK)
	return e
}

func anyUser(name string) string { return name }

func (e endings) login(name string) harness.Object {
	return harness.Object{"userId": e.user(name), "policy": "single"}
}

func (e endings) lock(name string) string { return harness.UserPath(e.user(name)) + "/lock" }

// end requires that each ending, and a login, is acknowledged.
func (e endings) end(api harness.API) {
	e.t.Helper()
	steps := []func(){
		func() { api.Logout(e.tokens["logged-out"]).Want(http.StatusNoContent) },
		func() { require.Equal(e.t, 1, api.Delete(harness.UserPath(e.user("revoked"))+"/sessions").Revoked()) },
		func() { commit(e.t, api, harness.Object{"intent": "renew", "cookies": []string{e.tokens["renewed"]}}) },
		func() { api.Login(harness.Object{"userId": e.user("replaced"), "replaces": e.tokens["replaced"]}) },
		func() { api.Login(e.login("evicted")) },
		func() { api.Put(e.lock("locked"), harness.Object{}).Want(http.StatusOK) },
		func() { api.Delete(e.lock("unlocked")).Want(http.StatusNoContent) },
		func() { api.SetIdleTimeout(e.tokens["shortened"], shorterIdle).Want(http.StatusOK) },
		func() { api.Login(e.login("newcomer")) },
	}
	harness.Parallel(e.t, len(steps), len(steps), func(i int) { steps[i]() })
	e.tokens["successor"] = api.Rotate(e.tokens["rotated"], 0).Rotated().Token
}

// dismiss removes the users' sessions and locks, since the checker requires an empty store at the end.
func (e endings) dismiss() {
	e.t.Helper()
	for _, name := range append([]string{"bystander", "shortened", "newcomer"}, endedUsers...) {
		e.apis[0].Delete(harness.UserPath(e.user(name)) + "/sessions").Revoked()
	}
	e.apis[0].Delete(e.lock("locked")).Want(http.StatusNoContent)
}

// probe is a request, and the one answer but 503 that it may get.
type probe struct {
	about   string
	request harness.Request
	want    int
}

func (e endings) validation(name string, want int) probe {
	return probe{"the token of " + name, harness.Request{Method: http.MethodGet, Path: "/v1/session", Token: e.tokens[name]}, want}
}

// restrictions holds the probes that are right even if Redis has lost everything.
func (e endings) restrictions() []probe {
	probes := []probe{
		{"the locked user's login", harness.Request{Method: http.MethodPost, Path: "/v1/sessions", Body: e.login("locked")}, http.StatusForbidden},
		{"the lock that was removed", harness.Request{Method: http.MethodGet, Path: e.lock("unlocked")}, http.StatusNotFound},
	}
	for _, name := range endedUsers {
		probes = append(probes, e.validation(name, http.StatusNotFound))
	}
	return probes
}

// probes adds the sessions that must stay.
func (e endings) probes() []probe {
	return append(e.restrictions(), e.validation("bystander", http.StatusOK), e.validation("successor", http.StatusOK))
}

// poll sends each probe to each API again and again, and requires that no answer is wrong.
// The function that it returns waits until each has had one more answer, and ends the polling.
func (r *run) poll(probes []probe, apis ...harness.API) (finish func()) {
	var pollers sync.WaitGroup
	var finishing atomic.Bool
	for i, api := range apis {
		for _, p := range probes {
			pollers.Go(func() {
				assert.NoError(r.t, p.repeat(r, api, &finishing), "API %d", i)
			})
		}
	}
	r.t.Cleanup(pollers.Wait)
	return func() {
		r.t.Helper()
		finishing.Store(true)
		pollers.Wait()
		if r.t.Failed() {
			r.t.FailNow()
		}
	}
}

func (p probe) repeat(r *run, api harness.API, finishing *atomic.Bool) error {
	var finishingFor time.Duration
	for r.t.Context().Err() == nil {
		began, last := time.Now(), finishing.Load()
		answer, err := api.Try(r.t.Context(), p.request)
		switch answered := err == nil && answer.Status != http.StatusServiceUnavailable; {
		case answered && answer.Status != p.want:
			return fmt.Errorf("%s got %d, not %d: %s", p.about, answer.Status, p.want, answer.Body)
		case answered && last:
			return nil
		case finishingFor > harness.Patience:
			return fmt.Errorf("%s got no answer within %s", p.about, harness.Patience)
		}
		if time.Sleep(100 * time.Millisecond); last {
			finishingFor += time.Since(began)
		}
	}
	return nil
}

// requireRepairReported requires that a log, a metric and the doctor each name the partition of a user.
func (r *run) requireRepairReported(userID string) {
	r.t.Helper()
	partition := r.partitionOf(userID)
	harness.Await(r.t, "a service to report the repair", func() bool {
		return slices.ContainsFunc(r.services(), func(p *harness.Process) bool {
			repairs, _ := p.Metrics().Find("sojourn_recovery_repairs_total", fmt.Sprintf(`partition="%d"`, partition))
			return repairs > 0 && slices.Contains(repairsLogged(p), partition)
		})
	})
	assert.Regexp(r.t, fmt.Sprintf(`\b%d\b`, partition), r.doctorOnRecovery())
}

func (r *run) services() []*harness.Process {
	return []*harness.Process{r.apis[0].Process, r.apis[1].Process, r.janitor}
}

// repairsLogged returns the partitions that a process has warned of repairing.
func repairsLogged(p *harness.Process) (partitions []int) {
	for line := range strings.Lines(p.Log()) {
		var entry struct {
			Level, Msg string
			Partitions []int
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Level == "WARN" && strings.Contains(entry.Msg, "applied again") {
			partitions = append(partitions, entry.Partitions...)
		}
	}
	return partitions
}

// doctorOnRecovery returns the summary of the doctor's check "recovery", and requires that it found something.
func (r *run) doctorOnRecovery() string {
	r.t.Helper()
	doctor := r.store.Start("doctor", "--json")
	doctor.Wait()
	type check struct{ Name, Status, Summary string }
	var report struct{ Checks []check }
	require.NoError(r.t, json.Unmarshal([]byte(doctor.Output()), &report))
	at := slices.IndexFunc(report.Checks, func(c check) bool { return c.Name == "recovery" && c.Status != "ok" })
	require.GreaterOrEqual(r.t, at, 0, doctor.Output())
	return report.Checks[at].Summary
}
