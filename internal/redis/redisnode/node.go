// Package redisnode checks, and on request repairs, what Sojourn wants of each single Redis
// node: expiry notifications, preloaded scripts and a memory policy that never evicts.
// Redis replicates none of these and forgets the first two when it restarts.
package redisnode

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
)

// State is the outcome of one check.
type State string

const (
	// OK means that the node is as it should be, if only after a repair.
	OK State = "OK"
	// Missing means that the node lacks something that was not, or could not be, repaired.
	Missing State = "Missing"
	// Unknown means that the node does not allow the check.
	Unknown State = "Unknown"
)

// Server is what a node says of itself.
type Server struct {
	Name    string // "redis" or "valkey"
	Version string
	// Replica is the role that the node itself reports. Sentinels and other nodes may not know of it yet.
	Replica bool
	Info    redisconn.Info
}

// Describe asks a node what it is. An error means that the node cannot be used at all.
func Describe(ctx context.Context, c *redis.Client) (Server, error) {
	// HELLO, unlike INFO, is open to every ACL user.
	hello := redis.NewMapStringInterfaceCmd(ctx, "hello")
	if err := c.Process(ctx, hello); err != nil {
		return Server{}, fmt.Errorf("HELLO: %w", err)
	}
	var server Server
	server.Name, _ = hello.Val()["server"].(string)
	server.Version, _ = hello.Val()["version"].(string)
	server.Replica = hello.Val()["role"] == "replica"

	info, err := redisconn.ReadInfo(ctx, c)
	if err != nil {
		return Server{}, fmt.Errorf("INFO: %w", err)
	}
	server.Info = info
	return server, nil
}

// MemoryPolicy is the maxmemory-policy, or empty where INFO does not show it.
func (s Server) MemoryPolicy() string { return s.Info["maxmemory_policy"] }

// emptyWrite does nothing. Redis takes a script whose first line names no flags to be a write, and
// so refuses to start it when memory is full.
const emptyWrite = "#!lua\nreturn 1"

// IsFull reports whether a primary refuses writes for lack of memory. Any other
// failure gives false, and is left to the other checks.
func IsFull(ctx context.Context, c *redis.Client) bool {
	return redis.IsOOMError(c.Eval(ctx, emptyWrite, nil).Err())
}
