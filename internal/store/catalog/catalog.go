package catalog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// Catalog is a service's cached view of the meta. It is safe for concurrent use.
type Catalog struct {
	meta        *Meta
	scripts     *script.Runner
	cache       atomic.Pointer[snapshot]
	unreachable atomic.Bool // the last Refresh failed
}

// snapshot is the meta as one read found it.
type snapshot struct {
	asked         time.Time
	fields        map[string]string
	policies      map[string]*format.Policy
	subscriptions map[string]*format.Subscription
}

// New returns a catalog that is empty until Refresh has succeeded.
func New(scripts *script.Runner) *Catalog {
	c := &Catalog{meta: &Meta{scripts.Conn, scripts.KeyPrefix}, scripts: scripts}
	c.cache.Store(&snapshot{})
	return c
}

// Refresh reads the meta into the cache, and opens the store if the meta agrees with this process.
// If the meta is new or was wiped, it first writes what this process knows.
func (c *Catalog) Refresh(ctx context.Context) (err error) {
	defer func() { c.unreachable.Store(err != nil) }()
	fresh, known := &snapshot{asked: time.Now()}, c.cache.Load().fields
	var now session.Time
	if fresh.fields, now, err = c.meta.read(ctx); err != nil {
		return err
	}
	stored, wanted := fresh.fields[format.MetaPartitions], strconv.Itoa(c.scripts.Config.Partitions)
	epoch := fresh.fields[format.MetaEpoch]
	wiped := epoch == "" || known != nil && epoch != known[format.MetaEpoch]
	if wiped && (stored == "" || stored == wanted) {
		if fresh.fields, err = c.restore(ctx, known, wanted); err != nil {
			return err
		}
	}
	if stored = fresh.fields[format.MetaPartitions]; stored != wanted {
		c.scripts.Opened.Store(false)
		return fmt.Errorf("%w: it has %s partitions, not %s; the count is fixed, so pass --partitions %[2]s or another --key-prefix", ErrIncompatible, stored, wanted)
	}

	if c.scripts.MayRaiseFormat != nil {
		if fresh.fields, err = c.raiseFormat(ctx, fresh.fields, now); err != nil {
			return err
		}
	}

	if fresh.policies, err = decodePolicies(fresh.fields); err != nil {
		return err
	}
	if fresh.subscriptions, err = decodeFields[format.Subscription](fresh.fields, format.MetaSubscription); err != nil {
		return err
	}
	for { // of two reads that overlap, keep the later
		if cached := c.cache.Load(); cached.asked.After(fresh.asked) || c.cache.CompareAndSwap(cached, fresh) {
			c.scripts.Opened.Store(true)
			return nil
		}
	}
}

func (c *Catalog) restore(ctx context.Context, known map[string]string, partitions string) (map[string]string, error) {
	// The first value of a field counts. The epoch must be new, so that the other processes add what only they know.
	pairs := []string{format.MetaEpoch, rand.Text()}
	for field, value := range known {
		pairs = append(pairs, field, value)
	}
	pairs = append(pairs, format.MetaFormat, strconv.Itoa(format.Version), format.MetaPartitions, partitions)
	if err := script.FillMeta(ctx, c.meta.conn, format.MetaKey(c.meta.prefix), script.FillMetaInputs{Fields: pairs}); err != nil {
		return nil, err
	}
	fields, _, err := c.meta.read(ctx)
	if err == nil && fields[format.MetaPartitions] == "" { // which is no sign of another partition count
		err = session.Unavailable(errors.New("the store's meta was lost again as soon as it was written"))
	}
	return fields, err
}

// current is Refresh for a request, which must not be the one to open the store.
func (c *Catalog) current(ctx context.Context) (*snapshot, error) {
	if !c.scripts.Opened.Load() {
		return c.cache.Load(), script.ErrNotOpen
	}
	err := c.Refresh(ctx)
	return c.cache.Load(), err
}

// change makes a change between two refreshes. The first restores a wiped meta, which would
// otherwise be restored later and undo a deletion. The second shows the change to this process at once.
func (c *Catalog) change(ctx context.Context, write func() error) error {
	if _, err := c.current(ctx); err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	return c.Refresh(ctx)
}

// lookUp finds something in the cache or, in case another replica has only just made it, in Redis.
func lookUp[T any](ctx context.Context, c *Catalog, find func(*snapshot) *T, absent error) (*T, error) {
	if found := find(c.cache.Load()); found != nil {
		return found, nil
	}
	fresh, err := c.current(ctx)
	if err == nil && find(fresh) == nil {
		err = absent
	}
	return find(fresh), err
}
