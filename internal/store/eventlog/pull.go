package eventlog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

const (
	// MaxDeliveryBytes bounds the data of a Delivery. A pull stops once it has pullBytes, but each
	// partition that it asked last may have gone over its share by one event.
	MaxDeliveryBytes = pullBytes + askedAtOnce*maxEventBytes
	maxEventBytes    = session.MaxAttributeBytes + 36<<10 // the rest is mostly a user agent of 8,192 characters

	pullBytes   = 1 << 20
	pullBatches = 1000 // keeps an ack token well within a request body
	askedAtOnce = 32   // partitions
)

// Delivery is what one pull leased: at most one batch from each partition.
type Delivery struct {
	Batches []Chunk
	sub     *format.Subscription
	leaseID string
}

// NewDelivery returns a delivery of nothing.
func NewDelivery(sub *format.Subscription) *Delivery {
	return &Delivery{sub: sub, leaseID: rand.Text()[:12]}
}

// backlog is how many events to ask a partition for.
type backlog struct{ partition, events int }

// Pull leases up to limit events from the partitions whose states show any. The states must have been
// read with the subscription's position. A partition that cannot answer is left for a later pull;
// Pull fails only if that leaves it nothing to deliver.
func (l *Log) Pull(ctx context.Context, sub *format.Subscription, states []format.State, limit int) (*Delivery, error) {
	waiting, err := l.backlogs(ctx, sub, states)
	if err != nil {
		return nil, err
	}
	d, bytesLeft := NewDelivery(sub), pullBytes
	for began := time.Now(); len(waiting) > 0 && limit > 0 && bytesLeft > 0 && len(d.Batches) < pullBatches && time.Since(began) < searchTime; {
		// Share out the limit by backlog, so that one round of scripts usually fills it.
		var asked []backlog
		for left := limit; left > 0 && len(waiting) > 0 && len(asked) < askedAtOnce; waiting = waiting[1:] {
			next := backlog{waiting[0].partition, min(waiting[0].events, left)}
			asked = append(asked, next)
			left -= next.events
		}
		var mu sync.Mutex
		bytes := bytesLeft/len(asked) + 1
		err = errors.Join(err, script.Each(len(asked), func(i int) error {
			batch, err := l.lease(ctx, d, asked[i], bytes)
			mu.Lock()
			defer mu.Unlock()
			if len(batch.Entries) > 0 || batch.Lost > 0 {
				d.Batches = append(d.Batches, batch)
				limit -= len(batch.Entries)
				bytesLeft -= batch.Bytes
			} else if err == nil && !batch.AtEnd {
				waiting = append(waiting, asked[i]) // it passed only other types and realms; look further
			}
			return session.KeepUnavailable(err) // another puller may have the partition's batch
		}))
	}
	if len(d.Batches) > 0 {
		err = nil
	}
	return d, err
}

// backlogs returns the partitions that have something to deliver, shuffled so that none starves.
func (l *Log) backlogs(ctx context.Context, sub *format.Subscription, states []format.State) ([]backlog, error) {
	var found []backlog
	var withoutPosition []int
	for i := range states {
		switch progress := states[i].Progress(sub); {
		case states[i].Err != nil, progress.Leased:
		case !progress.Known:
			withoutPosition = append(withoutPosition, states[i].Partition)
			found = append(found, backlog{states[i].Partition, 1})
		case progress.Behind():
			found = append(found, backlog{states[i].Partition, int(max(progress.Backlog, 1))})
		}
	}
	mathrand.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
	if len(withoutPosition) == 0 {
		return found, nil
	}

	// Either the subscription was deleted, or Redis was wiped and it starts over with the log.
	subs, err := l.Catalog.Subscriptions(ctx)
	if err != nil {
		return nil, err
	}
	if !hasField(subs, sub.Field) {
		return nil, catalog.ErrNoSubscription
	}
	return found, script.Each(len(withoutPosition), func(i int) error { return l.initPosition(ctx, sub, withoutPosition[i], "start") })
}

func (l *Log) lease(ctx context.Context, d *Delivery, asked backlog, bytes int) (Chunk, error) {
	inputs := script.PullInputs{Field: d.sub.Field, Count: asked.events, Bytes: bytes, LeaseID: d.leaseID, Lease: format.Lease}
	if len(d.sub.Types) > 0 {
		inputs.Types = "," + strings.Join(d.sub.Types, ",") + ","
	}
	reply, err := l.Scripts.Pull(ctx, script.Call{Partition: asked.partition, Caller: session.Caller{Realm: d.sub.EventRealm()}, NoRetry: true}, inputs)
	return l.decodeChunk(asked.partition, script.ReadReply(reply), err)
}

// AckToken names the delivery to Ack.
func (d *Delivery) AckToken() string {
	token := []byte(d.leaseID)
	for _, batch := range d.Batches {
		token = fmt.Appendf(token, " %d:%s", batch.Partition, batch.Reached)
	}
	return d.sub.Seal.Sign(string(token))
}

// Ack moves a subscription past a delivery. It is safe to repeat after ErrUnavailable.
func (l *Log) Ack(ctx context.Context, sub *format.Subscription, ackToken string) error {
	payload, ok := sub.Seal.Verify(ackToken)
	if !ok {
		return session.Errorf(session.ErrInvalid, "ackToken did not come from a pull of this subscription")
	}
	leaseID, rest, _ := strings.Cut(payload, " ")
	batches := strings.Fields(rest)
	var moved atomic.Bool
	err := script.Each(len(batches), func(i int) error {
		number, position, _ := strings.Cut(batches[i], ":")
		partition, _ := strconv.Atoi(number) // the signature shows that AckToken wrote it
		err := l.Scripts.Ack(ctx, script.Call{Partition: partition}, script.AckInputs{Field: sub.Field, LeaseID: leaseID, Position: position})
		moved.CompareAndSwap(false, err == nil)
		return session.KeepUnavailable(err)
	})
	if err == nil && len(batches) > 0 && !moved.Load() {
		return session.Errorf(session.ErrInvalid, "ackToken is stale: it was used already, or its 30 seconds are over")
	}
	return err
}

// AckPart acknowledges the first handled events of one batch. The rest come again after pause.
func (l *Log) AckPart(ctx context.Context, d *Delivery, batch *Chunk, handled int, pause time.Duration) error {
	inputs := script.AckInputs{Field: d.sub.Field, LeaseID: d.leaseID, Pause: pause}
	if handled == len(batch.Entries) {
		inputs.Position = batch.Reached.String()
	} else if handled > 0 {
		inputs.Position = batch.Entries[handled-1].Position.String()
	}
	return l.Scripts.Ack(ctx, script.Call{Partition: batch.Partition}, inputs)
}
