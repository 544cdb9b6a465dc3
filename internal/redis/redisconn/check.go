package redisconn

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// Lease is how long a check of a node stays valid, counted from its start. Commands wait for a valid check,
	// so every process knows of a change that the Inspector looks for within this time.
	Lease = 2 * time.Second
	// checkInterval is the age at which a check is repeated, without holding up any command.
	checkInterval = 500 * time.Millisecond
)

// Primary is a node that is being checked.
type Primary struct {
	Node
	Info Info
}

// An Inspector decides whether a primary may be used. What it sends with ctx goes to that node, without
// waiting for a check, and fails rather than follow a slot that has moved. One node has one call at a time.
type Inspector func(ctx context.Context, primary Primary) error

// Inspect makes every later check call inspector. Commands for a node wait until inspector has accepted the node's history.
func (c *Conn) Inspect(inspector Inspector) {
	c.inspector.Store(&inspector)
	c.endpoints.Range(func(_, e any) bool {
		e.(*endpoint).approval.Store(nil)
		return true
	})
}

// approval is the result of a check that passed.
type approval struct {
	endpoint  *endpoint
	history   string
	began     time.Time
	inspector *Inspector
	// Redis's clock showed at least clock when this process's showed clockRead.
	clock, clockRead time.Time
}

// redisTime is the least that Redis's clock can show at a time of this process's clock.
func (a *approval) redisTime(local time.Time) time.Time { return a.clock.Add(local.Sub(a.clockRead)) }

// inspecting is the key under which an Inspector's context holds the approval that it is deciding on.
type inspecting struct{}

func (c *Conn) inspectionOf(ctx context.Context) *approval {
	if c.checks.Load() == 0 { // no check is running, so the costly lookup in ctx can be skipped
		return nil
	}
	pending, _ := ctx.Value(inspecting{}).(*approval)
	return pending
}

type check struct {
	done chan struct{}
	err  error
}

// approvalIn returns the approval for a command. A command that an Inspector sends never waits for a check, not even another node's.
func (e *endpoint) approvalIn(ctx context.Context) (*approval, error) {
	switch pending := e.conn.inspectionOf(ctx); {
	case pending == nil:
		return e.approved(ctx)
	case pending.endpoint == e:
		return pending, nil
	}
	return nil, nil //nolint:nilnil // a read that follows a moving key to another node runs on any history
}

// approved returns an approval that is recent enough for a command that begins now, and waits for a check if there is none.
func (e *endpoint) approved(ctx context.Context) (*approval, error) {
	began := time.Now()
	if a := e.approvalFor(began); a != nil {
		if began.Sub(a.began) > checkInterval {
			e.startCheck()
		}
		return a, nil
	}
	ctx, cancel := context.WithDeadline(ctx, began.Add(Timeout))
	defer cancel()
	for {
		running := e.startCheck()
		select {
		case <-running.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if a := e.approvalFor(began); a != nil {
			return a, nil
		} else if running.err != nil {
			return nil, running.err
		}
	}
}

func (e *endpoint) approvalFor(command time.Time) *approval {
	a := e.approval.Load()
	if a == nil || command.Sub(a.began) >= Lease || a.history != *e.history.Load() || a.inspector != e.conn.inspector.Load() {
		return nil
	}
	return a
}

func (e *endpoint) startCheck() *check {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.checking == nil {
		running := &check{done: make(chan struct{})}
		e.checking = running
		go func() {
			var approved *approval
			approved, running.err = e.check()
			if isBrokenConnection(running.err) { // the commands that wait have not been sent, so they need not fail
				approved, running.err = e.check()
			}
			e.approval.Store(approved)
			e.down.Store(IsDialError(running.err) || isTimeout(running.err) || isReply(running.err))
			e.mu.Lock()
			e.checking = nil
			e.mu.Unlock()
			close(running.done)
		}()
	}
	return e.checking
}

// check reads the node's history, clock and replicas, and asks the Inspector. Its error is that of a command that was not sent.
func (e *endpoint) check() (*approval, error) {
	e.conn.checks.Add(1)
	defer e.conn.checks.Add(-1)
	a := &approval{endpoint: e, began: time.Now(), inspector: e.conn.inspector.Load()}
	ctx := context.WithValue(context.Background(), inspecting{}, a)
	info, err := e.readInfo(ctx, a)
	if err == nil && a.inspector != nil {
		err = (*a.inspector)(ctx, Primary{Node{Addr: e.conn.shardOf(e.client), Primary: true, Client: e.client}, info})
	}
	switch {
	case err == nil:
		return a, nil
	case errors.Is(err, ErrNotPrimary):
		return nil, errNotSent
	case errors.Is(err, errOtherHistory):
		return nil, errNotChecked
	}
	return nil, err
}

func (e *endpoint) readInfo(ctx context.Context, a *approval) (Info, error) {
	cmd := NewInfoCmd(ctx)
	b, err := e.polls.send(ctx, call{cmds: []redis.Cmder{cmd}})
	if err != nil {
		return nil, err
	}
	if err := cmd.Err(); err != nil && !IsRefusal(err) {
		return nil, err
	}
	info := ParseInfo(cmd.Val())
	a.history, a.clock, a.clockRead = info.History(), b.now, time.Now()
	if last := e.approval.Load(); last != nil {
		// A slow reply gives a poor bound. The last one is kept if this reading does not contradict it.
		if earlier := last.redisTime(a.clockRead); earlier.After(a.clock) && !last.redisTime(a.began).After(a.clock) {
			a.clock = earlier
		}
	}
	e.noteHistory(a.history)
	e.replicas.update(info)
	return info, nil
}

// IsUp is false if the latest check of a key's primary could not connect, got no answer in time, or was refused.
// A connection that merely broke is no sign that its node is down.
func (c *Conn) IsUp(ctx context.Context, key string) bool {
	e, err := c.endpointFor(ctx, key)
	return err == nil && !e.down.Load()
}

// IsDialError reports whether a command failed because no connection could be made, and so did not run.
func IsDialError(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// isBrokenConnection reports whether the other side closed a connection that had been open.
func isBrokenConnection(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// Check waits until the primary of a key has been checked, and returns the reason if it cannot be used.
func (c *Conn) Check(ctx context.Context, key string) error {
	e, err := c.endpointFor(ctx, key)
	if err == nil {
		_, err = e.approved(ctx)
	}
	return err
}

// Recheck has the next command for a key wait for a check of its primary.
func (c *Conn) Recheck(ctx context.Context, key string) {
	if e, err := c.endpointFor(ctx, key); err == nil {
		e.approval.Store(nil)
	}
}
