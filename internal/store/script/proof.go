package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// Refusal is a command that Redis will not run however long one waits.
type Refusal struct{ Cause, Remedy string }

func (r *Refusal) Error() string { return r.Cause + "; " + r.Remedy }

// Unwrap makes a Refusal stop a service that is starting.
func (r *Refusal) Unwrap() error { return redisconn.ErrMisconfigured }

// Prove checks that each primary will run INFO, the scripts, every command in them, SUBSCRIBE and, if config
// waits for replicas, WAIT, and that it passes CheckEviction.
// It returns a *Refusal if any will not, and another error if none answers.
// It needs no store to exist, and leaves nothing behind.
func Prove(ctx context.Context, conn *redisconn.Conn, config Config) error {
	keys := format.NewKeys(config.KeyPrefix, cmp.Or(config.Partitions, format.DefaultPartitions))
	scratchKeys, err := conn.OnePerNode(ctx, keys.InEach(keys.AllPartitions(), format.ProbeKey))
	if err != nil {
		return config.failure("to list the Cluster's slots", err)
	}
	errs := make([]error, len(scratchKeys))
	_ = Each(len(errs), func(i int) error {
		errs[i] = proveNode(ctx, conn, config, scratchKeys[i])
		return nil
	})
	if refusal, ok := errors.AsType[*Refusal](errors.Join(errs...)); ok {
		return refusal
	}
	for _, err := range errs {
		if refused := conn.RefusedConnection(err); refused != nil {
			return refused
		}
	}
	if slices.Contains(errs, nil) {
		return nil // the users of the other shards need not wait for one that is down
	}
	return errs[0]
}

func proveNode(ctx context.Context, conn *redisconn.Conn, config Config, key string) error {
	if err := conn.Check(ctx, key); err != nil { // the one command that a check cannot do without
		return config.failure("TIME", err)
	}
	cmd := redisconn.NewInfoCmd(ctx)
	if _, err := conn.Read(ctx, key, cmd); err != nil {
		return config.failure("INFO", err)
	}
	info := redisconn.ParseInfo(cmd.Val())
	if info["run_id"]+info["master_replid"] == "" {
		return &Refusal{"Redis's INFO has neither run_id nor master_replid, so a failover would go unseen", "connect to Redis itself, or through a proxy that passes INFO on"}
	}
	if config.CheckEviction(info) != nil {
		return &Refusal{
			"Redis evicts keys when it is full (maxmemory-policy " + info["maxmemory_policy"] + "), which drops locks and sessions",
			"set maxmemory-policy to noeviction on every node, or accept that with --allow-eviction",
		}
	}
	// A node that has the script needs no EVAL now, but will for the first one that it lacks.
	if _, err := conn.Write(ctx, redisconn.Write{Key: key, Args: []any{"eval", probeScript.Source, 1, key}, NoRetry: true}); err != nil {
		return config.failure("EVAL", err)
	}
	probed, err := Probe(ctx, conn, key)
	if err != nil {
		return config.failure("EVALSHA", err)
	} else if probed.Refused != "" {
		return config.refusal(probed.Refused, probed.Why)
	}
	if err := proveChannel(ctx, conn, config, key); err != nil {
		return err
	}
	if conn.WaitsForReplicas(ctx, key, config.WaitReplicas) {
		if _, err := conn.Write(ctx, redisconn.Write{Key: key, Args: []any{"wait", 0, 1}, NoRetry: true}); err != nil {
			return config.failure("WAIT", err)
		}
	}
	return nil
}

// proveChannel tries the journal's channel, without which no other process would remember an ending.
func proveChannel(ctx context.Context, conn *redisconn.Conn, config Config, key string) error {
	channel := format.ChannelName(config.KeyPrefix, conn.DB())
	if _, err := conn.Write(ctx, redisconn.Write{Key: key, Args: []any{"publish", channel, ""}, NoRetry: true}); err != nil {
		return config.failure("PUBLISH", err)
	}
	// On a Cluster the subscription may go to another node, so only a refusal counts.
	ctx, cancel := context.WithTimeout(ctx, redisconn.Timeout/5)
	defer cancel()
	subscription := conn.Client().Subscribe(ctx, channel)
	defer subscription.Close() //nolint:errcheck // only read from
	if _, err := subscription.Receive(ctx); redisconn.IsRefusal(err) {
		return config.failure("SUBSCRIBE", err)
	}
	return nil
}

// CheckEviction returns redisconn.ErrEvicts for a node that this process must not use for that reason.
func (c *Config) CheckEviction(info redisconn.Info) error {
	if c.RefuseEviction && info.Evicts() {
		return redisconn.ErrEvicts
	}
	return nil
}

// failure tells a refusal from an outage.
func (c *Config) failure(command string, err error) error {
	if redisconn.IsRefusal(err) {
		return c.refusal(command, err.Error())
	}
	return session.Unavailable(err)
}

// noise is the part of an error in which Redis repeats what it was sent, or that Sojourn added.
var noise = regexp.MustCompile(`(?s)^.*script probe: |(, with args beginning with| script: ).*`)

func (c *Config) refusal(command, why string) *Refusal {
	remedy := fmt.Sprintf("give this user the ACL of docs/security.md for the keys %s:*, or use a Redis that has the command", c.KeyPrefix)
	switch command {
	case "WAIT":
		remedy = "allow WAIT for this user, or set --wait-replicas to 0"
	case "PUBLISH", "SUBSCRIBE":
		remedy = fmt.Sprintf("add +publish +subscribe +ping &%s:%s* to this user's ACL, so that endings survive a restart of Redis", c.KeyPrefix, format.JournalChannel)
	case "INFO":
		remedy = "add +info to this user's ACL, since only INFO shows a failover, a restart or eviction"
	}
	return &Refusal{fmt.Sprintf("Redis refuses %s (%s)", command, noise.ReplaceAllString(why, "")), remedy}
}
