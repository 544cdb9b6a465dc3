package redisconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/pause"
)

// Read runs a command that reads one key, and returns Redis's clock from just before it ran.
// Only a primary's answer counts. It works while the key's slot moves. A missing key is no error.
// After an error, cmd must not be used.
func (c *Conn) Read(ctx context.Context, key string, cmd redis.Cmder) (time.Time, error) {
	b, err := c.send(ctx, request{key: key, cmd: cmd, read: true})
	if err != nil {
		return time.Time{}, err
	}
	return b.now, nil
}

// ErrLate means that a script refused to run, because the time that Write.BeforeSending gave it had passed.
var ErrLate = errors.New("the write reached Redis too late, and was not made")

// ErrNotReady means that the Inspector has yet to pass the data that was asked for.
var ErrNotReady = errors.New("the partition is being checked for endings that Redis has lost")

// Write is a command that may change data.
type Write struct {
	Key  string // any key of its slot
	Args []any
	// Script names the script that Args run, for the span.
	Script string
	// Replicas must hold the write before it counts as done. It may be ConnectedReplicas, and is one number for all writes that set it.
	Replicas int
	// BeforeSending may complete Args. It is called each time that the write is sent, with the time
	// on Redis's clock at which the wait for it ends, and with whether replicas will be waited for.
	BeforeSending func(deadline time.Time, waits bool)
	// NoRetry gives up on a moving slot or a failover rather than waiting it out.
	NoRetry bool
}

// Write runs w at most once: it is sent again only after Redis has said that it did not run.
// If a replica ran it, as one runs a script that writes nothing, the error is ErrNotPrimary.
func (c *Conn) Write(ctx context.Context, w Write) (any, error) {
	cmd := redis.NewCmd(ctx, w.Args...)
	b, err := c.send(ctx, request{
		key: w.Key, cmd: cmd, script: w.Script, replicas: w.Replicas, noRetry: w.NoRetry, beforeSending: w.BeforeSending,
	})
	if err != nil {
		return nil, err
	}
	return cmd.Val(), c.atShard(b.endpoint.client, b.replicaErr)
}

type request struct {
	key, script   string
	cmd           redis.Cmder
	read, noRetry bool
	replicas      int
	beforeSending func(time.Time, bool)
}

func (c *Conn) send(ctx context.Context, r request) (*batch, error) {
	began := time.Now()
	client, err := c.primaryFor(ctx, r.key)
	if err != nil {
		return nil, err
	}
	b, err := c.attempt(ctx, client, r, r.cmd)
	if err == nil {
		return b, nil
	}
	if _, isAsk := redis.IsAskError(err); c.inspectionOf(ctx) != nil && (!isAsk || !r.read) {
		return nil, err // the next check starts again
	}
	ctx, cancel := context.WithDeadline(ctx, began.Add(Timeout))
	defer cancel()
	return c.resend(ctx, client, r, err)
}

func (c *Conn) resend(ctx context.Context, client *redis.Client, r request, err error) (b *batch, _ error) {
	delay := 5 * time.Millisecond
	for tries := 1; err != nil; tries++ {
		if ctx.Err() != nil {
			return nil, err
		}
		earlier, cmds := err, []redis.Cmder{r.cmd}
		moved, isMoved := redis.IsMovedError(err)
		ask, isAsk := redis.IsAskError(err)
		if l := c.link.Load(); (isMoved || isAsk) && l.topology == Standalone {
			l.hidesCluster.Store(true)
		}
		if isMoved || !isReply(err) {
			c.reloadSlots(ctx)
		}
		switch followRedirect := tries%3 != 0; { // nodes that disagree redirect in a circle, so every third try pauses
		case isMoved && followRedirect:
			client = c.clientAt(dialable(moved, client.Options().Addr))
		case isAsk && followRedirect:
			client = c.clientAt(dialable(ask, client.Options().Addr))
			cmds = []redis.Cmder{redis.NewStatusCmd(ctx, "asking"), r.cmd}
		case (isMoved || isAsk || didNotRun(err)) && !r.noRetry,
			r.read && (errors.Is(err, ErrNotPrimary) || errors.Is(err, errOtherHistory) || tries == 1 && !isReply(err)):
			if !pause.For(ctx, delay) {
				return nil, err
			}
			delay = min(2*delay, 100*time.Millisecond)
			if client, err = c.primaryFor(ctx, r.key); err != nil {
				return nil, err
			}
		default:
			return nil, err
		}
		r.cmd.SetErr(nil)
		b, err = c.attempt(ctx, client, r, cmds...)
		if errors.Is(earlier, ErrNotPrimary) && isTimeout(err) {
			return nil, fmt.Errorf("%w, and the wait for one ran out: %w", ErrNotPrimary, err)
		}
	}
	return b, nil
}

