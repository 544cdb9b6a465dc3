package checker

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

// realmLog is what one realm's subscription has delivered.
type realmLog struct {
	load   *Load
	realm  realm
	api    harness.Client
	events []harness.Event // without those of scrambled users
	ids    []string        // of all events
	lost   int
	live   []harness.Session // when the load stopped
}

// drain reads the rest of the log.
func (r *realmLog) drain() error {
	events, lost := r.api.Drain(Subscription)
	r.lost += lost
	for _, event := range events {
		if cmp.Or(event.Data.Realm, session.DefaultRealm) != r.realm.name { // the release names none
			return fmt.Errorf("the subscription delivered the event %s of the realm %q", event.ID, event.Data.Realm)
		}
		r.ids = append(r.ids, event.ID)
		if !r.load.wasScrambled(r.realm, event.Data.UserID) {
			r.events = append(r.events, event)
		}
	}
	return nil
}

// users returns the realm's users, apart from the scrambled ones.
func (r *realmLog) users() []*history {
	return slices.DeleteFunc(r.load.users(), func(h *history) bool { return h.realm != r.realm || r.load.wasScrambled(r.realm, h.userID) })
}

// checkLiveState runs once the load has stopped.
func (r *realmLog) checkLiveState(model Model) error {
	if err := r.drain(); err != nil {
		return err
	}
	for _, h := range r.users() {
		r.live = append(r.live, r.api.Sessions(h.userID)...)
	}
	if model.Trimmed || model.Evicting {
		return nil
	}
	return r.checkReplay()
}

// checkEnd runs once every session has ended, and returns how many there were.
func (r *realmLog) checkEnd(model Model) (sessions int, err error) {
	switch err := r.drain(); {
	case err != nil:
		return 0, err
	case r.lost > 0 && !model.Trimmed:
		return 0, fmt.Errorf("the subscription lost %d events", r.lost)
	case model.EvictingAll: // a log that goes takes end events with it
		return 0, nil
	}
	if sessions, err = checkEndings(r.events, r.live); err != nil {
		return 0, err
	}
	if err := r.checkErasures(model); err != nil || model.Trimmed {
		return sessions, err
	}
	_, err = harness.Replay(r.events)
	return sessions, err
}

// checkReplay compares what the events give with what the API shows and what clients were told.
func (r *realmLog) checkReplay() error {
	state, err := harness.Replay(r.events)
	if err != nil {
		return err
	}
	replayed := map[string]map[string]harness.Session{}
	for id, s := range state.Live {
		if s.Spare { // no list shows it
			continue
		}
		if replayed[s.UserID] == nil {
			replayed[s.UserID] = map[string]harness.Session{}
		}
		replayed[s.UserID][id] = s.WithoutSliding()
	}
	for _, h := range r.users() {
		if err := checkUser(r.api, h.userID, replayed[h.userID], state); err != nil {
			return err
		}
		for _, record := range h.records {
			if record.Output.Status != http.StatusCreated || r.load.mayBeLost(record) {
				continue
			}
			id := record.Output.ID
			_, live := state.Live[id]
			if _, ended := state.Ended[id]; !live && !ended {
				return fmt.Errorf("the session %s of %s is not in the log", id, h.userID)
			}
		}
	}
	return nil
}

func checkUser(api harness.Client, userID string, replayed map[string]harness.Session, state harness.State) error {
	stored := map[string]harness.Session{}
	for _, s := range api.Sessions(userID) {
		stored[s.ID] = s.WithoutSliding()
	}
	if !maps.EqualFunc(stored, replayed, func(a, b harness.Session) bool { return reflect.DeepEqual(a, b) }) {
		return fmt.Errorf("%s has the sessions %+v, but the log gives %+v", userID, stored, replayed)
	}
	event, logged := state.Locked[userID]
	answer := api.Get(harness.UserPath(userID) + "/lock")
	if locked := answer.Status == http.StatusOK; locked != logged {
		return fmt.Errorf("%s is locked: %t, but the log says %t", userID, locked, logged)
	}
	if logged { // an erasure blanks both reasons
		if lock := harness.Decode[struct{ Reason string }](answer, http.StatusOK); lock.Reason != event.Data.Reason {
			return fmt.Errorf("%s is locked for the reason %q, but the log says %q", userID, lock.Reason, event.Data.Reason)
		}
	}
	return nil
}

// checkSequences requires that the realms together got every event of each partition. Replaying would not miss a refresh.
func checkSequences(logs []*realmLog) error {
	delivered := map[int][]int{} // the sequence numbers, by partition
	for _, log := range logs {
		for _, id := range log.ids {
			var partition, sequence int
			if _, err := fmt.Sscanf(id, "%d-%d-", &partition, &sequence); err != nil {
				return fmt.Errorf("the event id %q: %w", id, err)
			}
			delivered[partition] = append(delivered[partition], sequence)
		}
	}
	for partition, sequences := range delivered {
		slices.Sort(sequences)
		for i, sequence := range slices.Compact(sequences) {
			if sequence != i+1 {
				return fmt.Errorf("the event %d of the partition %d is not in the log", i+1, partition)
			}
		}
	}
	return nil
}

// checkEndings requires one end event for each session that an event names or that was
// live, and returns how many sessions that is. It does not need the log's beginning.
func checkEndings(events []harness.Event, live []harness.Session) (int, error) {
	endings := map[string]string{} // from a session's id to its end event's
	for _, s := range live {
		endings[s.ID] = ""
	}
	for _, event := range events {
		id := event.Data.SessionID
		switch first := endings[id]; {
		case id == "":
		case !event.Ends():
			endings[id] = first
		case first != "" && first != event.ID:
			return 0, fmt.Errorf("the session %s ended twice, with the events %s and %s", id, first, event.ID)
		default:
			endings[id] = event.ID
		}
	}
	for id, event := range endings {
		if event == "" {
			return 0, fmt.Errorf("the session %s has no end event", id)
		}
	}
	return len(endings), nil
}
