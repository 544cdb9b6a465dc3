package spring

import (
	"context"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
)

// Spring Session keeps these keys in the namespace NS. Its plain repositories keep only the first.
//
//	NS:sessions:<id>                  the session, a hash
//	NS:sessions:expires:<id>          the shadow key: an empty string whose expiry is the notification
//	NS:index:<index name>:<user>      a principal index: the ids of a user's sessions
//	NS:expirations:<minute in ms>     "expires:<id>" for each session that is due in that minute
//	NS:sessions:expirations           in place of those, a sorted set of ids by deadline in ms
//	NS:sessions:index:<name>:<value>  an index of the reactive repository
//	NS:sessions:<id>:idx              its helper: the indexes that hold this id
//
// The members of the sets pass through the application's serializer.
const (
	sessionPrefix     = "sessions:"
	shadowPrefix      = "sessions:expires:"
	principalPrefix   = "index:org.springframework.session.FindByIndexNameSessionRepository.PRINCIPAL_NAME_INDEX_NAME:"
	minutePrefix      = "expirations:"
	sortedExpirations = "sessions:expirations"
	reactivePrefix    = "sessions:index:"

	creationField = "creationTime"
	// javaString begins a string in Java's serialization: magic number, version and type code.
	// Two bytes of length follow.
	javaString = "\xac\xed\x00\x05\x74"
)

var (
	minuteSet = regexp.MustCompile(`^` + minutePrefix + `(\d{9}0000)$`)
	uuid      = regexp.MustCompile(`^(expires:)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	// literalID matches the ids that Java's serialization and JSON both write byte for byte.
	literalID = regexp.MustCompile(`^[\w.:~+=-]+$`)
)

// sessionLayout is what the data shows about Spring Session.
type sessionLayout struct {
	found bool // the keyspace is a namespace of Spring Session's
	// certain is true if a session or a principal index shows that, and not only a set of deadlines.
	certain        bool
	sorted         bool   // the sorted set of deadlines exists
	keys           int    // those of Report.Keys that are named like Spring Session's
	unreadable     int    // members whose id could not be read
	otherNamespace string // that of a session which the keyspace's prefix matches by accident
}

func (a *audit) sessionKey(id string) string { return a.key(sessionPrefix + id) }

func (a *audit) namedLikeSessionKey(key string) bool {
	rest := a.withoutKeyspace(key)
	return strings.HasPrefix(rest, sessionPrefix) || strings.HasPrefix(rest, principalPrefix) || minuteSet.MatchString(rest)
}

// isSessionKey is false for the index sets of a repository that has the property "expirations".
func (a *audit) isSessionKey(key string) bool {
	return a.sessions.found && a.namedLikeSessionKey(key) && (!a.isIndex(key) || !minuteSet.MatchString(a.withoutKeyspace(key)))
}

func (a *audit) isRepositoryKey(key string) bool { return !a.isSessionKey(key) }

// hasOnlySessionFields is true for the fields of a session, whole or partial.
func hasOnlySessionFields(fields []string) bool {
	return len(fields) > 0 && !slices.ContainsFunc(fields, func(field string) bool {
		return field != creationField && field != "lastAccessedTime" && field != "maxInactiveInterval" &&
			!strings.HasPrefix(field, "sessionAttr:")
	})
}

func (a *audit) noteSessionHash(key string, fields []string) {
	if a.namedLikeSessionKey(key) {
		a.sessions.keys++
	}
	at := strings.LastIndex(key, ":"+sessionPrefix)
	switch {
	case at < 0 || !hasOnlySessionFields(fields):
	case key[:at] == a.Keyspace:
		a.sessions.found, a.sessions.certain = true, true
	default:
		a.sessions.otherNamespace = key[:at]
	}
}

func (a *audit) noteSessionSet(key string) {
	if a.namedLikeSessionKey(key) {
		a.sessions.keys++
	}
	switch rest := a.withoutKeyspace(key); {
	case strings.HasPrefix(rest, principalPrefix), strings.HasPrefix(rest, reactivePrefix+"PRINCIPAL_NAME_INDEX_NAME:"):
		a.sessions.found, a.sessions.certain = true, true
	case minuteSet.MatchString(rest):
		a.sessions.found = true
	}
}

// learnSessionLayout concludes from the keys that learnLayout has noted.
func (a *audit) learnSessionLayout(ctx context.Context) error {
	if !a.sessions.certain && a.layout.indexed[strings.TrimSuffix(minutePrefix, ":")] {
		a.sessions.found = false // the sets are a repository's index
	}
	keyType, err := a.conn.Client().Type(ctx, a.key(sortedExpirations)).Result()
	if keyType == "zset" {
		a.sessions.found, a.sessions.sorted = true, true
		a.sessions.keys++
		a.report.Keys++
	}
	return err
}

// deserialize reads a member of one of Spring Session's sets. A misread id would name no session
// and so look dead. Therefore it accepts only forms that cannot be mistaken.
func (a *audit) deserialize(member string) (text string, ok bool) {
	if rest, java := strings.CutPrefix(member, javaString); java && len(rest) > 2 {
		text = rest[2:]
		return text, int(binary.BigEndian.Uint16([]byte(rest))) == len(text) && literalID.MatchString(text)
	}
	if len(member) > 2 && member[0] == '"' && member[len(member)-1] == '"' {
		text = member[1 : len(member)-1]
		return text, literalID.MatchString(text)
	}
	return member, a.sessions.certain && uuid.MatchString(member)
}
