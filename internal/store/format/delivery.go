package format

import "github.com/sojourn-sessions/sojourn/internal/session"

// MetaDelivery, followed by a subscription's Field, is the field of the meta that holds a Delivery as JSON.
const MetaDelivery = "delivery:"

// Delivery is what all janitors must know about one webhook's endpoint. The zero value, which is
// not stored, is an endpoint that works.
type Delivery struct {
	// Failures counts the endpoint's failures in a row. While there are any, nobody posts before
	// Until, and then only one post goes out, as a probe.
	Failures int          `json:"failures,omitempty"`
	Until    session.Time `json:"until,omitempty"`
	// Probe is a random ticket of the probe that is under way.
	Probe string `json:"probe,omitempty"`
	// Gone is the hash of a URL that answered 410. The URL itself may hold a secret.
	Gone string `json:"gone,omitempty"`
	// Skip lists the ids of events that are to be passed over.
	Skip []string `json:"skip,omitempty"`
	// SetAside lists the refused events that their partitions have gone on without, oldest first.
	SetAside []SetAside `json:"setAside,omitempty"`
}

// SetAside refers to an event of the log that a webhook's receiver refuses, although it accepts others.
type SetAside struct {
	ID        string       `json:"id"`
	Partition int          `json:"partition"`
	Position  string       `json:"position"`
	Status    int          `json:"status,omitempty"` // of the refusal; 0 if there was no answer
	Since     session.Time `json:"since"`
	Tried     session.Time `json:"tried,omitempty"` // when it was last posted; 0 asks for a post at once
	Skip      bool         `json:"skip,omitempty"`  // an operator has asked to drop it
}
