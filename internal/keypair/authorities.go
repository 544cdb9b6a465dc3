package keypair

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
)

var errNoCertificate = errors.New("it holds no PEM certificate")

// ParseAuthorities returns all the certificates in PEM text, or an error if any is damaged.
func ParseAuthorities(text []byte) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	return pool, addAuthorities(pool, text)
}

// ReadAuthorities is ParseAuthorities for a file.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	text, err := configfile.ReadBytes(path)
	if err != nil {
		return nil, err
	}
	pool, err := ParseAuthorities(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return pool, nil
}

func addAuthorities(pool *x509.CertPool, text []byte) error {
	_, blocks, err := cleanPEM(text)
	if err != nil {
		return err
	}
	certificates, err := parseCertificates(blocks)
	if err == nil && len(certificates) == 0 {
		return errNoCertificate
	}
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return err
}

// TrustSystemFile reads SSL_CERT_FILE as ReadAuthorities would, for every connection that trusts the
// system's authorities. Call it once, in a main package that has "//go:debug x509usefallbackroots=1".
func TrustSystemFile() error {
	text, err := os.ReadFile(os.Getenv("SSL_CERT_FILE")) //nolint:gosec // the path is a setting
	if err != nil {
		return nil // crypto/x509 goes on to the system's directories
	}
	pool, err := x509.SystemCertPool()
	if err == nil {
		err = addAuthorities(pool, text)
	}
	if err != nil && !errors.Is(err, errNoCertificate) { // an empty file is a way to trust none
		return fmt.Errorf("SSL_CERT_FILE: %w", err)
	}
	x509.SetFallbackRoots(pool)
	return nil
}
