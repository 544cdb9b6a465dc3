package auth

import (
	"context"
	"crypto/sha256"
	"slices"
	"strconv"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

// maxRemovedKeys bounds the keys that are remembered after their removal.
const maxRemovedKeys = 256

// callers is one version of the keys file, arranged for lookups. It is never changed.
type callers struct {
	entries    []Key
	principals []*Principal
	byKey      map[digest]*Principal
	byIdentity map[Identity]*Principal
	issuers    map[string]*issuer // by URL
	// removed lets the metrics name a caller who still sends a key of an earlier version. The newest is last.
	removed []removedKey

	inForce context.Context //nolint:containedctx // a lifetime: it ends once a newer version is in force
	retire  context.CancelFunc
}

type removedKey struct {
	key  digest
	name string
}

// newCallers arranges entries. It takes over the issuers of old that are still needed, with their keys.
func (r *Ring) newCallers(entries []Key, old *callers) *callers {
	c := &callers{
		entries: entries, byKey: map[digest]*Principal{}, byIdentity: map[Identity]*Principal{},
		issuers: map[string]*issuer{},
	}
	c.inForce, c.retire = context.WithCancel(context.Background())
	keysOf := map[string]int{}
	for i, entry := range entries {
		p := &Principal{Caller: session.Caller{Name: entry.Name, Realm: entry.realm()}, Scopes: entry.Scopes, Credential: "jwt"}
		if entry.Secret == "" {
			c.byIdentity[entry.Identity] = p
			c.issuers[entry.Issuer] = old.issuers[entry.Issuer]
		} else {
			keysOf[entry.Name]++
			p.Credential = "key-" + strconv.Itoa(keysOf[entry.Name])
			c.byKey[sha256.Sum256([]byte(entry.Secret))] = p
		}
		// Quotes around --api-key may be an env file's or the key's own, and a caller that reads the
		// same env file sends them too. So the key counts with and without them.
		if i < len(r.fixed) {
			c.byKey[sha256.Sum256([]byte(configfile.Clean(entry.Secret)))] = p
		}
		r.metrics.addCaller(p)
		c.principals = append(c.principals, p)
	}
	for url, known := range c.issuers {
		if known == nil {
			c.issuers[url] = newIssuer(url, r.config.Cluster, r.config.Log, r.metrics.badIssuer.WithLabelValues(url))
		}
	}

	c.removed = slices.DeleteFunc(slices.Clone(old.removed), func(gone removedKey) bool { return c.byKey[gone.key] != nil })
	for key, p := range old.byKey {
		if c.byKey[key] == nil {
			c.removed = append(c.removed, removedKey{key, p.Name})
		}
	}
	c.removed = c.removed[max(0, len(c.removed)-maxRemovedKeys):]
	r.metrics.dropUnused(old, c)
	return c
}
