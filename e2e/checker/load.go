package checker

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Config describes a load.
type Config struct {
	Seed   uint64   // fixes every client's operations, but not how they interleave
	APIs   []string // base URLs
	APIKey string   // of the default realm
	Rate   int      // the most operations a second; unlimited if zero
	// IdleTimeoutSeconds is half an hour if zero. Only an Evicting model lets a session expire.
	IdleTimeoutSeconds int
	Partitions         int // the store's

	// OtherKey, if set, is a key of OtherRealm. Each user then has a twin there, with the same id, and each
	// tries the other's tokens, ids and visits.
	OtherKey string
	// Browsers has two users in five log in by the browser's protocol. An Evicting model does not cover it.
	Browsers bool
	// Erasures has two users in seven erased now and then, and Verify read the list of locks. The release has neither.
	// Both keys need the scope admin.
	Erasures bool
	// NoRepeats sends each login and import once. An Evicting model needs it.
	NoRepeats bool
}

// OtherRealm is the realm of Config.OtherKey.
const OtherRealm = "other"

type realm struct{ name, key string }

// Load is a set of running clients, and what they have seen.
type Load struct {
	config   Config
	realms   []realm
	http     *http.Client
	answered atomic.Int64
	unknown  atomic.Int64
	stopping atomic.Bool
	running  sync.WaitGroup
	visiting sync.RWMutex // read-locked by each visit

	mu         sync.Mutex
	histories  []*history
	losses     []loss
	lastSynced time.Time // of the latest Failover
	broken     error     // the first answer that was not even well formed
}

// Start stores the load's two policies and starts its clients.
func Start(config Config) (*Load, error) {
	config.IdleTimeoutSeconds = cmp.Or(config.IdleTimeoutSeconds, 1800)
	l := &Load{config: config, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * lanes * clientsPerUser}}}
	l.realms = []realm{{session.DefaultRealm, config.APIKey}}
	if config.OtherKey != "" {
		l.realms = append(l.realms, realm{OtherRealm, config.OtherKey})
	}
	for _, api := range config.APIs { // through each, so that none has to hear of them from another
		for name, onLimit := range map[string]string{evictPolicy: "evictOldest", rejectPolicy: "reject"} {
			policy := object{"maxSessionsPerUser": Limit, "onLimit": onLimit, "idleTimeoutSeconds": config.IdleTimeoutSeconds}
			put := request{method: http.MethodPut, path: "/v1/policies/" + name, body: policy}
			if status, err := l.send(api, config.APIKey, put, &object{}); err != nil || status != http.StatusOK {
				return nil, errors.Join(fmt.Errorf("storing the policy %s gave status %d", name, status), err)
			}
		}
	}
	for lane := range lanes {
		l.running.Go(func() { l.runLane(lane) })
	}
	return l, nil
}

// Answered returns how many operations have had a definite answer.
func (l *Load) Answered() int { return int(l.answered.Load()) }

// Unknown returns how many operations have had a 503 or no answer.
func (l *Load) Unknown() int { return int(l.unknown.Load()) }

// Paused runs f while no request is under way.
func (l *Load) Paused(f func()) {
	l.visiting.Lock()
	defer l.visiting.Unlock()
	f()
}

// Stop waits for the requests under way, and makes no more.
func (l *Load) Stop() {
	l.stopping.Store(true)
	l.running.Wait()
}

// Records returns every operation so far, user by user.
func (l *Load) Records() []Record {
	var records []Record
	for _, h := range l.users() {
		h.mu.Lock()
		records = append(records, h.records...)
		h.mu.Unlock()
	}
	return records
}

func (l *Load) users() []*history {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.histories)
}

func (l *Load) runLane(lane int) {
	var interval time.Duration
	if l.config.Rate > 0 {
		interval = time.Second * lanes * clientsPerUser * movesPerVisit / time.Duration(l.config.Rate)
	}
	groups := make([][]*history, usersPerLane/len(l.realms)) // each is a user and any twin
	for turn, next := 0, lane; !l.stopping.Load(); turn++ {
		group := &groups[turn%len(groups)]
		if *group == nil || slices.ContainsFunc(*group, (*history).retired) {
			*group = l.newUsers(next)
			next += lanes
		}
		for _, h := range *group {
			started := time.Now()
			l.visit(h)
			time.Sleep(interval - time.Since(started))
		}
	}
}

// newUsers makes a user with the same id in each realm.
func (l *Load) newUsers(number int) (group []*history) {
	for _, realm := range l.realms {
		group = append(group, &history{
			realm: realm, userID: fmt.Sprintf("user-%d", number), number: number,
			browser:  l.config.Browsers && number%5 >= 3,
			erasable: l.config.Erasures && (number%7 == 1 || number%7 == 4),
		})
	}
	if len(group) == 2 {
		group[0].twin, group[1].twin = group[1], group[0]
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.histories = append(l.histories, group...)
	return group
}

// backoff keeps clients from spinning while every request fails at once.
const backoff = 50 * time.Millisecond

// visit has several clients work on one user at the same time.
func (l *Load) visit(h *history) {
	l.visiting.RLock()
	defer l.visiting.RUnlock()
	var clients sync.WaitGroup
	for client, moves := range plan(l.config.Seed, h) {
		clients.Go(func() {
			for _, m := range moves {
				if h.hasManyUnknowns() {
					return
				}
				if !l.play(h, client, m) {
					time.Sleep(backoff)
					return
				}
			}
		})
	}
	if h.visits%4 == 0 {
		clients.Go(func() { l.abandonSession(h) })
	}
	clients.Wait()
	h.visits++
}

// abandonSession gives the janitor work: a one-second session of a user who never returns.
// The model has no clock, so only the checks of the log and of the keys see it.
func (l *Load) abandonSession(h *history) {
	body := object{"userId": fmt.Sprintf("passer-%d-%d", h.number, h.visits), "idleTimeoutSeconds": 1}
	l.ask(h.realm, h.number, request{method: http.MethodPost, path: "/v1/sessions", body: body})
}

// do performs one operation and records it.
func (l *Load) do(h *history, client, api int, in Input) Output {
	in.Reject, in.Browser = h.rejects(), h.browser
	call := time.Now()
	status, answer := l.ask(h.realm, api, in.request(h.userID, l.config.IdleTimeoutSeconds))
	out := answer.output(status, h, l.config.IdleTimeoutSeconds)
	out.Late = out.Late && in.Kind != BrowserLogout // the reason of a dropped logout only repeats what its read said
	if in.Kind == Import && status/100 == 2 {
		out.Token = in.Token
	}
	h.add(Record{User: h.name(), Client: client, Call: call, Return: time.Now(), Input: in, Output: out})
	if out.Unknown() {
		l.unknown.Add(1)
	} else {
		l.answered.Add(1)
	}
	return out
}

func (l *Load) note(err error) {
	if err == nil || errors.Is(err, errNoAnswer) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken == nil {
		l.broken = err
	}
}