func isTimeout(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

func isRedirect(err error) bool {
	_, moved := redis.IsMovedError(err)
	_, ask := redis.IsAskError(err)
	return moved || ask
}

// didNotRun reports whether a command certainly did not run, for a reason that is temporary.
func didNotRun(err error) bool {
	return redis.IsTryAgainError(err) || redis.IsClusterDownError(err) || redis.IsLoadingError(err) ||
		redis.IsReadOnlyError(err) || redis.IsMasterDownError(err) || errors.Is(err, errNotSent) ||
		errors.Is(err, errNotChecked) || errors.Is(err, ErrLate)
}

func (c *Conn) attempt(ctx context.Context, client *redis.Client, r request, cmds ...redis.Cmder) (*batch, error) {
	endSpan := c.startSpan(ctx, client, r.cmd, r.script)
	b, err := c.enqueue(ctx, client, r, cmds)
	if err != nil {
		endSpan(err)
		return nil, c.atShard(client, err)
	}
	err = failure(r.cmd)
	if err != nil && redis.HasErrorPrefix(err, "LATE") {
		b.endpoint.approval.Store(nil) // the node's clock may have stepped, and a check reads it again
		err = ErrLate
	}
	endSpan(cmp.Or(err, b.replicaErr))
	return b, c.atShard(client, err)
}

// enqueue waits until the node may be used, and then for the batch that carries cmds.
func (c *Conn) enqueue(ctx context.Context, client *redis.Client, r request, cmds []redis.Cmder) (*batch, error) {
	e := c.endpointOf(client)
	if e == nil {
		return nil, redis.ErrClosed
	}
	began := time.Now()
	approval := e.approvalFor(began)
	if approval == nil || began.Sub(approval.began) > checkInterval || c.inspectionOf(ctx) != nil {
		var err error
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, began.Add(Timeout)) // a wait for a check counts towards the timeout
		defer cancel()
		if approval, err = e.approvalIn(ctx); err != nil {
			return nil, err
		}
	}
	queue := &e.writes
	switch {
	case r.read:
		queue = &e.reads
	case e.replicas.toWaitFor(r.replicas) > 0:
		queue = &e.durable
	default:
		r.replicas = 0
	}
	return queue.send(ctx, call{cmds: cmds, approval: approval, replicas: r.replicas, beforeSending: r.beforeSending})
}

func failure(cmd redis.Cmder) error {
	if err := cmd.Err(); !errors.Is(err, redis.Nil) {
		return err
	}
	return nil
}

// primaryFor returns the primary that is believed to hold key.
func (c *Conn) primaryFor(ctx context.Context, key string) (*redis.Client, error) {
	if pending := c.inspectionOf(ctx); pending != nil {
		return pending.endpoint.client, nil
	}
	switch l := c.link.Load(); {
	case l == nil:
		return nil, errNotConnected
	case l.cluster != nil:
		return l.cluster.MasterForKey(ctx, key)
	default:
		return l.single, nil
	}
}

func (c *Conn) endpointFor(ctx context.Context, key string) (*endpoint, error) {
	client, err := c.primaryFor(ctx, key)
	if err != nil {
		return nil, err
	}
	if e := c.endpointOf(client); e != nil {
		return e, nil
	}
	return nil, redis.ErrClosed
}

func (c *Conn) reloadSlots(ctx context.Context) {
	if cluster := c.link.Load().cluster; cluster != nil {
		cluster.ReloadState(ctx)
	}
}
