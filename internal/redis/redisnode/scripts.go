package redisnode

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/lua"
)

// Scripts is the state of a node's script cache.
type Scripts struct {
	State State
	// Loaded counts the scripts that this check loaded.
	Loaded int
}

// CheckScripts looks for every script of this build in the node's cache. With repair set, it
// loads those that are not there.
func CheckScripts(ctx context.Context, c *redis.Client, repair bool) (Scripts, error) {
	all := lua.All()
	hashes := make([]string, len(all))
	for i, script := range all {
		hashes[i] = script.SHA
	}
	cached, err := c.ScriptExists(ctx, hashes...).Result()
	if redisconn.IsRefusal(err) {
		return Scripts{State: Unknown}, nil
	}
	if err != nil {
		return Scripts{}, fmt.Errorf("SCRIPT EXISTS: %w", err)
	}

	found := Scripts{State: OK}
	for i, script := range all {
		if cached[i] {
			continue
		}
		if !repair {
			return Scripts{State: Missing}, nil
		}
		switch err := c.ScriptLoad(ctx, script.Source).Err(); {
		case redisconn.IsRefusal(err):
			found.State = Missing
		case err != nil:
			return found, fmt.Errorf("SCRIPT LOAD %s: %w", script.Name, err)
		default:
			found.Loaded++
		}
	}
	return found, nil
}
