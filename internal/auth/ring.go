package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/pause"
)

// Config says who may call. It needs Key, File or both.
type Config struct {
	Key     string // has every scope
	KeyName string
	File    string // the keys file
	Cluster Cluster

	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Ring holds the callers that are accepted at present. It is safe for concurrent use.
type Ring struct {
	config   Config
	fixed    []Key  // the key from --api-key, if there is one
	lastRead *[]Key // what the latest reload read, which may not be in force yet; nil after an error
	callers  atomic.Pointer[callers]
	metrics  *metrics

	verified *lru.Cache[digest, verifiedToken]
	// verifying is held while a signature is checked, so that forged tokens take at most one core.
	verifying chan struct{}
}

// digest stands for a key or a JWT in lookups, so that the time of a lookup reveals nothing about a secret.
type digest = [sha256.Size]byte

// NewRing reads the keys file and asks each issuer in it for its keys. An issuer that is down is
// no error, but one whose answer shows a wrong setting is.
func NewRing(config Config) (*Ring, error) {
	r := &Ring{config: config, metrics: newMetrics(config.Metrics), verifying: make(chan struct{}, 1)}
	r.verified, _ = lru.New[digest, verifiedToken](maxVerifiedTokens) // it fails only for a size below 1
	r.callers.Store(r.newCallers(nil, &callers{}))
	if configfile.Clean(config.Key) != "" {
		r.fixed = []Key{{Name: config.KeyName, Secret: config.Key, Scopes: slices.Clone(Scopes)}}
		if err := r.fixed[0].clean(); err != nil {
			return nil, fmt.Errorf("--api-key: %w", err)
		}
	} else if config.File == "" {
		return nil, errors.New("the API needs a key: set --api-key or --api-keys-file")
	}
	entries, err := r.read()
	if err != nil {
		return nil, err
	} else if len(entries) == 0 {
		return nil, fmt.Errorf("the API needs a key, and %s holds none; add one, or set --api-key", config.File)
	}
	r.use(entries)
	for _, issuer := range r.callers.Load().issuers {
		if err := issuer.awaitFetch(); err != nil && !errors.Is(err, ErrOutage) {
			return nil, fmt.Errorf("cannot use the issuer %s: %w", issuer.url, err)
		}
	}
	return r, nil
}

// Ready reports whether any caller could get a verdict. None could if all are of issuers that have not answered yet.
func (r *Ring) Ready() bool {
	current := r.callers.Load()
	for _, issuer := range current.issuers {
		if issuer.keys.Load() != nil {
			return true
		}
	}
	return len(current.byKey) > 0 || len(current.issuers) == 0
}

// read returns the key from --api-key, if there is one, and then the file's entries.
func (r *Ring) read() (entries []Key, err error) {
	var listed []Key
	if r.config.File != "" {
		if listed, err = ReadFile(r.config.File); err != nil {
			return nil, err
		}
	}
	entries = slices.Concat(r.fixed, listed)
	if err := checkRealms(listed, entries); err != nil {
		return nil, fmt.Errorf("cannot use the API keys in %s: %w", r.config.File, err)
	}
	return entries, nil
}

func (r *Ring) use(entries []Key) {
	old := r.callers.Load()
	r.callers.Store(r.newCallers(entries, old))
	old.retire()
	r.warnOfUnusedRealms()
}

// errUnsettled means that the file has changed since the last look.
var errUnsettled = errors.New("the keys file may still be being written")

// reload takes changed entries only when it reads them twice in a row. The first part of a file
// that is being written can be valid YAML, with some callers missing or a key cut short.
func (r *Ring) reload() (changed bool, err error) {
	entries, err := r.read()
	previous := r.lastRead
	r.lastRead = &entries
	switch {
	case err != nil:
		r.lastRead = nil
		return false, err
	case reflect.DeepEqual(entries, r.callers.Load().entries):
		return false, nil
	case !reflect.DeepEqual(&entries, previous):
		return false, errUnsettled
	}
	r.use(entries)
	return true, nil
}

var envFileLeftover = regexp.MustCompile(`^["']|["']$|\s#`)

// Watch reads the file twice a second until ctx ends, and keeps the issuers' keys fresh. Polling also
// notices when Kubernetes swaps a mounted Secret. A bad file leaves the callers as they were.
func (r *Ring) Watch(ctx context.Context) {
	log := r.config.Log
	succeeded, failed := r.metrics.reloads.WithLabelValues("ok"), r.metrics.reloads.WithLabelValues("error")
	if len(r.fixed) > 0 && envFileLeftover.MatchString(configfile.Clean(r.fixed[0].Secret)) {
		log.Warn("--api-key holds a stray quote or a # comment, which callers must send as part of the key")
	}
	for lastError := ""; r.config.File != ""; {
		for _, issuer := range r.callers.Load().issuers {
			issuer.maintain()
		}
		if !pause.For(ctx, time.Second/2) {
			return
		}
		switch changed, err := r.reload(); {
		case errors.Is(err, errUnsettled):
		case err != nil && err.Error() != lastError:
			lastError = err.Error()
			r.metrics.badFile.Set(1)
			failed.Inc()
			log.Error("keeping the old API keys", "error", err)
		case err == nil && (changed || lastError != ""):
			lastError = ""
			r.metrics.badFile.Set(0)
			succeeded.Inc()
			log.Info("reloaded the API keys")
		}
	}
}
