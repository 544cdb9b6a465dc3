// Package keypair reads TLS certificates, their private keys and authorities, and follows their files
// as they are renewed.
package keypair

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
)

// Parse reads a PEM certificate, with any intermediates after it, and its PEM key.
func Parse(cert, key []byte) (*tls.Certificate, error) {
	cert, blocks, err := cleanPEM(cert)
	if err == nil {
		_, err = parseCertificates(blocks) // X509KeyPair checks only the first
	}
	if err != nil {
		return nil, fmt.Errorf("the certificate: %w", err)
	}
	if clean, _, err := cleanPEM(key); err == nil { // X509KeyPair reports a key that is damaged
		key = clean
	}
	pair, err := tls.X509KeyPair(cert, key)
	switch {
	case err == nil:
		return &pair, nil
	case bytes.Contains(key, []byte("ENCRYPTED")):
		return nil, errors.New("the key is encrypted; remove its passphrase with openssl pkey")
	}
	return nil, fmt.Errorf("the certificate and key are not a PEM pair: %s", strings.TrimPrefix(err.Error(), "tls: "))
}

// checkDates fails if the certificate has expired, or if it or an intermediate is not valid yet.
// An expired intermediate is no fault, since the peer may know another path to a root.
func checkDates(pair *tls.Certificate) error {
	if end := pair.Leaf.NotAfter; time.Now().After(end) {
		return fmt.Errorf("the certificate expired at %s; renew it", end.UTC().Format(time.RFC3339))
	}
	for _, der := range pair.Certificate {
		if c, err := x509.ParseCertificate(der); err == nil && time.Now().Before(c.NotBefore) {
			return fmt.Errorf("the certificate is not valid until %s; wait, or correct this host's clock", c.NotBefore.UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// CheckReplacement fails if old is valid at present and next is not. old may be nil.
func CheckReplacement(old, next *tls.Certificate) error {
	if old == nil || checkDates(old) != nil {
		return nil
	}
	return checkDates(next)
}

// Files is a pair in two files, or twice in the same one. It is safe for concurrent use.
type Files struct {
	certPath, keyPath string

	mu        sync.Mutex
	cert, key []byte // the text from which pair was parsed
	pair      *tls.Certificate
	complaint string // the last error logged
}

// Open fails unless the files hold a pair.
func Open(certPath, keyPath string) (*Files, error) {
	f := &Files{certPath: certPath, keyPath: keyPath}
	if err := f.load(); err != nil {
		return nil, err
	}
	return f, nil
}

// Current reads the files and returns their pair; call it for each handshake. A renewal writes
// one file before the other, so while they hold no pair, or one outside its dates, it returns the last good one.
func (f *Files) Current() *tls.Certificate {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.load(); err == nil {
		f.complaint = ""
	} else if err.Error() != f.complaint {
		f.complaint = err.Error()
		slog.Warn("keeping the old certificate", "file", f.certPath, "error", err)
	}
	return f.pair
}

func (f *Files) load() error {
	cert, err := configfile.ReadBytes(f.certPath)
	if err != nil {
		return err
	}
	key, err := configfile.ReadBytes(f.keyPath)
	if err != nil {
		return err
	}
	if f.pair != nil && bytes.Equal(cert, f.cert) && bytes.Equal(key, f.key) {
		return nil
	}
	pair, err := Parse(cert, key)
	if err == nil {
		err = CheckReplacement(f.pair, pair)
	}
	if err == nil {
		f.cert, f.key, f.pair = cert, key, pair
	}
	return err
}
