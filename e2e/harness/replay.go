package harness

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"

	"github.com/stretchr/testify/require"
)

// State is what a consumer knows after reading events.
type State struct {
	Live   map[string]Session // by id
	Ended  map[string]Event   // the end event, by session id
	Locked map[string]Event   // the last user.locked of each user not unlocked since

	erased map[string]bool // the sessions of which an event was erased
}

// Replay applies events, from the first, as a consumer would. It skips redeliveries.
// It fails on an event that cannot follow the earlier ones, such as a second ending,
// and on a final state that differs, sliding apart, from what the events gave.
func Replay(events []Event) (State, error) {
	state := State{Live: map[string]Session{}, Ended: map[string]Event{}, Locked: map[string]Event{}, erased: map[string]bool{}}
	seen := map[string]Event{}
	for _, event := range events {
		if first, again := seen[event.ID]; again {
			if !reflect.DeepEqual(first, event) {
				return state, fmt.Errorf("two events share an id: %+v and %+v", first, event)
			}
			continue
		}
		seen[event.ID] = event
		if err := state.apply(event); err != nil {
			return state, fmt.Errorf("event %s, %s %s of %s: %w", event.ID, event.Type, event.Data.Reason, event.Subject, err)
		}
	}
	return state, nil
}

func (s State) apply(event Event) error {
	s.erased[event.Subject] = s.erased[event.Subject] || event.Data.Erased
	session, live := s.Live[event.Subject]
	end, ended := s.Ended[event.Subject]
	switch {
	case event.Type == "user.locked":
		s.Locked[event.Data.UserID] = event
	case event.Type == "user.unlocked":
		delete(s.Locked, event.Data.UserID)
	case event.Type == "user.erased", event.Type == "user.revoked": // its sessions have had their own events, and a lock stays
	case ended:
		return fmt.Errorf("the session had ended with event %s, %s", end.ID, end.Data.Reason)
	case event.Type == "session.created":
		if live || event.Data.Session == nil {
			return errors.New("the session exists already, or the event lacks it")
		}
		s.Live[event.Subject] = *event.Data.Session
	case !live:
		return errors.New("the session was never created")
	case event.Ends():
		delete(s.Live, event.Subject)
		s.Ended[event.Subject] = event
		return checkFinalState(session, event, s.erased[event.Subject])
	default:
		changed, err := change(session, event)
		s.Live[event.Subject] = changed
		return err
	}
	return nil
}

// checkFinalState leaves out the personal data of an erased session, since only some of its events may be blank.
func checkFinalState(replayed Session, end Event, erased bool) error {
	if (end.Data.Session == nil) != (end.Data.Reason == "lost") {
		return errors.New("an end event has a final state unless its reason is lost")
	} else if end.Data.Session == nil {
		return nil
	}
	final := *end.Data.Session
	if erased {
		replayed.Attributes, replayed.Client, replayed.Upstream = final.Attributes, final.Client, final.Upstream
	}
	if !reflect.DeepEqual(final.WithoutSliding(), replayed.WithoutSliding()) {
		return fmt.Errorf("the final state is %+v, but the events gave %+v", final, replayed)
	}
	return nil
}

func change(session Session, event Event) (Session, error) {
	data := event.Data
	session.LastSeenAt, session.ExpiresAt, session.Spare = data.LastSeenAt, data.ExpiresAt, data.Spare
	if event.Type == "session.refreshed" {
		return session, nil
	}
	if session.Version++; data.Version != session.Version {
		return session, fmt.Errorf("version %d follows version %d", data.Version, session.Version-1)
	}
	session.IdleTimeoutSeconds = cmp.Or(data.IdleTimeoutSeconds, session.IdleTimeoutSeconds)
	attributes := Attributes{}
	maps.Copy(attributes, session.Attributes)
	maps.Copy(attributes, data.Attributes)
	maps.DeleteFunc(attributes, func(_, value string) bool { return value == "null" })
	session.Attributes = attributes
	return session, nil
}

// Events returns all that the log holds, through a subscription of its own, and requires that none was lost.
func (c Client) Events() []Event {
	c.t.Helper()
	name := "all-" + rand.Text()
	c.Subscribe(name)
	events, lost := c.Drain(name)
	require.Zero(c.t, lost, "events lost")
	c.Delete("/v1/subscriptions/" + name).Want(http.StatusNoContent)
	return events
}

// Replay requires that all Events replay, and returns the result.
func (c Client) Replay() State {
	c.t.Helper()
	state, err := Replay(c.Events())
	require.NoError(c.t, err)
	return state
}

// Reasons counts the ended sessions by reason.
func (s State) Reasons() map[string]int {
	reasons := map[string]int{}
	for _, event := range s.Ended {
		reasons[event.Data.Reason]++
	}
	return reasons
}
