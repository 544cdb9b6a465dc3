package harness

import (
	"net/http"
	"time"
)

// Event is a CloudEvent of the log.
type Event struct {
	SpecVersion, ID, Source, Type, Subject string
	Time                                   time.Time
	Data                                   struct {
		SessionID, UserID, Actor    string
		Realm, Reason, ReplacedBy   string
		Operator, Note              string
		Spare, Erased               bool
		WithheldAttributes          []string
		Session                     *Session
		Attributes                  Attributes
		Version, IdleTimeoutSeconds int
		LastSeenAt, ExpiresAt       time.Time
	}
}

// Ends reports whether the event ends a session.
func (e Event) Ends() bool { return e.Type == "session.revoked" || e.Type == "session.expired" }

// Batch is the answer to a pull.
type Batch struct {
	Events   []Event
	AckToken string
	Lost     int
}

// Subscription is a subscription as the API shows it.
type Subscription struct {
	Name, Realm   string
	Types         []string
	CreatedAt     time.Time
	Backlog, Lost int
}

// Subscribe makes a subscription to every event, from the oldest.
func (c Client) Subscribe(name string) {
	c.t.Helper()
	c.Put("/v1/subscriptions/"+name, Object{"from": "oldest"}).Want(http.StatusOK)
}

// Subscription reads a subscription.
func (c Client) Subscription(name string) Subscription {
	c.t.Helper()
	return Decode[Subscription](c.Get("/v1/subscriptions/"+name), http.StatusOK)
}

// Pull requires a batch, which may be empty.
func (c Client) Pull(name string, most, waitSeconds int) Batch {
	c.t.Helper()
	return Decode[Batch](c.Post("/v1/subscriptions/"+name+"/pull", Object{"max": most, "waitSeconds": waitSeconds}), http.StatusOK)
}

// Ack acknowledges a batch.
func (c Client) Ack(name, ackToken string) Response {
	c.t.Helper()
	return c.Post("/v1/subscriptions/"+name+"/ack", Object{"ackToken": ackToken})
}

// Drain pulls and acknowledges until the subscription has no backlog, and returns
// its events and how many it lost.
func (c Client) Drain(name string) (events []Event, lost int) {
	c.t.Helper()
	Await(c.t, "the subscription "+name+" to drain", func() bool {
		for {
			batch := c.Pull(name, 1000, 0)
			c.Ack(name, batch.AckToken).Want(http.StatusNoContent)
			events, lost = append(events, batch.Events...), lost+batch.Lost
			if len(batch.Events) == 0 {
				left := c.Subscription(name)
				return left.Backlog == 0 && left.Lost == 0
			}
		}
	})
	return events, lost
}

// History returns all that the log holds of a user, oldest first.
func (c Client) History(user string) []Event {
	c.t.Helper()
	var events []Event
	for _, page := range c.Pages(UserPath(user) + "/events?limit=1000") {
		events = append(events, page.Events...)
	}
	return events
}

// AwaitErased waits until every erasure has reached the log, and has left none of its keys.
func (s *Store) AwaitErased(patience time.Duration) error {
	s.t.Helper()
	// A scan can miss a key that is renamed meanwhile, and a visitor's erasure begins in another partition. So it looks twice.
	look := func() []string { return append(s.Keys("erasures"), s.Keys("scrub-*")...) }
	return awaitNone(patience, func() []string {
		if left := look(); len(left) > 0 {
			return left
		}
		return look()
	})
}
