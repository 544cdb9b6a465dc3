// Package spring finds, and on request removes, what a Spring Data Redis repository or Spring
// Session has leaked, and imports a repository's entities. session_layout.go lists Spring Session's keys.
//
// A repository with the keyspace KS keeps these keys:
//
//	KS                     the id set: every id
//	KS:<id>                the entity, a hash; it has the field _class unless a converter wrote it
//	KS:<id>:phantom        a copy that outlives the entity by five minutes
//	KS:<id>:idx            the helper: the index sets that hold this id
//	KS:<property>:<value>  an index set: the ids with this value
//
// Keyspaces, ids and values may all contain colons, and other keys may share the prefix. So a
// name alone proves nothing, and a key whose content does not show it to be Spring's is left alone.
// Ids are credentials: no report or error holds one.
package spring

import (
	"context"
	"fmt"
	"hash/maphash"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
)

// Options say what to audit, and how fast.
type Options struct {
	// Keyspace is the value of @RedisHash, or Spring Session's namespace.
	Keyspace string
	// Indexes names @Indexed properties beyond those that the helpers show.
	Indexes []string
	// IDSet asserts that the set named Keyspace is a repository's id set, where no other key shows it.
	IDSet bool
	// Fix removes what is proved dead. Without it nothing is written.
	Fix bool
	// ManyHalves lets Fix delete halves even if they outnumber the whole entities or sessions.
	ManyHalves bool
	// Rate bounds the keys looked at in a second.
	Rate int
	// Settle is how long a fault must last to count, and how long a repair is watched.
	Settle time.Duration
	// Progress, if set, is called after each batch with the keys that the pass has seen.
	Progress func(pass string, keys int, report Report)
}

type audit struct {
	Options
	conn     *redisconn.Conn
	limiter  *rate.Limiter
	report   Report
	layout   layout
	sessions sessionLayout
	// wantedFields are the fields that an import's flags name. learnLayout records whether any entity has them.
	wantedFields []string

	pending []suspect
	// halves holds the confirmed halves of a pass until it is known how many there are.
	halves []suspect
	// counted holds a digest of each finding, since SCAN and SSCAN may return an item twice.
	counted map[uint64]struct{}
	seed    maphash.Seed
}

func newAudit(conn *redisconn.Conn, o Options) *audit {
	return &audit{
		Options: o, conn: conn, limiter: rate.NewLimiter(rate.Limit(o.Rate), min(o.Rate, batchSize)),
		report: newReport(o.Keyspace), counted: map[uint64]struct{}{}, seed: maphash.MakeSeed(),
	}
}

// Audit scans every primary. With an error, the report covers what was done until then.
func Audit(ctx context.Context, conn *redisconn.Conn, o Options) (Report, error) {
	a := newAudit(conn, o)
	err := a.run(ctx)
	return a.report, a.redactKeys(err)
}

func (a *audit) run(ctx context.Context) error {
	if err := a.learnLayout(ctx); err != nil {
		return err
	}
	var passes []func(context.Context) error
	if a.sessions.found {
		a.report.SpringSession = true
		passes = append(passes, a.checkSessions, a.checkSessionSets, a.checkSortedExpirations, a.checkShadowKeys)
	}
	if a.sessions.found && a.sessions.keys == a.report.Keys {
		a.report.Findings = nil // nothing here can be a repository's
	} else if a.report.Keys > 0 {
		// Helpers are removed last, because a later run needs them to recognise index sets if this run is interrupted.
		passes = append(passes, a.checkEntities, a.checkMembers, a.checkHelpers)
	}
	if a.sessions.found {
		a.report.Findings = append(a.report.Findings, sessionFindings()...)
	}
	for _, pass := range passes {
		if err := pass(ctx); err != nil {
			return err
		}
		if err := a.confirm(ctx); err != nil {
			return err
		}
		if err := a.deleteHalves(ctx); err != nil {
			return err
		}
	}
	a.explainGaps()
	return nil
}

// explainGaps adds a problem for whatever the audit could not check, so that a short report is not mistaken for a healthy Redis.
func (a *audit) explainGaps() {
	recognised := a.sessions.found || a.layout.idSet || a.report.Entities > 0 || len(a.layout.indexed) > 0
	switch {
	case !recognised && a.sessions.otherNamespace != "":
		a.problem("These keys are Spring Session's, in the namespace %[1]q. Run again with --keyspace %[1]q.", a.sessions.otherNamespace)
	case a.report.Keys == 0:
		a.problem("Redis holds nothing of the keyspace %q. If it should, check --keyspace, which takes no final colon, and the URL's database.", a.Keyspace)
	case a.layout.unprovenSet:
		a.problem("The set %q was not checked, since no entity or :idx key shows it to be a repository's id set. "+
			"If it is one, run again with --id-set, and with --index for each @Indexed property.", a.Keyspace)
	case !recognised && a.report.Unrecognised > 0:
		a.problem("No key of the keyspace %q was recognised as Spring's. Check --keyspace, or name each @Indexed property with --index.", a.Keyspace)
	}
	if a.sessions.unreadable > 0 {
		a.problem("Spring Session's sets have members that were not checked (%d), since their serializer is not Java's, JSON or plain text.", a.sessions.unreadable)
	}
}

func (a *audit) problem(format string, args ...any) {
	a.report.Problems = append(a.report.Problems, fmt.Sprintf(format, args...))
}

// redactKeys truncates an error where it names a key, as Redis's ACL errors do from 7.2 on.
func (a *audit) redactKeys(err error) error {
	if err == nil {
		return nil
	}
	if before, _, found := strings.Cut(err.Error(), "'"+a.Keyspace+":"); found {
		return fmt.Errorf("%s'%s:…' key", before, a.Keyspace)
	}
	return err
}
