package redisconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// redialPause keeps a busy batcher from dialling without a break while its address leads to a replica.
const redialPause = 50 * time.Millisecond

// A batcher pipelines the commands of many callers to one node. It has one batch on the wire at a time.
// Commands that arrive meanwhile form the next batch, so batches grow with load and a
// lone command waits for nothing.
type batcher struct {
	*endpoint
	// readsClock has every batch read TIME before its commands.
	readsClock bool

	redialAt time.Time // used only by the goroutine that is running a batch

	mu          sync.Mutex
	busy        bool
	next        *batch
	silentSince time.Time // when the oldest unanswered batch was sent; zero if the last one was answered
}

type call struct {
	ctx  context.Context //nolint:containedctx // a queued call carries its caller's
	cmds []redis.Cmder
	// approval lets the commands run only on the history that was checked. Without one, they run on any.
	approval      *approval
	replicas      int
	beforeSending func(deadline time.Time, waits bool)
}

func (c *call) fail(err error) {
	for _, cmd := range c.cmds {
		cmd.SetErr(err)
	}
}

// prepare returns the reason, if the call must not be sent in a batch for this history that ends at the deadline.
func (c *call) prepare(history string, deadline time.Time, waits bool) error {
	switch {
	case c.ctx.Err() != nil: // its caller has given up
		return c.ctx.Err()
	case c.approval != nil && c.approval.history != history:
		return errNotChecked
	case c.beforeSending == nil:
		return nil
	}
	if own, ok := c.ctx.Deadline(); ok && own.Before(deadline) {
		deadline = own
	}
	c.beforeSending(c.approval.redisTime(deadline), waits)
	return nil
}

type batch struct {
	endpoint *endpoint
	calls    []call
	replicas int
	deadline time.Time
	done     chan struct{}

	now        time.Time // Redis's clock before the first command ran
	err        error     // fails every call, whatever its commands say
	replicaErr error
}

// send adds a call to the next batch and returns that batch once it has run. Each command then holds
// its own result. If send returns an error, the commands may still be in use and must not be touched.
func (q *batcher) send(ctx context.Context, c call) (*batch, error) {
	c.ctx = ctx
	q.mu.Lock()
	if q.next == nil {
		q.next = &batch{endpoint: q.endpoint, deadline: time.Now().Add(Timeout), done: make(chan struct{})}
	}
	b := q.next
	b.calls = append(b.calls, c)
	b.replicas = cmp.Or(b.replicas, c.replicas)
	if !q.busy {
		q.busy = true
		go q.run(q.takeNext())
	}
	q.mu.Unlock()

	select {
	case <-b.done:
		return b, b.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// run sends a batch and wakes its callers, and then each batch that has formed meanwhile.
func (q *batcher) run(b *batch) {
	for b != nil {
		answered := q.exec(b)
		close(b.done)

		q.mu.Lock()
		if answered {
			q.silentSince = time.Time{}
		}
		b = q.takeNext()
		q.busy = b != nil
		q.mu.Unlock()
	}
}

func (q *batcher) takeNext() *batch {
	b := q.next
	q.next = nil
	if b != nil && q.silentSince.IsZero() {
		q.silentSince = time.Now()
	}
	return b
}

// silence is how long the node has left this batcher without an answer.
func (q *batcher) silence() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.silentSince.IsZero() {
		return 0
	}
	return time.Since(q.silentSince)
}

// exec sends the batch once and reports whether the node answered.
func (q *batcher) exec(b *batch) bool {
	if !q.redialAt.IsZero() && time.Now().Before(q.redialAt) {
		b.err = errNotSent
		return true
	}
	history, replicas := *q.history.Load(), q.replicas.toWaitFor(b.replicas)
	ctx, cancel := context.WithDeadline(context.WithValue(context.Background(), batchHistory{}, history), b.deadline)
	defer cancel()

	hello := newHello(ctx)
	cmds := append(make([]redis.Cmder, 0, len(b.calls)+3), hello)
	var clock *redis.TimeCmd
	if q.readsClock {
		// The clock comes before the reads. Read afterwards, it could be past a deadline that a refresh
		// moved in between, and a live session would look expired.
		clock = redis.NewTimeCmd(ctx, "time")
		cmds = append(cmds, clock)
	}
	first := len(cmds)
	for i := range b.calls {
		c := &b.calls[i]
		if err := c.prepare(history, b.deadline, replicas > 0); err != nil {
			c.fail(err)
		} else {
			cmds = append(cmds, c.cmds...)
		}
	}
	called := cmds[first:]
	var wait *redis.IntCmd
	if replicas > 0 {
		// WAIT covers only the writes of its own connection, so it goes in their pipeline.
		wait = redis.NewIntCmd(ctx, "wait", replicas, replicaWait.Milliseconds())
		cmds = append(cmds, wait)
	}

	pipe := q.client.Pipeline()
	_ = pipe.BatchProcess(ctx, cmds...) // only queues
	_, err := pipe.Exec(ctx)

	q.conn.failUnlessPrimary(hello, called)
	if errors.Is(err, errNotSent) {
		q.redialAt = time.Now().Add(redialPause)
	}
	if errors.Is(roleError(hello), ErrNotPrimary) || err != nil && !isReply(err) && !isTimeout(err) {
		q.approval.Store(nil)
	}
	if history != "" && history != *q.history.Load() && hello.Err() == nil {
		// The recovery may have finished without this batch's endings, so they must not be acknowledged.
		for _, cmd := range called {
			cmd.SetErr(errOtherHistory)
		}
	}
	if clock != nil {
		b.now, b.err = clock.Result()
	}
	if wait != nil {
		b.replicaErr = q.judgeWait(wait, replicas, b.replicas == ConnectedReplicas)
	}
	return err == nil || isReply(err) || errors.Is(err, errNotSent)
}

func (q *batcher) judgeWait(wait *redis.IntCmd, wanted int, optional bool) error {
	switch {
	case optional && IsRefusal(wait.Err()): // start-up needs WAIT only of a node that has replicas then
		return nil
	case wait.Err() != nil || wait.Val() >= int64(wanted):
		return wait.Err()
	case optional:
		q.replicas.missed(wait.Val())
		return nil
	}
	return fmt.Errorf("%w: %d of %d", ErrTooFewReplicas, wait.Val(), wanted)
}

// isReply tells an error that Redis sent from a failure to reach it.
func isReply(err error) bool {
	var reply redis.Error
	return errors.As(err, &reply)
}
