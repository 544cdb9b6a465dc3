// Package store keeps sessions and users in Redis. With the packages below it, it is the only code
// that knows keys and scripts. Every error that is not a verdict wraps session.ErrUnavailable.
package store

import (
	"fmt"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/recovery"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
)

// Config describes a store.
type Config = script.Config

// Store holds sessions, their indexes and their log. It is safe for concurrent use.
type Store struct {
	*format.Keys
	Catalog  *catalog.Catalog
	Log      *eventlog.Log
	Upkeep   *upkeep.Upkeep
	Recovery *recovery.Recovery

	scripts *script.Runner
	// Only Open uses these.
	proven  bool // script.Prove has succeeded
	checked bool // the nodes have been checked since the meta confirmed the partition count

	recent  recentReads
	sliding sync.Map           // the ids of the sessions that a validation is sliding
	listing singleflight.Group // the calls of listEarlierLocks
	erasing chan struct{}      // has a value while there may be erasures to finish
}

// New checks the configuration. It does no I/O; until Open succeeds the store is unavailable.
func New(conn *redisconn.Conn, config Config) (*Store, error) {
	if config.Partitions < 1 || config.Partitions > session.MaxPartitions {
		return nil, fmt.Errorf("the partition count must be between 1 and %d", session.MaxPartitions)
	}
	scripts := script.NewRunner(conn, config)
	s := &Store{Keys: scripts.Keys, Catalog: catalog.New(scripts), Upkeep: &upkeep.Upkeep{Scripts: scripts}, scripts: scripts}
	s.Recovery = recovery.New(scripts)
	scripts.Journal = s.Recovery
	s.Log = eventlog.New(scripts, s.Catalog)
	s.Log.OnErasing, s.erasing = s.scrubSoon, make(chan struct{}, 1)
	return s, format.ValidatePrefix(config.KeyPrefix)
}

// Config is what the store was made with.
func (s *Store) Config() Config { return s.scripts.Config }

// Conn is the store's connection to Redis.
func (s *Store) Conn() *redisconn.Conn { return s.scripts.Conn }

// decode returns the session in a record that a script replied with.
func decode(id session.ID, raw string, err error) (*session.Session, error) {
	if err != nil {
		return nil, err
	}
	record, err := format.DecodeRecord(id, raw)
	if err != nil {
		return nil, err
	}
	return &record.Session, nil
}
