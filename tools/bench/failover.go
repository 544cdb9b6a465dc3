package main

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
	"github.com/sojourn-sessions/sojourn/tools/bench/report"
)

// failover measures what logouts pay for a healthy replica, and then how soon service follows that replica's promotion.
// Each round has its own Redis and Sojourn.
func (b *bench) failover(ctx context.Context) error {
	options := redistest.Options{Topology: redistest.Sentinel, Replicas: 1, FailAfter: 2 * time.Second}
	for range b.rounds {
		s, err := b.startAlone(ctx, "", options, "--redis-sentinel-master", "main")
		if err != nil {
			return err
		}
		for _, s.connections = range []int{1, connections} { // the long run on one connection also warms the API up
			figures, err := b.loginsAndLogouts(ctx, s)
			if err != nil {
				return err
			}
			b.current.Add(fmt.Sprint(s.connections), figures)
		}
		resumed, err := s.failOver(ctx)
		if err != nil {
			return err
		}
		b.current.Add("1", report.Figures{"resumed": resumed.Seconds()})
		b.own.stop()
	}
	return nil
}

func (b *bench) loginsAndLogouts(ctx context.Context, s *store) (report.Figures, error) {
	create, tokens := s.creation(b.sessions/25, nil)
	figures, _, err := b.measure(ctx, s, "create", create)
	if err != nil {
		return nil, err
	}
	ended, _, err := b.measure(ctx, s, "logout", s.forEach(logoutRoute, tokens))
	maps.Copy(figures, ended)
	figures["logout.ratio"] = figures["logout.p50"] / figures["create.p50"]
	return figures, err
}

// failOver kills the primary, and returns the time from its replica's promotion until a login succeeds.
func (s *store) failOver(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	s.connections = 1
	nodes := s.redis.Nodes()
	nodes[0].Kill()
	for ctx.Err() == nil && nodes[1].Client.InfoMap(ctx, "replication").Item("Replication", "role") != "master" {
		time.Sleep(5 * time.Millisecond)
	}
	for promoted := time.Now(); ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if _, err := s.create(ctx, 1, nil); err == nil {
			return time.Since(promoted), nil
		}
	}
	return 0, fmt.Errorf("waiting for service after a failover: %w", ctx.Err())
}
