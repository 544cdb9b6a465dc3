package session

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// MaxAuthMethods is how many methods of authentication a session can record.
const MaxAuthMethods = 16

// MaxFinalPrefixBytes bounds a session's FinalPrefixes, each with its fieldOverhead. The script that ends
// a session parses them all, so their size adds to the time for which it blocks Redis.
const (
	MaxFinalPrefixBytes = 4 << 10
	fieldOverhead       = 3
)

// Origin says which application made a session, and how its user proved who they are.
type Origin struct {
	// Application is the name of the caller that made the session. It is empty if that is unknown.
	Application string
	// Namespace is that caller's prefix for attributes, if it is an adapter.
	Namespace string
	Authentication
	// Impersonator is the user who authenticated, if they act as the session's user.
	Impersonator string
	// Label is an application's own name for a user's session, by which it can be found.
	Label string
	// FinalPrefixes holds the Privacy.FinalPrefix of each application that has asked for the final state.
	FinalPrefixes []string
	// UnknownFields holds what a later release has stored, so that it can be written back.
	UnknownFields string
}

// IsLinked reports whether the session can be found by another name than its user's.
func (o Origin) IsLinked() bool {
	return o.Upstream.Issuer != "" || o.Impersonator != "" || o.Label != ""
}

// Validate returns an ErrInvalid unless a record can hold the origin.
func (o Origin) Validate() error {
	bytes := 0
	for _, prefix := range o.FinalPrefixes {
		bytes += len(prefix) + fieldOverhead
	}
	if bytes > MaxFinalPrefixBytes {
		return Errorf(ErrInvalid, "too many namespaces have asked for the session's final state")
	}
	return o.Authentication.Validate()
}

// Authentication is zero in an anonymous session.
type Authentication struct {
	AuthenticatedAt Time // in a request, zero stands for the session's creation
	AuthMethods     []string
	Upstream        Upstream
}

// Upstream names the session at an identity provider on which a login rests.
type Upstream struct{ Issuer, Subject, SID string }

// IsZero reports whether nothing is said about an authentication.
func (a Authentication) IsZero() bool {
	return a.AuthenticatedAt == 0 && len(a.AuthMethods) == 0 && a.Upstream == Upstream{}
}

// Validate returns an ErrInvalid that names the first field that cannot be stored.
func (a Authentication) Validate() error {
	if len(a.AuthMethods) > MaxAuthMethods {
		return Errorf(ErrInvalid, "a session has at most %d authMethods", MaxAuthMethods)
	}
	for i, method := range a.AuthMethods {
		if !namePattern.MatchString(method) {
			return Errorf(ErrInvalid, "authMethods[%d] must be %s", i, nameRule)
		}
	}
	if a.Upstream == (Upstream{}) {
		return nil
	}
	return a.Upstream.Validate()
}

// Validate returns an ErrInvalid unless the upstream names some of one issuer's sessions.
func (u Upstream) Validate() error {
	switch {
	case u.Issuer == "" || u.Subject == "" && u.SID == "":
		return Errorf(ErrInvalid, "an upstream needs issuer, and subject, sid or both")
	case strings.ContainsFunc(u.Issuer+u.Subject+u.SID, unicode.IsControl):
		return Errorf(ErrInvalid, "an upstream holds a control character")
	}
	return nil
}

// Updated returns the authentication with every field that given sets replaced.
// If given names methods but no time, the time is now.
func (a Authentication) Updated(given Authentication, now Time) Authentication {
	if len(given.AuthMethods) > 0 {
		a.AuthMethods, a.AuthenticatedAt = given.AuthMethods, now
	}
	a.AuthenticatedAt = cmp.Or(given.AuthenticatedAt, a.AuthenticatedAt)
	a.Upstream = cmp.Or(given.Upstream, a.Upstream)
	return a
}

// Distinct returns the texts of all the lists in their order, each once.
func Distinct(lists ...[]string) (distinct []string) {
	for _, text := range slices.Concat(lists...) {
		if !slices.Contains(distinct, text) {
			distinct = append(distinct, text)
		}
	}
	return distinct
}

// Privacy says which values of a session's attributes reach its events. The zero value lets all through.
type Privacy struct {
	// Private keeps the values out of events. A session that has once been private stays so.
	Private bool
	// FinalPrefix, if set, is an exception: the end event shows the attributes whose quoted names begin with it.
	FinalPrefix string
}

// NewPrivacy takes "all", "final" or "none". With a namespace, "final" covers only that namespace's attributes.
func NewPrivacy(eventAttributes, namespace string) Privacy {
	if eventAttributes != "final" {
		return Privacy{Private: eventAttributes == "none"}
	}
	if namespace != "" {
		namespace += ":"
	}
	return Privacy{Private: true, FinalPrefix: strings.TrimSuffix(string(AppendString(nil, namespace)), `"`)}
}
