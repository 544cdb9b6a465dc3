package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

const (
	metaInterval = 500 * time.Millisecond
	// promotionTimeout is how long a starting service waits for a replica at its address to be promoted.
	promotionTimeout = 10 * time.Second
)

// Open connects, proves once that Redis runs what the store needs, and creates the store or checks
// that it is compatible. Calls must not overlap.
func (s *Store) Open(ctx context.Context) error {
	conn := s.scripts.Conn
	err := conn.Connect(ctx)
	if err == nil && !s.proven {
		err = script.Prove(ctx, conn, s.scripts.Config)
	}
	if err != nil {
		return err
	}
	if !s.proven {
		s.proven = true
		s.Recovery.Begin()
	}
	err = s.Catalog.Refresh(ctx)
	if err == nil && !s.checked {
		s.checked = true
		s.checkNodes(ctx)
	}
	s.scripts.Unconfirmed.Store(!s.Opened() && conn.Topology() == redisconn.Cluster && ctx.Err() == nil && !IsFatal(err) && !errors.Is(err, catalog.ErrNotRaised))
	return err
}

// checkNodes lets the partitions of a new store note their history, and spares the first requests the wait.
// A node that fails is left for those to report.
func (s *Store) checkNodes(ctx context.Context) {
	s.Recovery.Begin()
	keys, _ := s.scripts.Conn.OnePerNode(ctx, s.stateKeys())
	_ = script.Each(len(keys), func(i int) error { return s.scripts.Conn.Check(ctx, keys[i]) })
}

func (s *Store) stateKeys() []string { return s.InEach(s.AllPartitions(), format.StateKey) }

// IsFatal reports whether waiting cannot mend an error from Open.
func IsFatal(err error) bool {
	return errors.Is(err, catalog.ErrIncompatible) || errors.Is(err, redisconn.ErrMisconfigured)
}

// Opened reports whether Open has succeeded. It stays true when Redis is down.
func (s *Store) Opened() bool { return s.scripts.Opened.Load() }

// Ready reports whether sessions can be validated: the store is open, or only the meta's shard is down.
func (s *Store) Ready() bool { return s.Opened() || s.scripts.Unconfirmed.Load() }

// Run opens the store, waiting for Redis if need be, and keeps the catalog fresh and finishes erasures until ctx ends.
// It returns early only with an error that waiting cannot mend.
func (s *Store) Run(ctx context.Context, log *slog.Logger) error {
	go s.scripts.Conn.Watch(ctx, s.stateKeys())
	go s.scrubWhenAsked(ctx, log)
	replicaSince := time.Now()
	for failing, running := false, true; running; running = pause.For(ctx, metaInterval) {
		err := s.Open(ctx)
		if s.Ready() || !errors.Is(err, redisconn.ErrNotPrimary) {
			replicaSince = time.Now()
		}
		switch {
		case ctx.Err() != nil:
		case IsFatal(err):
			return err
		case time.Since(replicaSince) > promotionTimeout:
			return fmt.Errorf("%w: the address has been a replica for %s; give --redis-url the primary's address", redisconn.ErrMisconfigured, promotionTimeout)
		case err != nil && !failing:
			log.Warn("cannot reach the store", "error", err)
		case err == nil && failing:
			log.Info("reached the store")
		}
		failing = err != nil
	}
	return nil
}

// OpenExisting opens a store for a one-off command. It returns ErrNotFound rather than create one,
// and applies neither the log's retention nor its budget, which only the services know. A partition
// count of zero takes the store's own.
func OpenExisting(ctx context.Context, conn *redisconn.Conn, config Config) (*Store, error) {
	meta, err := catalog.NewMeta(conn, config.KeyPrefix)
	if err == nil {
		err = conn.Connect(ctx)
	}
	if err != nil {
		return nil, err
	}
	stored, err := meta.Partitions(ctx)
	if err != nil {
		return nil, err
	}
	config.Partitions, config.LogRetention = cmp.Or(config.Partitions, stored), 0
	s, err := New(conn, config)
	if err != nil {
		return nil, err
	}
	return s, s.Open(ctx)
}
