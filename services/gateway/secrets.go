package gateway

import (
	"bytes"
	"compress/flate"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
)

const (
	minSecretLength = 32
	// compressFrom is the size from which a value is compressed, so that thousands of groups fit into a session.
	compressFrom = 16 << 10
	// compressedMark begins a compressed value. No JSON begins so.
	compressedMark = "z"
)

// sealEncoding is strict, so that a value has only one spelling.
var sealEncoding = base64.RawURLEncoding.Strict()

// secrets seals values under the first line of the cookie secret file, and opens them under any line.
type secrets struct {
	path, client string
	ciphers      atomic.Pointer[[]cipher.AEAD]
}

func newSecrets(path, client string) (*secrets, error) {
	s := &secrets{path: path, client: client}
	return s, s.load()
}

// load keeps the secrets that it has if the file cannot be used.
func (s *secrets) load() error {
	text, err := configfile.Read(s.path)
	if err != nil {
		return err
	}
	lines, err := parseSecrets(string(text))
	if err != nil {
		return fmt.Errorf("%s %w; make a secret with: openssl rand -base64 32", s.path, err)
	}
	var ciphers []cipher.AEAD
	for _, secret := range lines {
		key, _ := hkdf.Key(sha256.New, []byte(secret), nil, s.client, 32) // the length is valid
		block, _ := aes.NewCipher(key)                                    // so is the key's
		aead, _ := cipher.NewGCMWithRandomNonce(block)                    // the block is AES
		ciphers = append(ciphers, aead)
	}
	s.ciphers.Store(&ciphers)
	return nil
}

// parseSecrets returns the lines that are neither empty nor a comment. Its errors go on from the file's name.
func parseSecrets(text string) (lines []string, _ error) {
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		switch line = configfile.Clean(line); {
		case line == "", line == "#", strings.HasPrefix(line, "# "):
		case configfile.IsPlaceholder(line):
			return nil, fmt.Errorf("has a placeholder on line %d", i+1)
		case len(line) < minSecretLength:
			return nil, fmt.Errorf("has fewer than %d characters on line %d", minSecretLength, i+1)
		default:
			lines = append(lines, line)
		}
	}
	if lines == nil {
		return nil, errors.New("holds no secret")
	}
	return lines, nil
}

// seal encrypts a value as JSON. It opens only for the same purpose.
func (s *secrets) seal(purpose string, value any) string {
	plain, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // the values hold only strings and numbers
	if len(plain) >= compressFrom {
		compressed := bytes.NewBufferString(compressedMark)
		writer, _ := flate.NewWriter(compressed, flate.DefaultCompression) // the level is valid
		_, _ = writer.Write(plain)                                         // a buffer takes every write
		_ = writer.Close()
		plain = compressed.Bytes()
	}
	return sealEncoding.EncodeToString((*s.ciphers.Load())[0].Seal(nil, nil, plain, []byte(purpose)))
}

// open is the reverse of seal, and reports whether it worked.
func (s *secrets) open(purpose, sealed string, value any) bool {
	encrypted, err := sealEncoding.DecodeString(sealed)
	if err != nil {
		return false
	}
	for _, aead := range *s.ciphers.Load() {
		plain, err := aead.Open(nil, nil, encrypted, []byte(purpose))
		if err != nil {
			continue
		}
		if compressed, ok := bytes.CutPrefix(plain, []byte(compressedMark)); ok {
			plain, err = io.ReadAll(flate.NewReader(bytes.NewReader(compressed)))
		}
		return err == nil && json.Unmarshal(plain, value) == nil
	}
	return false
}
