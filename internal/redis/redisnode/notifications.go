package redisnode

import (
	"context"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
)

const (
	flagsSetting = "notify-keyspace-events"
	// wantedFlags asks for key events (E) about expiry (x) and eviction (e).
	wantedFlags = "Exe"
)

// Notifications is what a node does about expiry notifications.
type Notifications struct {
	State State
	// AddedFlags are the flags that this check added.
	AddedFlags string
	// ConfigRefused is true if the node refused to show or to change the setting.
	ConfigRefused bool
}

// NotificationOptions steers CheckNotifications.
type NotificationOptions struct {
	// Repair adds the missing flags. Flags that others have set are always kept.
	Repair bool
	// Primary and KeyPrefix serve the canary key, which only a primary can take.
	Primary   bool
	KeyPrefix string
}

// CheckNotifications reads the node's notification flags, and writes nothing if they suffice.
// Where CONFIG is refused it lets a canary key expire and listens for the notification.
func CheckNotifications(ctx context.Context, c *redis.Client, opts NotificationOptions) (Notifications, error) {
	config, err := c.ConfigGet(ctx, flagsSetting).Result()
	if err != nil && !redisconn.IsRefusal(err) {
		return Notifications{}, fmt.Errorf("CONFIG GET: %w", err)
	}
	flags, shown := config[flagsSetting]
	if !shown {
		if !opts.Primary {
			return Notifications{State: Unknown, ConfigRefused: true}, nil
		}
		state, err := canary(ctx, c, opts.KeyPrefix)
		return Notifications{State: state, ConfigRefused: true}, err
	}

	missing := missingFlags(flags)
	if missing == "" {
		return Notifications{State: OK}, nil
	}
	if !opts.Repair {
		return Notifications{State: Missing}, nil
	}
	switch err := c.ConfigSet(ctx, flagsSetting, flags+missing).Err(); {
	case redisconn.IsRefusal(err):
		return Notifications{State: Missing, ConfigRefused: true}, nil
	case err != nil:
		return Notifications{State: Missing}, fmt.Errorf("CONFIG SET: %w", err)
	}
	return Notifications{State: OK, AddedFlags: missing}, nil
}

// missingFlags compares sets: Redis reorders flags, and folds every class of event into A.
func missingFlags(flags string) string {
	if strings.Contains(flags, "A") {
		flags += "xe"
	}
	var missing strings.Builder
	for _, flag := range wantedFlags {
		if !strings.ContainsRune(flags, flag) {
			missing.WriteRune(flag)
		}
	}
	return missing.String()
}
