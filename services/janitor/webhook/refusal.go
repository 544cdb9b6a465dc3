package webhook

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// This file decides whether a failed post is the fault of the event or of the endpoint. A status cannot
// tell: a wrong secret gets a 400 for every event, and one malformed event can get a 500. So an event
// is blamed only if the receiver accepts other events between its failures.

const (
	// maxLookAhead bounds the later events that one try posts to a receiver that may refuse them all.
	maxLookAhead = 16
	// remindEvery is how many tries pass between two warnings about one event: about ten minutes' worth.
	remindEvery = 25
)

// failingEvent is what is known of a partition's first waiting event.
type failingEvent struct {
	id       string
	accepted int64 // Sender.accepted at its last failure
	isolated int   // its last failures in a row that each followed the acceptance of another event
	warned   bool  // the log has said that it keeps being refused
}

// evidenceNeeded is how often an event must fail before it is set aside, and how many of the last failures
// must be isolated: the receiver accepted another event in between. A status about the request's body takes about 6 s.
// Any other takes about 25 s and two isolated failures, because one also occurs when an outage ends and another begins.
func evidenceNeeded(err error) (tries, isolated int) {
	if slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, statusOf(err)) {
		return 4, 1
	}
	return 6, 2
}

// handleFailure deals with the failed post of waiting[0], and tells the backoff. Either it sets the event
// aside and the partition goes on, or it returns the pause before the event's next try.
func (s *Sender) handleFailure(ctx context.Context, sub *format.Subscription, number int, waiting []format.Entry, until time.Time, probe string, err error) (goOn bool, pause time.Duration) {
	p, entry := &s.partitions[number], &waiting[0]
	tries := int(p.failures.Add(1))
	previous := p.failing.accepted
	p.failing.accepted = s.accepted.Load()
	if tries > 1 && p.failing.accepted > previous && !asksToWait(err) {
		p.failing.isolated++
	} else {
		p.failing.isolated = 0
	}
	triesNeeded, isolatedNeeded := evidenceNeeded(err)
	triedEnough := tries >= triesNeeded && !asksToWait(err)

	if (triedEnough && p.failing.isolated >= isolatedNeeded || s.knownTooLarge(entry, err)) && s.putAside(ctx, sub, number, entry, err) {
		s.backoff.succeeded(ctx, sub, probe)
		return true, 0
	}
	refusedAgain := tries > 1 && refusedByReceiver(err)
	if refusedAgain && (!p.failing.warned || tries%remindEvery == 0) {
		s.log.Warn("a webhook keeps refusing an event, and the later events of its partition wait",
			append(describe(&entry.Event, statusOf(err)), "tries", tries,
				"remedy", fmt.Sprintf("mend the receiver, or run: sojourn webhook skip --name %s --event %s", s.endpoint.Name, entry.Event.ID))...)
	}
	p.failing.warned = refusedAgain

	if delivery := s.backoff.current(sub); triedEnough && p.failing.isolated == 0 && hasRoom(&delivery) {
		if err = s.lookAhead(ctx, p, &delivery, waiting, until, err); err == nil {
			p.failing.isolated = isolatedNeeded - 1 // the next try follows at once, which leaves no time for a new outage
			s.backoff.succeeded(ctx, sub, probe)
			return false, 0
		}
	}
	s.backoff.failed(ctx, sub, probe, err, refusedAgain && refusedByReceiver(err))
	return false, pauseAfter(tries)
}

// knownTooLarge reports a 413 for an event at least as large as one that was set aside for its size.
// Such an event needs no further tries, so a user who writes many of them does not hold up the partition.
func (s *Sender) knownTooLarge(entry *format.Entry, err error) bool {
	limit := s.tooLarge.Load()
	return statusOf(err) == http.StatusRequestEntityTooLarge && !asksToWait(err) && limit > 0 && int64(entry.Bytes) >= limit
}

// lookAhead finds out whether the receiver accepts anything, when no other partition has shown that.
// It posts the events behind waiting[0], which has just failed with err, until one is accepted. If
// none is, it returns the last failure.
func (s *Sender) lookAhead(ctx context.Context, p *partition, delivery *format.Delivery, waiting []format.Entry, until time.Time, err error) error {
	// Each other user's first event comes first, because it overtakes none of that user. Any other may follow only
	// just after the receiver's own refusal: during the wait for a timeout, an outage may have ended.
	var firsts, overtaking []*format.Entry
	hasEarlier := map[string]bool{waiting[0].Event.UserID: true}
	for i := 1; i < len(waiting); i++ {
		switch event := &waiting[i].Event; {
		case slices.Contains(delivery.Skip, event.ID):
		case !hasEarlier[event.UserID]:
			firsts = append(firsts, &waiting[i])
			hasEarlier[event.UserID] = true
		case refusedByReceiver(err):
			overtaking = append(overtaking, &waiting[i])
		}
	}
	candidates := slices.Concat(firsts, overtaking)

	ctx, cancel := context.WithDeadline(ctx, until.Add(postTimeout)) // within the partition's lease
	defer cancel()
	for _, entry := range candidates[:min(len(candidates), maxLookAhead)] {
		if err = s.post(ctx, entry, false); err == nil {
			p.postedEarly.id, p.postedEarly.user = entry.Event.ID, entry.Event.UserID
		}
		if !refusedByReceiver(err) {
			break
		}
	}
	return err
}
