package redisconn

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// PrimaryOf returns the address of the primary that is believed to hold key.
func (c *Conn) PrimaryOf(ctx context.Context, key string) (string, error) {
	client, err := c.primaryFor(ctx, key)
	if err != nil {
		return "", err
	}
	return client.Options().Addr, nil
}

// OnePerNode returns one of the keys for each primary that holds any of them. It leaves out the
// primaries that a Cluster has marked as failed, unless that is all of them, which is an error.
func (c *Conn) OnePerNode(ctx context.Context, keys []string) (chosen []string, err error) {
	seen := map[*redis.Client]bool{}
	for _, key := range keys {
		var client *redis.Client
		if client, err = c.primaryFor(ctx, key); errors.Is(err, redis.ErrClusterTopologyUnhealthy) {
			continue
		} else if err != nil {
			return nil, err
		}
		if !seen[client] {
			seen[client] = true
			chosen = append(chosen, key)
		}
	}
	if len(chosen) == 0 {
		return nil, err
	}
	return chosen, nil
}
