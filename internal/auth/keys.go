// Package auth turns the credentials of a request into a principal: who is calling, and what they may do.
package auth

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

// The scopes. None includes another.
const (
	Validate = "validate"
	Write    = "write"
	Read     = "read"
	Inspect  = "inspect" // what Read and a user's history show, without attributes' values
	Revoke   = "revoke"
	Lock     = "lock"
	Admin    = "admin"
	Events   = "events"
	Import   = "import"
)

// Scopes lists every scope.
var Scopes = []string{Validate, Write, Read, Inspect, Revoke, Lock, Admin, Events, Import}

// Key is an entry of the keys file: an API key or, in its place, the identity that a JWT must prove.
// Several may share a name, so that the old and the new key both work during a rotation.
type Key struct {
	Name     string `yaml:"name"`
	Realm    string `yaml:"realm"` // empty for the default one
	Secret   string `yaml:"key"`
	Identity `yaml:",inline"`
	Scopes   configfile.Words `yaml:"scopes"`
}

// Identity is the claims iss, aud and sub of a JWT. Each is compared exactly.
type Identity struct {
	Issuer   string `yaml:"issuer"`
	Audience string `yaml:"audience"`
	Subject  string `yaml:"subject"`
}

// check refuses an identity that no JWT could prove, or whose issuer's keys could be forged on their way here.
func (id Identity) check() error {
	switch address, err := url.Parse(id.Issuer); {
	case id.Issuer == "" || id.Audience == "" || id.Subject == "":
		return errors.New("issuer, audience and subject are all needed in place of key")
	case err != nil || address.Hostname() == "" || !IsProtected(address):
		return errors.New("issuer must be a URL that begins with https://, or with http:// on loopback")
	case address.User != nil || strings.ContainsAny(id.Issuer, "?# "):
		return errors.New("issuer cannot have a user, a query, a fragment or a space")
	case strings.Contains(id.Issuer, "/.well-known/"):
		return errors.New("issuer must end before /.well-known/")
	case strings.HasSuffix(id.Subject, "*"):
		return errors.New("subject is compared exactly, so it cannot end in *; give each subject an entry")
	}
	return nil
}

// Allows reports whether the key has a scope.
func (k *Key) Allows(scope string) bool { return slices.Contains(k.Scopes, scope) }

// clean trims the key's fields and checks them.
func (k *Key) clean() error {
	k.Name, k.Realm, k.Secret = strings.TrimSpace(k.Name), strings.TrimSpace(k.Realm), strings.TrimSpace(k.Secret)
	k.Identity = Identity{strings.TrimSpace(k.Issuer), strings.TrimSpace(k.Audience), strings.TrimSpace(k.Subject)}
	isJWT := k.Identity != Identity{}
	switch {
	case k.Name == "" || len(k.Name) > 64 || strings.ContainsFunc(k.Name, unicode.IsControl):
		return errors.New("name must be one line of 1 to 64 bytes")
	case k.Name == "janitor":
		return errors.New("the name janitor is kept for the janitor's own events")
	case k.Name == session.GatewayActor:
		return errors.New("the name " + session.GatewayActor + " is kept for the gateway's own sessions")
	case k.Name == session.ConsoleActor:
		return errors.New("the name " + session.ConsoleActor + " is kept for the console's own events")
	case k.Realm != "" && session.ValidateRealm(k.Realm) != nil:
		return session.ValidateRealm(k.Realm)
	case k.Secret == "" && !isJWT:
		return errors.New("key is missing or empty")
	case k.Secret != "" && isJWT:
		return errors.New("it must have either key, or issuer, audience and subject")
	case configfile.IsPlaceholder(k.Secret):
		return errors.New("key is a placeholder or an unexpanded variable, which anyone could guess; make one with openssl rand -hex 32")
	case strings.ContainsFunc(k.Secret, func(r rune) bool { return r < ' ' || r > '~' }):
		return errors.New("key must be printable ASCII, since it travels in a header")
	case len(k.Scopes) == 0:
		return fmt.Errorf("scopes is missing or empty; the scopes are %s", strings.Join(Scopes, ", "))
	}
	for i, scope := range k.Scopes {
		k.Scopes[i] = strings.ToLower(strings.TrimSpace(scope))
		if !slices.Contains(Scopes, k.Scopes[i]) {
			return fmt.Errorf("scope number %d is unknown; the scopes are %s", i+1, strings.Join(Scopes, ", "))
		}
	}
	if isJWT {
		return k.check()
	}
	return nil
}

// emptiedOnPurpose matches an empty list, or an entry that has been commented out. A file with neither and
// no entry may be one that is still being written.
var emptiedOnPurpose = regexp.MustCompile(`(?m)^(---)?\s*\[\s*\]|^\s*#[#\s]*-[\s{]+(name|realm|key|issuer|audience|subject|scopes):`)

// ReadFile returns the entries of a keys file. It returns none only if the file has been emptied on purpose.
func ReadFile(path string) ([]Key, error) {
	text, err := configfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the API keys: %w", err)
	}
	var keys []Key
	err = configfile.List(text, []string{"name", "realm", "key", "issuer", "audience", "subject", "scopes"}, func(key Key) error {
		if err := key.clean(); err != nil {
			return err
		}
		switch repeated := slices.ContainsFunc(keys, func(other Key) bool { return other.Secret == key.Secret && other.Identity == key.Identity }); {
		case repeated && key.Secret != "":
			return errors.New("its key is also that of an earlier entry")
		case repeated:
			return errors.New("its issuer, audience and subject are also those of an earlier entry")
		}
		keys = append(keys, key)
		return nil
	})
	if err == nil && len(keys) == 0 && !emptiedOnPurpose.Match(text) {
		err = errors.New("it holds no key; add one, or write [] to withdraw them all")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the API keys in %s: %w", path, err)
	}
	return keys, nil
}
