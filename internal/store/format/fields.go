package format

import (
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// A record of format 2 has optional fields between its client and its attributes. They follow their
// total length, and each is a tag of one byte, a length and a value. Every script carries them over, and
// a reader keeps those that it does not know. A new field therefore needs no new format.
const (
	TagApplication = iota + 1
	TagNamespace
	TagAuthenticatedAt // absent if it is the time of creation
	TagAuthMethod      // once for each
	TagIssuer
	TagSubject
	TagSID
	TagFinalPrefix // once for each
	TagImpersonator
	TagLabel
)

// FieldLengthBytes is the width of a field's length, and of the total length.
const FieldLengthBytes = 2

// EncodeFields returns a record's fields, without their total length.
func EncodeFields(origin session.Origin) string {
	var fields []byte
	add := func(tag byte, values ...string) {
		for _, value := range values {
			if value != "" {
				fields = append(appendNumber(append(fields, tag), int64(len(value)), FieldLengthBytes), value...)
			}
		}
	}
	add(TagApplication, origin.Application)
	add(TagNamespace, origin.Namespace)
	if origin.AuthenticatedAt != 0 {
		add(TagAuthenticatedAt, string(appendNumber(nil, int64(origin.AuthenticatedAt), TimeBytes)))
	}
	add(TagAuthMethod, origin.AuthMethods...)
	add(TagIssuer, origin.Upstream.Issuer)
	add(TagSubject, origin.Upstream.Subject)
	add(TagSID, origin.Upstream.SID)
	add(TagFinalPrefix, origin.FinalPrefixes...)
	add(TagImpersonator, origin.Impersonator)
	add(TagLabel, origin.Label)
	return string(fields) + origin.UnknownFields
}

// sized takes a length, and then that many bytes. It is false if there are fewer.
func (r *reader) sized() (reader, bool) {
	if len(*r) < FieldLengthBytes {
		return "", false
	}
	length := r.number(FieldLengthBytes)
	if length > int64(len(*r)) {
		return "", false
	}
	return reader(r.text(length)), true
}

// fields takes a record's fields, with their total length. It is false if they are damaged.
func (r *reader) fields() (origin session.Origin, ok bool) {
	rest, ok := r.sized()
	for ok && rest != "" {
		start := rest
		tag := rest.number(1)
		var value reader
		value, ok = rest.sized()
		switch tag {
		case TagApplication:
			origin.Application = string(value)
		case TagNamespace:
			origin.Namespace = string(value)
		case TagAuthenticatedAt:
			origin.AuthenticatedAt = session.Time(value.number(min(len(value), TimeBytes)))
		case TagAuthMethod:
			origin.AuthMethods = append(origin.AuthMethods, string(value))
		case TagIssuer:
			origin.Upstream.Issuer = string(value)
		case TagSubject:
			origin.Upstream.Subject = string(value)
		case TagSID:
			origin.Upstream.SID = string(value)
		case TagFinalPrefix:
			origin.FinalPrefixes = append(origin.FinalPrefixes, string(value))
		case TagImpersonator:
			origin.Impersonator = string(value)
		case TagLabel:
			origin.Label = string(value)
		default:
			origin.UnknownFields += strings.TrimSuffix(string(start), string(rest))
		}
	}
	return origin, ok
}
