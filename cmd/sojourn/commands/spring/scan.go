package spring

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/redis/go-redis/v9"
)

// batchSize bounds the work that one round trip gives Redis.
const batchSize = 500

var globSyntax = regexp.MustCompile(`[*?[\]\\]`)

// scan visits, in batches, the wanted keys of one type under the keyspace's prefix on every primary. A nil wanted takes all.
func (a *audit) scan(ctx context.Context, pass, keyType string, wanted func(string) bool, visit func(context.Context, []string) error) error {
	primaries, err := a.conn.Primaries(ctx)
	if err != nil {
		return err
	}
	pattern := globSyntax.ReplaceAllString(a.Keyspace, `\$0`) + ":*"
	seen := 0
	for _, node := range primaries {
		page := func(cursor uint64, count int64) *redis.ScanCmd {
			return node.Client.ScanType(ctx, cursor, pattern, count, keyType)
		}
		err := a.pages(ctx, page, func(keys []string) error {
			seen += len(keys)
			a.progress(pass, seen)
			return visit(ctx, slices.DeleteFunc(keys, func(key string) bool { return wanted != nil && !wanted(key) }))
		})
		if err != nil {
			return fmt.Errorf("scanning %s: %w", node.Addr, err)
		}
	}
	return nil
}

// probeMemoryUsage finds out whether Redis allows MEMORY USAGE, which only the estimates need.
func (a *audit) probeMemoryUsage(ctx context.Context) error {
	err := a.conn.Client().MemoryUsage(ctx, a.key("")).Err()
	a.report.BytesEstimated = err == nil || errors.Is(err, redis.Nil)
	if _, answered := errors.AsType[redis.Error](err); answered {
		return nil
	}
	return err
}

// memoryUsage queues the estimate of a key's size, which is zero if Redis refuses to give it.
func (a *audit) memoryUsage(ctx context.Context, pipe redis.Pipeliner, key string) (bytes func() int64) {
	if !a.report.BytesEstimated {
		return func() int64 { return 0 }
	}
	return pipe.MemoryUsage(ctx, key).Val
}

// pages follows a cursor to its end. Between pages it confirms the pending suspects if there are too many.
func (a *audit) pages(ctx context.Context, page func(cursor uint64, count int64) *redis.ScanCmd, visit func([]string) error) error {
	count := a.limiter.Burst()
	for cursor := uint64(0); ; {
		if err := a.throttle(ctx, count); err != nil {
			return err
		}
		items, next, err := page(cursor, int64(count)).Result()
		if err != nil {
			return err
		}
		if err := visit(items); err != nil {
			return err
		}
		if len(a.pending) >= pendingLimit {
			err = a.confirm(ctx)
		}
		if err != nil || next == 0 {
			return err
		}
		cursor = next
	}
}

func (a *audit) progress(pass string, keys int) {
	if a.Progress != nil {
		a.Progress(pass, keys, a.report)
	}
}

func (a *audit) throttle(ctx context.Context, keys int) error {
	for ; keys > 0; keys -= a.limiter.Burst() {
		if err := a.limiter.WaitN(ctx, min(keys, a.limiter.Burst())); err != nil {
			return err
		}
	}
	return nil
}

// pipelined sends the commands that ask queues for each item, in batches. Once a batch is answered, it calls the
// callbacks that ask returned, skipping nil ones. A key of another type reads as an absent one.
func pipelined[T any](ctx context.Context, a *audit, items []T, ask func(redis.Pipeliner, T) (then func())) error {
	for batch := range slices.Chunk(items, a.limiter.Burst()) {
		pipe := a.conn.Client().Pipeline()
		var callbacks []func()
		for _, item := range batch {
			if then := ask(pipe, item); then != nil {
				callbacks = append(callbacks, then)
			}
		}
		if err := a.throttle(ctx, pipe.Len()); err != nil {
			return err
		}
		if err := firstError(pipe.Exec(ctx)); err != nil {
			return err
		}
		for _, then := range callbacks {
			then()
		}
	}
	return nil
}

// firstError returns the first error that left a command unanswered. That command's zero value must not be mistaken for an absent key.
func firstError(commands []redis.Cmder, first error) error {
	errs := []error{first}
	for _, command := range commands {
		errs = append(errs, command.Err())
	}
	for _, err := range errs {
		if err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return err
		}
	}
	return nil
}
