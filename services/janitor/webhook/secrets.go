package webhook

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
)

const (
	secretPrefix = "whsec_"
	// leastSecretBytes is what Standard Webhooks asks of a secret.
	leastSecretBytes = 24
)

// secrets are the keys that sign each post: one, or during a rotation the old and the new.
type secrets [][]byte

// readSecrets takes secrets on lines of their own, or with spaces or commas between them. A line that begins with # is a comment.
func readSecrets(path string) (secrets, error) {
	text, err := configfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("secretFile: %w", err)
	}
	var words []string
	for _, line := range strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = configfile.Clean(line)
		if strings.HasPrefix(line, "#") {
			continue
		}
		inLine := strings.FieldsFunc(line, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if isPlaceholder(line) || slices.ContainsFunc(inLine, isPlaceholder) {
			return nil, fmt.Errorf(`the secret in %s is a placeholder; make one with: echo "whsec_$(openssl rand -base64 32)"`, path)
		}
		words = append(words, inLine...)
	}
	if len(words) == 0 {
		return nil, fmt.Errorf("secretFile: %s is empty", path)
	}

	var keys secrets
	for _, word := range words {
		encoded, prefixed := strings.CutPrefix(configfile.Clean(word), secretPrefix)
		// openssl and base64 wrap a long secret over two lines, which would otherwise pass for two secrets.
		if len(words) > 1 && !prefixed {
			return nil, fmt.Errorf("the secret in %s must be base64 on one line; if there are several, each must begin with whsec_", path)
		}
		key, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(key) == 0 {
			return nil, fmt.Errorf("the secret in %s must be base64, with or without whsec_ before it", path)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// isPlaceholder is needed because some, such as "changeme", are valid base64.
func isPlaceholder(text string) bool {
	return configfile.IsPlaceholder(strings.TrimPrefix(configfile.Clean(text), secretPrefix))
}

// sign returns the value of the webhook-signature header, which has one signature for each secret.
func (keys secrets) sign(eventID string, now time.Time, body []byte) (string, error) {
	signatures := make([]string, len(keys))
	for i, key := range keys {
		signer, err := standardwebhooks.NewWebhookRaw(key)
		if err != nil {
			return "", err
		}
		if signatures[i], err = signer.Sign(eventID, now, body); err != nil {
			return "", err
		}
	}
	return strings.Join(signatures, " "), nil
}
