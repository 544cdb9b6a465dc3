package redisconn

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sojourn-sessions/sojourn/internal/tracing"
)

// shardError is an error and the shard at which it arose. It reads as the error alone.
type shardError struct {
	error
	shard string
}

func (e shardError) Unwrap() error { return e.error }

// ShardOf returns the address of the node that failed or, under Sentinel, the master's name.
// It is empty if the error arose before a node was chosen.
func ShardOf(err error) string {
	found, _ := errors.AsType[shardError](err)
	return found.shard
}

func (c *Conn) shardOf(client *redis.Client) string {
	return cmp.Or(c.target.master, client.Options().Addr)
}

// atShard marks an error with the shard that client leads to.
func (c *Conn) atShard(client *redis.Client, err error) error {
	if err == nil {
		return nil
	}
	return shardError{err, c.shardOf(client)}
}

// FailureKind names the cause of an error in one of a few words, for metrics and spans.
func FailureKind(err error) string {
	switch {
	case redis.IsOOMError(err):
		return "memory_full"
	case isRedirect(err), redis.IsTryAgainError(err):
		return "slot_moving"
	case errors.Is(err, ErrTooFewReplicas), redis.IsNoReplicasError(err):
		return "too_few_replicas"
	case errors.Is(err, ErrNotPrimary):
		return "not_primary"
	case errors.Is(err, errNotChecked), errors.Is(err, errOtherHistory), errors.Is(err, ErrNotReady):
		return "recovering"
	case errors.Is(err, ErrEvicts):
		return "evicting"
	case errors.Is(err, ErrLate):
		return "late"
	case redis.IsLoadingError(err):
		return "loading"
	case redis.IsClusterDownError(err), errors.Is(err, redis.ErrClusterTopologyUnhealthy):
		return "cluster_down"
	case redis.IsAuthError(err):
		return "password"
	case isReply(err):
		return "refused"
	}
	return "no_answer"
}

// startSpan begins the span of a command, if its caller is being traced. The span holds no key
// and no argument, and end records only the kind of an error, whose text may quote them.
func (c *Conn) startSpan(ctx context.Context, client *redis.Client, cmd redis.Cmder, script string) (end func(error)) {
	if !tracing.Recording(ctx) {
		return func(error) {}
	}
	command := strings.ToUpper(cmd.Name())
	_, span := tracing.Tracer().Start(ctx, strings.TrimSpace(command+" "+script), trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("db.system.name", "redis"), attribute.String("db.operation.name", command), attribute.String("sojourn.shard", c.shardOf(client)),
	))
	return func(err error) {
		// NOSCRIPT is routine: the script itself is sent next.
		if err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "NOSCRIPT") {
			span.SetAttributes(attribute.String("error.type", FailureKind(err)))
			span.SetStatus(codes.Error, FailureKind(err))
		}
		span.End()
	}
}
