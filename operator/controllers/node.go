package controllers

import (
	"context"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisnode"
	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
)

const nodeTimeout = 8 * time.Second

// roles gives a node's role in the status, by whether it is a primary.
var roles = map[bool]string{true: "primary", false: "replica"}

// nodeCheck is a node's status, what was repaired to reach it, and how full a primary is.
type nodeCheck struct {
	v1alpha1.NodeStatus
	addedFlags, loadedScripts bool
	full                      bool
	memoryUsed                float64 // as a share of maxmemory
}

func checkNode(ctx context.Context, node redisconn.Node, spec v1alpha1.SessionStoreSpec) nodeCheck {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	check := nodeCheck{NodeStatus: v1alpha1.NodeStatus{Address: node.Addr, Role: roles[node.Primary]}}
	if err := check.run(ctx, node, spec); err != nil {
		check.Error = stableMessage(err)
	}
	return check
}

func (c *nodeCheck) run(ctx context.Context, node redisconn.Node, spec v1alpha1.SessionStoreSpec) error {
	server, err := redisnode.Describe(ctx, node.Client)
	if err != nil {
		return err
	}
	c.Server, c.MemoryPolicy, c.Evicts = server.Name+" "+server.Version, server.MemoryPolicy(), server.Info.Evicts()
	c.Role = roles[!server.Replica]
	if !server.Replica {
		c.full, c.memoryUsed = redisnode.IsFull(ctx, node.Client), server.Info.UsedShare()
	}

	scripts, err := redisnode.CheckScripts(ctx, node.Client, true)
	c.Scripts, c.loadedScripts = string(scripts.State), scripts.Loaded > 0
	if err != nil || spec.Notifications == v1alpha1.NotificationsOff {
		return err
	}

	flags, err := redisnode.CheckNotifications(ctx, node.Client, redisnode.NotificationOptions{
		Repair:    spec.Notifications == v1alpha1.NotificationsManage,
		Primary:   !server.Replica,
		KeyPrefix: spec.KeyPrefix,
	})
	c.Notifications, c.ConfigRefused, c.addedFlags = string(flags.State), flags.ConfigRefused, flags.AddedFlags != ""
	return err
}
