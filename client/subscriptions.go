package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"time"
)

// Where a new subscription starts.
const (
	FromNow    = "now"
	FromOldest = "oldest"
)

// NewSubscription describes a subscription to create. Every field is optional.
type NewSubscription struct {
	// Types selects events; empty selects all.
	Types []string `json:"types,omitempty"`
	// From is [FromNow], the default, or [FromOldest].
	From string `json:"from,omitempty"`
}

// Subscription is a named position in the log. It delivers each event at least once, and in
// order for each user, to any number of pullers.
type Subscription struct {
	Name      string    `json:"name"`
	Realm     string    `json:"realm"`
	Types     []string  `json:"types"`
	CreatedAt time.Time `json:"createdAt"`
	// Backlog counts the events of any type that it has not yet passed.
	Backlog int64 `json:"backlog"`
	// Lost is as in [Batch].
	Lost int64 `json:"lost"`
}

// Batch is the answer to a pull. Unless it is acknowledged within 30 seconds, it comes again.
type Batch struct {
	Events   []Event `json:"events"`
	AckToken string  `json:"ackToken"`
	// Lost counts events of any type that the log dropped before the subscription read them.
	Lost int64 `json:"lost"`
}

// PutSubscription creates a subscription. One that exists keeps its position.
func (c *Client) PutSubscription(ctx context.Context, name string, subscription NewSubscription) (Subscription, error) {
	return fetch[Subscription](ctx, c, request{method: http.MethodPut, path: path("subscriptions", name), body: subscription})
}

// Subscriptions returns every subscription of the key's realm.
func (c *Client) Subscriptions(ctx context.Context) ([]Subscription, error) {
	answer, err := fetch[struct {
		Subscriptions []Subscription `json:"subscriptions"`
	}](ctx, c, request{method: http.MethodGet, path: path("subscriptions")})
	return answer.Subscriptions, err
}

// Subscription returns one subscription, or [ErrNotFound].
func (c *Client) Subscription(ctx context.Context, name string) (Subscription, error) {
	return fetch[Subscription](ctx, c, request{method: http.MethodGet, path: path("subscriptions", name)})
}

// DeleteSubscription removes a subscription and its position.
func (c *Client) DeleteSubscription(ctx context.Context, name string) error {
	return c.sendNoContent(ctx, request{method: http.MethodDelete, path: path("subscriptions", name)})
}

// Pull returns up to limit events (at most 1,000; zero for the server's default), and waits
// up to wait (at most 30 seconds) for the first. Most programs want [Client.Consume].
func (c *Client) Pull(ctx context.Context, name string, limit int, wait time.Duration) (Batch, error) {
	body := struct {
		Max         int   `json:"max,omitempty"`
		WaitSeconds int64 `json:"waitSeconds"`
	}{limit, seconds(wait)}
	return fetch[Batch](ctx, c, request{
		method: http.MethodPost, path: path("subscriptions", name, "pull"), body: body,
		wait: time.Duration(max(body.WaitSeconds, 0)) * time.Second,
	})
}

// Ack moves a subscription past a batch. A late or repeated acknowledgement is [ErrInvalid].
func (c *Client) Ack(ctx context.Context, name, ackToken string) error {
	body := map[string]string{"ackToken": ackToken}
	return c.sendNoContent(ctx, request{method: http.MethodPost, path: path("subscriptions", name, "ack"), body: body})
}

// ErrNotAcknowledged is what [Client.Consume] yields when the last batch may be delivered again.
var ErrNotAcknowledged = errors.New("sojourn: the batch was not acknowledged")

// Consume yields a subscription's batches, of up to limit events, until ctx ends. Each has
// events or reports a loss. A batch is acknowledged when the loop moves on, so leave the
// loop to have it delivered again.
//
// A loop that goes on after [ErrUnavailable] or [ErrNotAcknowledged] pulls again after a
// pause. Any other error is the last thing it yields.
func (c *Client) Consume(ctx context.Context, name string, limit int) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		for ctx.Err() == nil {
			batch, err := c.Pull(ctx, name, limit, 20*time.Second)
			if err == nil {
				if (len(batch.Events) > 0 || batch.Lost > 0) && !yield(batch, nil) {
					return
				}
				if err = c.Ack(ctx, name, batch.AckToken); err != nil {
					err = fmt.Errorf("%w: %w", ErrNotAcknowledged, err)
				}
			}
			if err == nil || ctx.Err() != nil {
				continue
			}
			temporary := errors.Is(err, ErrUnavailable) || errors.Is(err, ErrNotAcknowledged)
			if !yield(Batch{}, err) || !temporary {
				return
			}
			sleep(ctx, retryDelay(err, time.Second))
		}
	}
}
