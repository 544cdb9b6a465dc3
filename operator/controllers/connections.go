package controllers

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
)

// connections holds one connection for each SessionStore. The store controller opens and closes
// them, and the policy controller borrows them.
type connections struct {
	secrets client.Reader
	open    sync.Map // of *connection, by the store's client.ObjectKey
}

type connection struct {
	settings settings
	redis    *redisconn.Conn
	meta     *catalog.Meta
}

// discover lists a store's nodes. It prefers the connection it has, which knows more of a Cluster
// than the URL does, and replaces it when the settings have changed or it no longer works.
func (c *connections) discover(ctx context.Context, resource *v1alpha1.SessionStore) (*connection, []redisconn.Node, error) {
	key := client.ObjectKeyFromObject(resource)
	wanted, err := readSettings(ctx, c.secrets, resource)
	if err != nil {
		return nil, nil, err
	}
	current := c.get(key)
	if current != nil {
		wanted = wanted.keepValidCertificate(current.settings)
	}
	if current == nil || current.settings != wanted {
		c.close(key)
	} else if nodes, err := current.redis.Nodes(ctx); err == nil {
		return current, nodes, nil
	}

	fresh, err := connect(ctx, wanted)
	if err != nil {
		return nil, nil, err
	}
	c.close(key)
	c.open.Store(key, fresh)
	nodes, err := fresh.redis.Nodes(ctx)
	return fresh, nodes, err
}

func connect(ctx context.Context, s settings) (*connection, error) {
	conn, err := redisconn.New(s.options())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", redisconn.ErrMisconfigured, err)
	}
	meta, err := catalog.NewMeta(conn, s.keyPrefix)
	if err == nil {
		err = conn.Connect(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &connection{settings: s, redis: conn, meta: meta}, nil
}

// get returns nil if the store has no connection.
func (c *connections) get(key client.ObjectKey) *connection {
	found, _ := c.open.Load(key)
	conn, _ := found.(*connection)
	return conn
}

func (c *connections) close(key client.ObjectKey) {
	if conn, found := c.open.LoadAndDelete(key); found {
		_ = conn.(*connection).redis.Close() // Nothing is waiting to be written.
	}
}
