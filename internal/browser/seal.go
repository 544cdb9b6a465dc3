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

// seal encrypts each of the tokens, wherever a string of the attributes holds it, under a cookie. It does the
// same to sealedPrefix, because users know their own cookies, and could type a text that would read back as another.
func seal(attributes session.Attributes, tokens []string, cookie string) session.Attributes {
	var pairs []string
	for _, text := range append([]string{sealedPrefix}, tokens...) {
		if strings.Contains(string(attributes), text) {
			pairs = append(pairs, text, sealOne(text, cookie))
		}
	}
	if pairs == nil {
		return attributes
	}
	return attributes.MapStrings(strings.NewReplacer(pairs...).Replace)
}

// mapSealed decrypts each text that was sealed under the cookie, and substitutes the result of replace for it.
func mapSealed(attributes session.Attributes, cookie string, replace func(text string) string) session.Attributes {
	open := func(sealed string) string {
		encrypted, _ := base64.RawURLEncoding.DecodeString(sealed[len(sealedPrefix) : len(sealed)-1]) // Open refuses what is damaged
		text, err := cipherOf(cookie).Open(nil, nil, encrypted, nil)
		if _, isToken := session.ParseToken(string(text)); err != nil || !isToken && string(text) != sealedPrefix {
			return sealed
		}
		return replace(string(text))
	}
	return attributes.MapStrings(func(quoted string) string { return sealedPattern.ReplaceAllStringFunc(quoted, open) })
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
