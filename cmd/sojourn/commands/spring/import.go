package spring

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/apiclient"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

// commandsPerEntity turns the rate of imports into a bound on what Redis is asked, with room for scans.
const commandsPerEntity = 50

// ImportOptions say which entities to import, and as what.
type ImportOptions struct {
	// Keyspace and IDSet are as in Options.
	Keyspace string
	IDSet    bool
	Mapping
	// Remove deletes each entity once Sojourn has its session.
	Remove bool
	// DryRun changes nothing in either store.
	DryRun bool
	// Rate bounds the imports in a second.
	Rate int
	// Progress is called after each batch.
	Progress func(pass string, keys int, report ImportReport)
}

type importer struct {
	ImportOptions
	source  *audit // knows the repository's layout, and paces what Redis is asked
	api     *apiclient.Client
	limiter *rate.Limiter
	// maxIdleSeconds is the policy's idle timeout.
	maxIdleSeconds int

	mu      sync.Mutex // guards what follows
	report  ImportReport
	perUser map[string]int
}

// Import gives each live entity of a repository a session that the entity's id opens. The API may be
// nil in a dry run. With an error, the report covers what was done until then, and a new run is safe.
//
// Import cannot see a logout that comes between its read of an entity and the import. The application
// closes that gap by cancelling the token's import before it deletes the entity.
func Import(ctx context.Context, conn *redisconn.Conn, api *apiclient.Client, o ImportOptions) (ImportReport, error) {
	m := &importer{
		ImportOptions: o, api: api, limiter: rate.NewLimiter(rate.Limit(o.Rate), 1), maxIdleSeconds: session.MaxTimeoutSeconds,
		report: newImportReport(o), perUser: map[string]int{},
	}
	m.source = newAudit(conn, Options{
		Keyspace: o.Keyspace, IDSet: o.IDSet, Rate: o.Rate * commandsPerEntity,
		Progress: func(pass string, keys int, _ Report) { o.Progress(pass, keys, m.report) },
	})
	m.source.wantedFields = []string{o.UserField, o.CreatedField, o.IPField, o.UserAgentField}
	err := m.run(ctx)
	return m.report, m.source.redactKeys(err)
}

func (m *importer) run(ctx context.Context) error {
	if m.api != nil {
		if err := m.learnPolicy(ctx); err != nil {
			return err
		}
	}
	if err := m.source.learnLayout(ctx); err != nil {
		return err
	}
	if sessions := m.source.sessions; !m.source.layout.idSet && (sessions.certain || sessions.otherNamespace != "") {
		return errors.New("these keys are Spring Session's, which only the application's serializer can read; move them with the starter's setting sojourn.move-over")
	}
	if err := m.checkFields(); err != nil {
		return err
	}
	if err := m.source.scan(ctx, "importing", "hash", m.source.isRepositoryKey, m.importBatch); err != nil {
		return err
	}
	m.explainGaps()
	return nil
}

// checkFields refuses a field that no entity has. A misspelt user field would make every session
// anonymous, and no later run could correct that.
func (m *importer) checkFields() error {
	known := m.source.layout.paths
	for _, field := range m.source.wantedFields {
		if field != "" && len(known) > 0 && !known[field] {
			return fmt.Errorf("no entity has the field %q; their fields are %q", field, slices.Sorted(maps.Keys(known)))
		}
	}
	return nil
}

func (m *importer) importBatch(ctx context.Context, keys []string) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(apiclient.Connections)
	for _, key := range keys {
		if id := m.source.withoutKeyspace(key); !strings.HasSuffix(id, phantomSuffix) {
			workers.Go(func() error { return retry(ctx, func() error { return m.importEntity(ctx, id) }) })
		}
	}
	return workers.Wait()
}

// importEntity reads the entity just before it imports it, and again for each retry, so that it never acts on an old read.
func (m *importer) importEntity(ctx context.Context, id string) error {
	if !m.DryRun {
		if err := m.limiter.Wait(ctx); err != nil {
			return err
		}
	}
	e, ttl, class, err := m.read(ctx, id)
	user := e.fields[m.UserField]
	var result result
	switch {
	case err != nil || len(e.fields) == 0:
		return err
	case class.foreign:
		result.outcome = Foreign
	case class.half != "" || m.looksLikeHalf(e, class):
		result.outcome = Half
	default:
		if result, err = m.send(ctx, e, ttl); err != nil {
			return err
		}
	}
	if user == id {
		user = "" // an id is a credential
	}
	m.count(result, user)
	return nil
}

// looksLikeHalf is stricter than the audit, which must prove a hash dead before it deletes it.
// To be imported, a hash must prove that it is alive. A half that was loaded and saved again has
// _class and its id, but no user, and the id set does not list it.
func (m *importer) looksLikeHalf(e entity, class classification) bool {
	listed, hasUser := class.missingFrom != m.Keyspace, e.fields[m.UserField] != ""
	if e.typed() || e.holdsItsID() {
		return !listed && !hasUser
	}
	return !listed || !hasUser
}

// read returns an entity without fields if it has gone.
func (m *importer) read(ctx context.Context, id string) (e entity, ttl time.Duration, class classification, err error) {
	e.id = id
	err = pipelined(ctx, m.source, []string{m.source.key(id)}, func(pipe redis.Pipeliner, key string) func() {
		fields, left := pipe.HGetAll(ctx, key), pipe.PTTL(ctx, key)
		return func() {
			ttl = left.Val()
			if ttl > 0 || ttl == noExpiry {
				e.fields, e.noTTL = fields.Val(), ttl == noExpiry
			}
		}
	})
	if err == nil && len(e.fields) > 0 {
		err = pipelined(ctx, m.source, []entity{e}, func(pipe redis.Pipeliner, e entity) func() {
			answer := m.source.classify(ctx, pipe, e)
			return func() { class = answer() }
		})
	}
	return e, ttl, class, err
}

// expireBy makes an entity end no later than the deadline.
func (m *importer) expireBy(ctx context.Context, id string, deadline time.Time) error {
	return m.source.conn.Client().Do(ctx, "pexpireat", m.source.key(id), deadline.UnixMilli(), "lt").Err()
}

// remove deletes an entity as the repository would. The hash goes first, since it alone opens the session.
func (m *importer) remove(ctx context.Context, id string) error {
	client, key := m.source.conn.Client(), m.source.key(id)
	pipe := client.Pipeline()
	pipe.Del(ctx, key)
	indexes := pipe.SRandMemberN(ctx, key+helperSuffix, helperLimit)
	if err := firstError(pipe.Exec(ctx)); err != nil {
		return err
	}
	pipe.SRem(ctx, m.Keyspace, id)
	for _, index := range slices.DeleteFunc(indexes.Val(), func(set string) bool { return !m.source.isIndex(set) }) {
		pipe.SRem(ctx, index, id)
	}
	pipe.Del(ctx, key+helperSuffix)
	pipe.Del(ctx, key+phantomSuffix)
	return firstError(pipe.Exec(ctx))
}
