package spring

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Mapping says how an entity becomes a session. A field is named as in the hash, such as "client.ip".
type Mapping struct {
	// UserField holds the user's id. An entity without it becomes an anonymous session.
	UserField string
	// CreatedField, IPField and UserAgentField are optional.
	CreatedField, IPField, UserAgentField string
	// AttributePrefix begins the name of each attribute.
	AttributePrefix string
	// Policy is empty for the default one.
	Policy string
	// FullIdleTimeout gives a session the policy's idle timeout, in place of its entity's remaining TTL.
	FullIdleTimeout bool
}

// request builds an entity's import, or says why the API would refuse it.
func (m Mapping) request(e entity, ttl time.Duration, maxIdleSeconds int) (request importRequest, refused *result) {
	if _, err := session.ParseForeignToken(e.id); err != nil {
		return request, &result{UnusableID, fmt.Sprintf("its id has %d bytes; a %s", len(e.id), err)}
	}
	request = importRequest{Token: e.id, UserID: e.fields[m.UserField], Policy: m.Policy, Client: map[string]string{}}
	if !e.noTTL && !m.FullIdleTimeout {
		request.IdleTimeoutSeconds = min(int((ttl+time.Second-1)/time.Second), maxIdleSeconds)
	}
	for name, field := range map[string]string{"ip": m.IPField, "userAgent": m.UserAgentField} {
		if value := e.fields[field]; field != "" && value != "" {
			request.Client[name] = value
		}
	}
	var badUser, badTime, badAttributes error
	if request.UserID == e.id {
		badUser = errors.New("its user is its id, which would show the credential wherever the user is shown")
	} else if request.UserID != "" {
		badUser = session.ValidateUserID(request.UserID)
	}
	if m.CreatedField != "" {
		request.CreatedAt, badTime = parseTime(m.CreatedField, e.fields[m.CreatedField])
	}
	request.Attributes, badAttributes = m.attributes(e)
	if err := cmp.Or(badUser, badTime, badAttributes); err != nil {
		return request, &result{Refused, err.Error()}
	}
	return request, nil
}

// attributes returns, as a JSON object, the fields that have no place of their own in a session.
// A field that holds the id is left out, since attributes are shown to callers who must not learn the credential.
func (m Mapping) attributes(e entity) ([]byte, error) {
	fields := maps.Clone(e.fields)
	maps.DeleteFunc(fields, func(_, value string) bool { return value == e.id })
	for _, field := range []string{classField, m.UserField, m.CreatedField, m.IPField, m.UserAgentField} {
		delete(fields, field)
	}
	properties, err := unflatten(fields)
	if err != nil {
		return nil, err
	}
	named := map[string]any{}
	for name, value := range properties {
		named[m.AttributePrefix+name] = value
	}
	text, err := encodeJSON(named)
	if err != nil {
		return nil, err
	}
	var attributes session.Attributes
	if err := attributes.UnmarshalJSON([]byte(text)); err != nil {
		return nil, err
	}
	return []byte(text), attributes.Validate()
}

// parseTime reads a number since 1970, or what Java's Instant, OffsetDateTime and ZonedDateTime write.
func parseTime(field, text string) (time.Time, error) {
	// As milliseconds these would be in 1973 and in 5138. Anything smaller counts seconds.
	const leastMilliseconds, mostMilliseconds = 1e11, 1e14
	switch number, err := strconv.ParseInt(text, 10, 64); {
	case err != nil || number <= 0 || number > mostMilliseconds:
	case number < leastMilliseconds:
		return time.Unix(number, 0).UTC(), nil
	default:
		return time.UnixMilli(number).UTC(), nil
	}
	text, _, _ = strings.Cut(text, "[") // the zone's name follows the offset

	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} { // Java leaves out zero seconds
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, fmt.Errorf("its field %q holds neither seconds or milliseconds since 1970, nor an ISO time with an offset", field)
}
