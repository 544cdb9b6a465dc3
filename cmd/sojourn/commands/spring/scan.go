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

// scan visits, in batches, the keys of one type under the keyspace's prefix on every primary.
func (a *audit) scan(ctx context.Context, pass, keyType string, visit func(context.Context, []string) error) error {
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
			return visit(ctx, keys)
		})
		if err != nil {
			return fmt.Errorf("scanning %s: %w", node.Addr, err)
		}
	}
	return nil
}

// scanRepository is scan without Spring Session's keys.
func (a *audit) scanRepository(ctx context.Context, pass, keyType string, visit func(context.Context, []string) error) error {
	return a.scan(ctx, pass, keyType, func(ctx context.Context, keys []string) error {
		return visit(ctx, slices.DeleteFunc(keys, a.isSessionKey))
	})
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

// pages follows a cursor to its end.
func (a *audit) pages(ctx context.Context, page func(cursor uint64, count int64) *redis.ScanCmd, visit func([]string) error) error {
	count := a.limiter.Burst()
	for cursor := uint64(0); ; {
		if err := a.pace(ctx, count); err != nil {
			return err
		}
		items, next, err := page(cursor, int64(count)).Result()
		if err == nil {
			err = visit(items)
		}
		if cursor = next; err != nil || cursor == 0 {
			return err
		}
	}
}

func (a *audit) progress(pass string, keys int) {
	if a.Progress != nil {
		a.Progress(pass, keys, a.report)
	}
}

func (a *audit) pace(ctx context.Context, keys int) error {
	for ; keys > 0; keys -= a.limiter.Burst() {
		if err := a.limiter.WaitN(ctx, min(keys, a.limiter.Burst())); err != nil {
			return err
		}
	}
	return nil
}

// each pipelines the commands that ask queues for every item, and once they are answered calls
// the function that ask returned, unless that is nil. A key of another type reads as an absent one.
func each[T any](ctx context.Context, a *audit, items []T, ask func(redis.Pipeliner, T) (then func())) error {
	for batch := range slices.Chunk(items, a.limiter.Burst()) {
		pipe := a.conn.Client().Pipeline()
		var thens []func()
		for _, item := range batch {
			if then := ask(pipe, item); then != nil {
				thens = append(thens, then)
			}
		}
		if err := a.pace(ctx, pipe.Len()); err != nil {
			return err
		}
		if err := failure(pipe.Exec(ctx)); err != nil {
			return err
		}
		for _, then := range thens {
			then()
		}
	}
	return nil
}

// failure returns the first error that leaves a command unanswered. Such a command's zero value must never pass for "absent".
func failure(commands []redis.Cmder, first error) error {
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
