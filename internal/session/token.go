package session

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

const (
	tokenPrefix = "sjn_"
	secretAt    = len(tokenPrefix) + IDLength
	secretBytes = 16
)

// Strict, so that one secret has one spelling.
var secretEncoding = base64.RawURLEncoding.Strict()

// Token is the credential for one session: sjn_<id><128 random bits>, which is 40 characters. Format 1
// has long tokens, sjn_<id>_<256 random bits>. A token prints as its id; only Reveal gives the text that a user holds.
type Token struct {
	id     ID
	secret [32]byte
	long   bool // all of the secret counts, and not only its first secretBytes
}

// Hash is the SHA-256 of a token's secret, which is all that the store keeps of it.
type Hash = [sha256.Size]byte

// NewToken returns a token for the session, with a random secret.
func NewToken(id ID) Token {
	t := Token{id: id}
	_, _ = rand.Read(t.secret[:secretBytes]) // never fails
	return t
}

// DeriveToken returns the token of a login that can be repeated. Callers who hold the same
// idempotency key and salt agree on it, so it need not be stored.
func DeriveToken(id ID, idempotencyKey, salt string) Token {
	return Token{id: id, secret: sha256.Sum256([]byte("login\x00" + idempotencyKey)), long: true}.Next(salt)
}

var errForeignToken = Errorf(ErrInvalid, "token must be 16 to 512 cookie-safe characters, and not begin %s; "+
	"a cookie cannot hold spaces, quotes, commas, semicolons, backslashes or anything outside ASCII", tokenPrefix)

// ParseForeignToken takes another system's credential for a token. Its id is empty until the store
// has looked it up.
func ParseForeignToken(text string) (Token, error) {
	unsafe := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`",;\`, r) }
	if len(text) < 16 || len(text) > 512 || strings.HasPrefix(text, tokenPrefix) || strings.ContainsFunc(text, unsafe) {
		return Token{}, errForeignToken
	}
	return Token{secret: sha256.Sum256([]byte("import\x00" + text)), long: true}, nil
}

// ParseToken reports whether text has the form of a token: Sojourn's own, or one that may have been imported.
func ParseToken(text string) (Token, bool) {
	if !strings.HasPrefix(text, tokenPrefix) {
		t, err := ParseForeignToken(text)
		return t, err == nil
	}
	if len(text) < secretAt {
		return Token{}, false
	}
	id, ok := ParseID(text[len(tokenPrefix):secretAt])
	t, secret := Token{id: id}, text[secretAt:]
	if len(secret) != secretEncoding.EncodedLen(secretBytes) {
		secret, t.long = strings.CutPrefix(secret, "_")
	}
	if !ok || len(secret) != secretEncoding.EncodedLen(len(t.bytes())) {
		return Token{}, false
	}
	if n, err := secretEncoding.Decode(t.secret[:], []byte(secret)); err != nil || n != len(t.bytes()) {
		return Token{}, false
	}
	return t, true
}

// LooksLikeToken reports whether a text may hold one of Sojourn's tokens, and so must not be repeated.
func LooksLikeToken(text string) bool { return strings.Contains(text, tokenPrefix) }

// ID names the token's session.
func (t Token) ID() ID { return t.id }

// WithID returns a foreign token that knows its session.
func (t Token) WithID(id ID) Token {
	t.id = id
	return t
}

// Long returns a derived token as format 1 derives it. A repeat needs that to agree with a login or
// a rotation that was stored in that format.
func (t Token) Long() Token {
	t.long = true
	return t
}

func (t *Token) bytes() []byte {
	if t.long {
		return t.secret[:]
	}
	return t.secret[:secretBytes]
}

// Hash returns what the store compares.
func (t Token) Hash() Hash { return sha256.Sum256(t.bytes()) }

// Next derives the token that a rotation with this salt gives. Callers who hold the same token
// and salt agree on it, so it need not be stored.
func (t Token) Next(salt string) Token {
	mac := hmac.New(sha256.New, t.bytes())
	mac.Write([]byte(salt))
	return Token{id: t.id, secret: [32]byte(mac.Sum(nil))}
}

// Reveal returns the text that the user holds.
func (t Token) Reveal() string {
	secret := secretEncoding.EncodeToString(t.bytes())
	if t.long {
		secret = "_" + secret
	}
	return tokenPrefix + string(t.id) + secret
}

// String keeps the secret out of logs and errors.
func (t Token) String() string { return "token of " + string(t.id) }

// GoString does the same for %#v.
func (t Token) GoString() string { return t.String() }
