package stack

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// Redis is one standalone server without persistence.
type Redis struct {
	url    string
	pid    int
	client *redis.Client
}

// startRedis starts the program that the tests use.
func (g *Servers) startRedis() (r *Redis, err error) {
	err = g.fixture.run(func(t testing.TB) {
		server := redistest.Start(t, redistest.Options{})
		node := server.Nodes()[0]
		r = &Redis{url: server.URL, pid: node.PID(), client: node.Client}
	})
	return r, err
}

// LongestCommand returns the time that Redis spent on its longest command while work ran.
func (r *Redis) LongestCommand(ctx context.Context, work func() error) (longest time.Duration, err error) {
	_, err = r.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.Do(ctx, "config", "set", "slowlog-log-slower-than", 500, "slowlog-max-len", 10_000)
		pipe.Do(ctx, "slowlog", "reset")
		return nil
	})
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	entries, err := r.client.SlowLogGet(ctx, -1).Result()
	for _, entry := range entries {
		longest = max(longest, entry.Duration)
	}
	return longest, err
}

// Bytes returns the memory in use apart from clients' buffers, once rehashing and freeing have settled.
func (r *Redis) Bytes(ctx context.Context) (bytes float64, err error) {
	const tolerance = 100_000
	err = Await(ctx, "Redis's memory to settle", func() (bool, error) {
		time.Sleep(400 * time.Millisecond)
		info := r.client.InfoMap(ctx, "memory")
		used, usedErr := strconv.ParseFloat(info.Item("Memory", "used_memory"), 64)
		buffers, buffersErr := strconv.ParseFloat(info.Item("Memory", "mem_clients_normal"), 64)
		change := used - buffers - bytes
		bytes = used - buffers
		return -tolerance < change && change < tolerance, errors.Join(info.Err(), usedErr, buffersErr)
	})
	return bytes, err
}

// EmptyStreams deletes the entries of every stream, and returns their number.
func (r *Redis) EmptyStreams(ctx context.Context) (entries int64, err error) {
	streams := r.client.ScanType(ctx, 0, "*", 10_000, "stream").Iterator()
	for stream := range streams.Vals(ctx) {
		deleted, err := r.client.XTrimMaxLen(ctx, stream, 0).Result()
		if err != nil {
			return 0, err
		}
		entries += deleted
	}
	return entries, streams.Err()
}
