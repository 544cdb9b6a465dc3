package redisconn

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Hash is one hash as ReadHashes found it.
type Hash struct {
	Fields map[string]string
	Now    time.Time // its node's clock
	Err    error
}

// ReadHashes reads the named fields of many hashes, or all fields if none is named, with one pipeline
// for each node. A node that has been silent for longer than maxSilence is not waited for, so a dead
// node delays one call and not every later one.
func (c *Conn) ReadHashes(ctx context.Context, keys, fields []string, maxSilence time.Duration) []Hash {
	hashes := make([]Hash, len(keys))
	byNode := map[*endpoint][]int{}
	for i, key := range keys {
		e, err := c.endpointFor(ctx, key)
		hashes[i].Err = err
		if err == nil {
			byNode[e] = append(byNode[e], i)
		}
	}
	hmget := []any{"hmget", "the key"}
	for _, field := range fields {
		hmget = append(hmget, field)
	}
	var wg sync.WaitGroup
	for e, indexes := range byNode {
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, maxSilence-e.polls.silence())
			defer cancel()
			cmds := make([]redis.Cmder, len(indexes))
			for n, i := range indexes {
				args := slices.Clone(hmget)
				args[1] = keys[i]
				if len(fields) == 0 {
					args[0] = "hgetall"
				}
				cmds[n] = redis.NewSliceCmd(ctx, args...)
			}
			endSpan := c.startSpan(ctx, e.client, cmds[0], "")
			b, err := e.poll(ctx, cmds)
			if err == nil {
				err = ctx.Err() // a batch leaves out the commands of a caller whose time is up
			}
			endSpan(err)
			for n, i := range indexes {
				hashes[i].Err = c.atShard(e.client, err)
				if err == nil {
					hashes[i] = c.followRedirect(ctx, keys[i], fields, cmds[n].(*redis.SliceCmd), b.now)
				}
			}
		})
	}
	wg.Wait()
	return hashes
}

func (e *endpoint) poll(ctx context.Context, cmds []redis.Cmder) (*batch, error) {
	approval, err := e.approvalIn(ctx)
	if err != nil {
		return nil, err
	}
	return e.polls.send(ctx, call{cmds: cmds, approval: approval})
}

// followRedirect returns cmd's result, after reading the hash again if its slot has moved.
func (c *Conn) followRedirect(ctx context.Context, key string, fields []string, cmd *redis.SliceCmd, now time.Time) Hash {
	err := cmd.Err()
	if _, moved := redis.IsMovedError(err); isRedirect(err) && (!moved || c.inspectionOf(ctx) == nil) {
		cmd.SetErr(nil)
		now, err = c.Read(ctx, key, cmd)
	}
	if err != nil {
		return Hash{Err: err}
	}
	return Hash{Fields: byName(fields, cmd.Val()), Now: now}
}

// byName reads the reply of HMGET for the fields or, if there are none, that of HGETALL.
func byName(fields []string, reply []any) map[string]string {
	values := map[string]string{}
	for i, item := range reply {
		switch value, present := item.(string); {
		case present && len(fields) > 0:
			values[fields[i]] = value
		case present && i%2 == 1:
			values[reply[i-1].(string)] = value
		}
	}
	return values
}
