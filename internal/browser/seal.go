package browser

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Applications store their Cookie header or their session's key in the session. Whoever can list sessions
// would then hold a usable token. So a browser's tokens are stored encrypted under its session's token,
// which Redis never sees, and the application gets back the text that it stored.

const sealedPrefix = "sojourn-sealed("

var sealedPattern = regexp.MustCompile(regexp.QuoteMeta(sealedPrefix) + `[\w-]+\)`)

func cipherOf(cookie string) cipher.AEAD {
	key := sha256.Sum256([]byte("seal\x00" + cookie))
	block, _ := aes.NewCipher(key[:])              // the key has a valid length
	aead, _ := cipher.NewGCMWithRandomNonce(block) // the block is AES
	return aead
}

func sealOne(token, cookie string) string {
	return sealedPrefix + base64.RawURLEncoding.EncodeToString(cipherOf(cookie).Seal(nil, nil, []byte(token), nil)) + ")"
}

// seal encrypts each of the tokens, wherever a string of the attributes holds it, under a cookie.
func seal(attributes session.Attributes, tokens []string, cookie string) session.Attributes {
	for _, token := range tokens {
		if strings.Contains(string(attributes), token) {
			sealed := sealOne(token, cookie)
			attributes = attributes.MapStrings(func(text string) string { return strings.ReplaceAll(text, token, sealed) })
		}
	}
	return attributes
}

// mapSealed puts what replace makes of a token in the place of each one that was sealed under the cookie.
func mapSealed(attributes session.Attributes, cookie string, replace func(token string) string) session.Attributes {
	return session.Attributes(sealedPattern.ReplaceAllStringFunc(string(attributes), func(sealed string) string {
		encrypted, _ := base64.RawURLEncoding.DecodeString(sealed[len(sealedPrefix) : len(sealed)-1]) // Open refuses what is damaged
		token, err := cipherOf(cookie).Open(nil, nil, encrypted, nil)
		if _, isToken := session.ParseToken(string(token)); err != nil || !isToken {
			return sealed
		}
		return replace(string(token))
	}))
}

// unsealed returns a session with the tokens that its cookie opens.
func unsealed(s *session.Session, cookie string) *session.Session {
	if strings.Contains(string(s.Attributes), sealedPrefix) {
		s.Attributes = mapSealed(s.Attributes, cookie, func(token string) string { return token })
	}
	return s
}

// reseal returns the patch that moves sealed tokens from an old cookie to a new one. It is empty if there are none.
func reseal(attributes session.Attributes, oldCookie, newCookie string) session.Attributes {
	holders := attributes.Containing(sealedPrefix)
	if moved := mapSealed(holders, oldCookie, func(token string) string { return sealOne(token, newCookie) }); moved != holders {
		return moved
	}
	return ""
}
