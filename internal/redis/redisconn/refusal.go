package redisconn

import (
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
)

// IsRefusal reports whether a node will never run the command: an ACL forbids it, or a managed service
// has removed it. It is false for a node that merely cannot answer now.
func IsRefusal(err error) bool {
	var reply redis.Error
	if !errors.As(err, &reply) || redis.IsMaxClientsError(err) {
		return false
	}
	return strings.HasPrefix(reply.Error(), "NOPERM ") || strings.HasPrefix(reply.Error(), "ERR ")
}
