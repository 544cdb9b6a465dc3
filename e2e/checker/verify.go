package checker

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// Subscription must exist in each realm before the load starts. Verify reads the log through it.
const Subscription = "checker"

// Report holds the figures of a load.
type Report struct {
	Operations int           // with a definite answer
	Unknown    int           // with a 503 or no answer
	Slowest    time.Duration // of both kinds
	Sessions   int           // that the log saw end
	Events     int           // delivered
	Erasures   int           // with a definite answer
	Lost       int           // events that the default realm's subscription reported as dropped
}

// Verify stops the load and checks, in this order, that
//
//   - each user's history is linearizable, a last look at every token and at the list of locks included;
//   - every erasure reaches the log, and leaves none of its keys;
//   - each realm's events are its own, and replaying them gives its stored state;
//   - once every user is revoked, only the fixed keys, the log and markers that expire are left;
//   - every session had exactly one end event;
//   - the erased users' events are blank, and no others.
//
// Every fault must be over, and a janitor running.
func (l *Load) Verify(model Model, store *harness.Store, api harness.Client) (Report, error) {
	l.Stop()
	err := l.eachUser(l.lookLast)
	if err == nil && l.config.Erasures && !model.Evicting { // Redis may evict the list of locks
		l.lookAtLocks(api)
	}
	if err := errors.Join(err, l.broken, l.Linearizable(model)); err != nil {
		return Report{}, err
	}
	report := l.count()

	// Until then readers blank events as they pass, which would hide a wrong copy of the log.
	if err := store.AwaitErased(harness.Patience); err != nil {
		return report, err
	}

	var logs []*realmLog
	for _, realm := range l.realms {
		log := &realmLog{load: l, realm: realm, api: api.WithKey(realm.key)}
		if err := log.checkLiveState(model); err != nil {
			return report, fmt.Errorf("realm %s: %w", realm.name, err)
		}
		logs = append(logs, log)
	}
	if err := l.eachUser(l.dismiss); err != nil {
		return report, err
	}
	if err := store.AwaitOnlyMarkers(harness.Patience); err != nil {
		return report, err
	}
	for _, log := range logs {
		sessions, err := log.checkEnd(model)
		if err != nil {
			return report, fmt.Errorf("realm %s: %w", log.realm.name, err)
		}
		report.Sessions += sessions
		report.Events += len(log.events)
	}
	report.Lost = logs[0].lost
	if l.config.Erasures && !model.Trimmed {
		return report, checkSequences(logs)
	}
	return report, nil
}

// Linearizable returns a *Violation for a user whose history the model cannot explain. The load must be stopped or paused.
func (l *Load) Linearizable(model Model) error {
	// Proving a violation tries every order, which in a few histories takes very long.
	// So every history gets a brief search before any gets a long one.
	var undecided sync.Map
	err := l.eachUser(func(h *history) error {
		err := model.check(h.name(), l.withLosses(model, h), time.Second)
		if errors.Is(err, errNoVerdict) {
			undecided.Store(h, true)
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return l.eachUser(func(h *history) error {
		if _, again := undecided.Load(h); !again {
			return nil
		}
		return model.check(h.name(), l.withLosses(model, h), searchLimit)
	})
}

// withLosses returns a user's records, and among them what Redis lost.
func (l *Load) withLosses(model Model, h *history) []Record {
	records := l.excuse(model, h.records)
	for _, s := range l.losses {
		if s.affects(h.name()) {
			records = append(slices.DeleteFunc(records, s.hides), s.record(h.name()))
		}
	}
	return records
}

// eachUser works on a few users at a time, and stops at the first error.
func (l *Load) eachUser(work func(*history) error) error {
	var workers sync.WaitGroup
	var failures [lanes * clientsPerUser]error
	for w := range failures {
		workers.Go(func() {
			for i := w; i < len(l.histories) && failures[w] == nil; i += len(failures) {
				failures[w] = work(l.histories[i])
			}
		})
	}
	workers.Wait()
	return cmp.Or(failures[:]...)
}

// lookLast reads all that is left of a user, so that a write lost long after it was made is noticed.
// It first repeats each repeatable request that never got an answer.
func (l *Load) lookLast(h *history) error {
	for _, in := range h.repeatables {
		if !slices.ContainsFunc(h.records, func(r Record) bool { return r.Input == in && !r.Output.Unknown() }) {
			if err := l.insist(h, in); err != nil {
				return err
			}
		}
	}
	inputs := []Input{{Kind: List}}
	for _, token := range h.tokens {
		if h.browser {
			inputs = append(inputs, Input{Kind: Read, Token: token})
		} else {
			inputs = append(inputs, Input{Kind: Validate, Token: token})
		}
	}
	return l.insist(h, inputs...)
}

// lookAtLocks reads each realm's list of locks, and adds to each history whether it names the user.
func (l *Load) lookAtLocks(api harness.Client) {
	for _, realm := range l.realms {
		call := time.Now()
		locked := lockedUsers(api.WithKey(realm.key))
		for _, h := range l.users() {
			if h.realm != realm {
				continue
			}
			out := Output{Status: http.StatusNotFound}
			if locked[h.userID] {
				out.Status = http.StatusOK
			}
			h.add(Record{User: h.name(), Call: call, Return: time.Now(), Input: Input{Kind: seeLock}, Output: out})
		}
	}
}

// lockedUsers reads the list of locks in pages so small that the cursor is tested too.
func lockedUsers(api harness.Client) map[string]bool {
	type page struct {
		Locks      []struct{ UserID string }
		NextCursor string
	}
	locked := map[string]bool{}
	for cursor, first := "", true; first || cursor != ""; first = false {
		p := harness.Decode[page](api.Get("/v1/locks?limit=2&cursor="+url.QueryEscape(cursor)), http.StatusOK)
		for _, lock := range p.Locks {
			locked[lock.UserID] = true
		}
		cursor = p.NextCursor
	}
	return locked
}

func (l *Load) dismiss(h *history) error {
	for _, v := range h.visitors {
		if !eventually(func() bool { return l.leave(h, v) }) {
			return fmt.Errorf("no answer to the logout of a visitor within %s", harness.Patience)
		}
	}
	return l.insist(h, Input{Kind: RevokeAll}, Input{Kind: Unlock})
}

// insist repeats each operation until it has an answer.
func (l *Load) insist(h *history, inputs ...Input) error {
	for i, in := range inputs {
		if !eventually(func() bool { return !l.do(h, 0, i, in).Unknown() }) {
			return fmt.Errorf("no answer to %s for %q within %s", in.Kind, h.name(), harness.Patience)
		}
	}
	return nil
}

// eventually reports whether try succeeds within the harness's patience.
func eventually(try func() bool) bool {
	for deadline := time.Now().Add(harness.Patience); !try(); time.Sleep(backoff) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (l *Load) count() Report {
	report := Report{Operations: l.Answered(), Unknown: l.Unknown()}
	for _, r := range l.Records() {
		report.Slowest = max(report.Slowest, r.Return.Sub(r.Call))
		if r.isAcknowledgedErasure() {
			report.Erasures++
		}
	}
	return report
}
