// Package catalog keeps what a store holds once: its format, partition count, policies and
// subscriptions. They live in one hash, the meta, which each service caches.
package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// ErrIncompatible means that the store in Redis has another partition count or a newer format.
// It stops a service, and to a request it is an ErrUnavailable.
var ErrIncompatible = session.Errorf(session.ErrUnavailable, "cannot use the store")

// Meta reads and writes the meta. It caches nothing, and using it does not fix the partition count.
type Meta struct {
	conn   *redisconn.Conn
	prefix string
}

// NewMeta checks the prefix. It does no I/O.
func NewMeta(conn *redisconn.Conn, keyPrefix string) (*Meta, error) {
	return &Meta{conn: conn, prefix: keyPrefix}, format.ValidatePrefix(keyPrefix)
}

// Partitions returns the count that the first service fixed, or ErrNotFound if none has run.
func (m *Meta) Partitions(ctx context.Context) (int, error) {
	fields, _, err := m.read(ctx)
	if err != nil {
		return 0, err
	}
	if fields[format.MetaPartitions] == "" {
		return 0, session.Errorf(session.ErrNotFound, "Redis holds no store with the key prefix %q", m.prefix)
	}
	return strconv.Atoi(fields[format.MetaPartitions])
}

// read refuses a store of a newer format.
func (m *Meta) read(ctx context.Context) (map[string]string, session.Time, error) {
	key := format.MetaKey(m.prefix)
	cmd := redis.NewMapStringStringCmd(ctx, "hgetall", key)
	now, err := m.conn.Read(ctx, key, cmd)
	if err != nil {
		return nil, 0, session.Unavailable(err)
	}
	if version := cmd.Val()[format.MetaFormat]; version != "" && !isReadable(version) {
		return nil, 0, fmt.Errorf("%w: it has format version %s and this release reads version %d, so upgrade Sojourn", ErrIncompatible, version, format.Version)
	}
	return cmd.Val(), session.TimeOf(now), nil
}

func isReadable(version string) bool {
	number, _ := strconv.Atoi(version)
	return format.FirstVersion <= number && number <= format.Version
}

// update replaces the JSON in one field with what change makes of it, where nil is an absent field.
// If someone else changes the field first, it starts again.
func update[T any](ctx context.Context, m *Meta, field string, change func(old *T, now session.Time) (*T, error)) error {
	for {
		fields, now, err := m.read(ctx)
		if err != nil {
			return err
		}
		left := redisconn.Timeout
		if deadline, ok := ctx.Deadline(); ok {
			left = min(left, time.Until(deadline))
		}
		var old *T
		if json.Unmarshal([]byte(fields[field]), &old) != nil {
			old = nil // absent, or corrupt and so free to be replaced
		}
		changed, err := change(old, now)
		var text []byte
		if changed != nil && err == nil {
			text, err = json.Marshal(changed)
		}
		if err != nil || string(text) == fields[field] {
			return err
		}
		err = script.SwapMeta(ctx, m.conn, format.MetaKey(m.prefix),
			script.SwapMetaInputs{Field: field, Old: fields[field], New: string(text), Deadline: now.Add(left)})
		if !errors.Is(err, script.ErrStale) {
			return err
		}
	}
}

// decodeFields decodes the JSON in the fields that begin with prefix, by the rest of their names.
func decodeFields[T any](fields map[string]string, prefix string) (map[string]*T, error) {
	decoded := map[string]*T{}
	for field, text := range fields {
		if name, ok := strings.CutPrefix(field, prefix); ok {
			decoded[name] = new(T)
			if err := json.Unmarshal([]byte(text), decoded[name]); err != nil {
				return nil, session.Unavailable(fmt.Errorf("the meta field %q is corrupt: %w", field, err))
			}
		}
	}
	return decoded, nil
}
