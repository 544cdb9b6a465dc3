package store

import (
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// IsMoving reports whether an ErrUnavailable comes of a slot that is on its way to another node.
func IsMoving(err error) bool {
	_, moved := redis.IsMovedError(err)
	_, ask := redis.IsAskError(err)
	return moved || ask || redis.IsTryAgainError(err)
}

// Cause words an ErrUnavailable for a caller of the API, who is not told Redis's addresses or keys.
func Cause(err error) string {
	switch {
	case redis.IsOOMError(err):
		return "Redis's memory is full"
	case IsMoving(err):
		return "the slot that holds this data is moving to another Redis node"
	case errors.Is(err, redisconn.ErrTooFewReplicas):
		return "too few Redis replicas confirmed the write; repeat the request, and a login with the same Idempotency-Key"
	case errors.Is(err, redisconn.ErrNotPrimary):
		return "the Redis node is not a primary; a failover may be under way"
	case redisconn.FailureKind(err) == "recovering":
		return "Redis has restarted or failed over, and is being checked for lost endings"
	case errors.Is(err, redisconn.ErrEvicts):
		return "Sojourn does not use a Redis that evicts keys; set its maxmemory-policy to noeviction"
	case errors.Is(err, redisconn.ErrLate):
		return "the write reached Redis too late, and was not made"
	case redis.IsAuthError(err):
		return "Redis refused Sojourn's user or password"
	case redisconn.IsRefusal(err):
		return "Redis refused a command; sojourn doctor names it"
	case redis.IsNoReplicasError(err):
		return "Redis takes no writes, because it has too few replicas"
	case errors.Is(err, format.ErrUnreadable):
		return "a record in Redis has an unknown format or is damaged, and was left as it is"
	case errors.Is(err, ErrListingLocks):
		return ErrListingLocks.Error()
	case errors.Is(err, script.ErrNotOpen):
		return "Redis did not answer when this replica asked for the store's settings"
	}
	return "Redis did not answer; a write may or may not have happened, and cannot happen later than 3 s from now"
}
