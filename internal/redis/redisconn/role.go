package redisconn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
)

// ErrNotPrimary means that the node which answered is a replica. It passes once a failover has
// finished and the address leads to the new primary.
var ErrNotPrimary = errors.New("the Redis node is a replica, not a primary")

// errNotSent is the ErrNotPrimary of a command that never left, because its new connection led
// to a replica.
var errNotSent error = notSentError{}

// notSentError has no Unwrap, because go-redis would unwrap an error that OnConnect returns.
type notSentError struct{}

func (notSentError) Error() string        { return ErrNotPrimary.Error() }
func (notSentError) Is(target error) bool { return target == ErrNotPrimary }

// newHello asks for a node's role. No ACL can refuse HELLO, and without arguments it changes
// nothing. The reply stays unparsed, because every batch has one.
//
// HELLO goes before the other commands of its batch. A node that is the primary at that moment holds every
// write acknowledged so far, even if it is demoted in mid-batch. If HELLO came last, a lagging
// replica could answer the commands, be promoted, and then report itself as the primary.
func newHello(ctx context.Context) *redis.RawCmd { return redis.NewRawCmd(ctx, "hello") }

var (
	roleReplica  = []byte("\r\nrole\r\n$7\r\nreplica\r\n")
	modeCluster  = []byte("\r\nmode\r\n$7\r\ncluster\r\n")
	modeSentinel = []byte("\r\nmode\r\n$8\r\nsentinel\r\n")
)

// roleError returns ErrNotPrimary if HELLO's reply is a replica's, and another error if there is none.
func roleError(hello *redis.RawCmd) error {
	reply, err := hello.Result()
	switch {
	case err != nil:
		return err
	case bytes.HasPrefix(reply, []byte("-")):
		return fmt.Errorf("the Redis node did not tell its role: %s", bytes.TrimSpace(reply[1:]))
	case bytes.Contains(reply, roleReplica):
		return ErrNotPrimary
	}
	return nil
}

// checkRole asks the node behind client for its role.
func (c *Conn) checkRole(ctx context.Context, client *redis.Client) error {
	hello := newHello(ctx)
	_ = client.Process(ctx, hello) // the command holds the error
	c.failUnlessPrimary(hello, nil)
	return roleError(hello)
}

// failUnlessPrimary replaces the answers of cmds with an error, unless the HELLO before them came
// from a primary. On meeting a replica it retires the connections, so that the address is resolved again.
func (c *Conn) failUnlessPrimary(hello *redis.RawCmd, cmds []redis.Cmder) {
	var roleErr error
	if hello.Err() == nil { // otherwise every later command has failed too
		roleErr = roleError(hello)
	}
	replica := errors.Is(roleErr, ErrNotPrimary)
	for _, cmd := range cmds {
		switch err := cmd.Err(); {
		case redis.IsReadOnlyError(err), redis.IsMasterDownError(err):
			replica = true // only a replica says these, even one that was demoted after HELLO
			cmd.SetErr(fmt.Errorf("%w: %w", ErrNotPrimary, err))
		case roleErr == nil, isRedirect(err):
		case didNotRun(err), redis.HasErrorPrefix(err, "NOSCRIPT"):
			cmd.SetErr(fmt.Errorf("%w: %w", roleErr, err)) // the refusal shows that sending it again is safe
		default:
			cmd.SetErr(roleErr)
		}
	}
	if !replica {
		return
	}
	if cluster := c.link.Load().cluster; cluster != nil {
		cluster.ReloadState(context.Background())
	} else {
		c.target.retireConnections()
	}
}

// primaryGuard is a go-redis hook. It checks the node's role for the commands that callers send
// without a batcher, such as SCAN.
type primaryGuard struct {
	conn   *Conn
	client *redis.Client
}

func (c *Conn) guard(client *redis.Client) { client.AddHook(primaryGuard{c, client}) }

// needsPrimary is false for the commands that set up a connection, or concern the node and not its data.
func needsPrimary(cmd redis.Cmder) bool {
	switch cmd.Name() {
	case "hello", "auth", "select", "client", "ping", "time", "wait", "info", "role", "config", "script", "cluster", "command", "acl":
		return false
	}
	return true
}

func (primaryGuard) DialHook(next redis.DialHook) redis.DialHook { return next }

func (g primaryGuard) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !needsPrimary(cmd) {
			return next(ctx, cmd)
		}
		pipe := g.client.Pipeline()
		_ = pipe.Process(ctx, cmd) // only queues
		_, err := pipe.Exec(ctx)
		return err
	}
}

func (g primaryGuard) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		// A batcher's batch begins with a HELLO of its own.
		if len(cmds) == 0 || cmds[0].Name() == "hello" || !slices.ContainsFunc(cmds, needsPrimary) {
			return next(ctx, cmds)
		}
		hello, at := newHello(ctx), 0
		if cmds[0].Name() == "multi" {
			at = 1 // go-redis expects a transaction to begin with MULTI
		}
		endSpan := g.conn.startSpan(ctx, g.client, cmds[at], "")
		err := next(ctx, slices.Concat(cmds[:at], []redis.Cmder{hello}, cmds[at:]))
		g.conn.failUnlessPrimary(hello, cmds)
		if failed := slices.IndexFunc(cmds, func(cmd redis.Cmder) bool { return cmd.Err() != nil }); failed >= 0 {
			err = cmds[failed].Err()
		}
		endSpan(err)
		return err
	}
}
