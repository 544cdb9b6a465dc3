package checker

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

// To the model an erasure is a revoke-all. This file checks what it does to the log.

const userErased = "user.erased"

func (r Record) isAcknowledgedErasure() bool {
	return r.Input.Kind == Erase && r.Output.Status == http.StatusOK
}

// mayBeErasedBetween reports whether one of a user's erasures can have taken effect between two times.
func mayBeErasedBetween(records []Record, from, to time.Time) bool {
	return slices.ContainsFunc(records, func(r Record) bool {
		return r.Input.Kind == Erase && r.Call.Before(to) && r.latestEffect().After(from)
	})
}

// erasedSessions returns the ids of the sessions that a client had been given before it sent an erasure that was acknowledged.
func erasedSessions(records []Record) map[string]bool {
	var last time.Time
	for _, r := range records {
		if r.isAcknowledgedErasure() && r.Call.After(last) {
			last = r.Call
		}
	}
	ids := map[string]bool{}
	for _, r := range records {
		if r.Output.Status == http.StatusCreated && r.Return.Before(last) {
			ids[r.Output.ID] = true
		}
	}
	return ids
}

// checkErasures requires that the erased events are blank, and that no others are.
func (r *realmLog) checkErasures(model Model) error {
	byUser := map[string][]harness.Event{}
	for _, event := range r.events {
		byUser[event.Data.UserID] = append(byUser[event.Data.UserID], event)
	}
	ofVisitors := byUser[""]
	delete(byUser, "")

	erased := map[string]bool{}
	for _, h := range r.users() {
		if err := r.load.checkErasureCount(model, h, byUser[h.userID]); err != nil {
			return err
		}
		maps.Copy(erased, erasedSessions(h.records))
	}
	for _, events := range byUser {
		if err := checkErasedUser(model, events, erased); err != nil {
			return err
		}
	}
	return r.checkErasedVisitors(model, ofVisitors, erased)
}

// checkErasureCount requires a user.erased for each acknowledged erasure, and none that nobody asked for.
func (l *Load) checkErasureCount(model Model, h *history, events []harness.Event) error {
	var logged, least, most int
	for _, event := range events {
		if event.Type == userErased {
			logged++
		}
	}
	for _, r := range h.records {
		if r.Input.Kind != Erase {
			continue
		}
		most++
		mayBeWiped := false
		for _, s := range l.losses {
			if s.affects(r.User) && r.Call.Before(s.to) {
				most++ // it may be applied again
				mayBeWiped = mayBeWiped || s.kind == wipe
			}
		}
		if r.isAcknowledgedErasure() && !mayBeWiped && !model.Trimmed {
			least++
		}
	}
	if logged < least || logged > most {
		return fmt.Errorf("%s has %d events %s, and should have %d to %d", h.userID, logged, userErased, least, most)
	}
	return nil
}

// checkErasedUser requires of one user's events that those before the last user.erased are blank, and that the others are not.
// No session may last beyond a user.erased. The sessions in erased must have ended before the last one.
func checkErasedUser(model Model, events []harness.Event, erased map[string]bool) error {
	last := -1
	for i, event := range events {
		if event.Type == userErased {
			last = i
		}
	}
	live := map[string]bool{}
	for i, event := range events {
		switch id := event.Data.SessionID; {
		case model.Evicting: // an erasure may overlook a session
		case event.Type == userErased && len(live) > 0:
			return fmt.Errorf("the event %s erases %s, whose sessions %v have not ended", event.ID, event.Data.UserID, live)
		case erased[id] && i > last:
			return fmt.Errorf("the session %s was erased, but no %s follows its event %s", id, userErased, event.ID)
		case event.Ends():
			delete(live, id)
		case id != "":
			live[id] = true
		}
		check := checkNotBlank
		if i < last {
			check = checkBlank
		}
		if err := check(event); err != nil {
			return err
		}
	}
	return nil
}

// checkErasedVisitors requires that a visitor's events are blank if the session that replaced it is in erased,
// and that they are not unless its user may have been erased since it arrived.
func (r *realmLog) checkErasedVisitors(model Model, events []harness.Event, erased map[string]bool) error {
	mayBeBlank, mustBeBlank := map[string]bool{}, map[string]bool{}
	for _, h := range r.users() {
		for _, v := range h.visitors {
			if token, ok := session.ParseToken(v.token); ok {
				mayBeBlank[string(token.ID())] = mayBeErasedBetween(h.records, v.arrived, time.Now())
			}
		}
	}
	// Only the successor's session.created leads an erasure to the visitor, and Redis may have lost or trimmed that.
	logged := map[string]bool{}
	for _, event := range r.events {
		if event.Type == "session.created" {
			logged[event.Subject] = true
		}
	}
	for _, event := range events {
		if successor := event.Data.ReplacedBy; erased[successor] && logged[successor] && !model.Evicting {
			mustBeBlank[event.Subject] = true
		}
	}
	for _, event := range events {
		var err error
		switch {
		case mustBeBlank[event.Subject], mayBeBlank[event.Subject] && event.Data.Erased:
			err = checkBlank(event)
		default:
			err = checkNotBlank(event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkBlank requires that an event holds no personal data, and that one with a session's state says that it was erased.
func checkBlank(event harness.Event) error {
	data := event.Data
	personal := data.Note != "" || len(data.Attributes) > 0 || len(data.WithheldAttributes) > 0
	if s := data.Session; s != nil {
		personal = personal || len(s.Attributes) > 0 || s.Client.IP != "" || s.Client.UserAgent != ""
	}
	if strings.HasPrefix(event.Type, "user.") {
		personal = personal || data.Reason != ""
	} else if data.Reason != "lost" {
		personal = personal || !data.Erased
	}
	if personal {
		return fmt.Errorf("an erasure left the event %+v with the session %+v", event, data.Session)
	}
	return nil
}

func checkNotBlank(event harness.Event) error {
	if event.Data.Erased {
		return fmt.Errorf("no erasure covers the blank event %+v", event)
	}
	return nil
}
