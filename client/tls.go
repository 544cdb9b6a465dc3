package client

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// newTLSConfig returns nil if config names no TLS file.
func newTLSConfig(config Config, scheme string) (*tls.Config, error) {
	switch {
	case config.CAFile == "" && config.CertFile == "" && config.KeyFile == "":
		return nil, nil
	case scheme != "https":
		return nil, errors.New("sojourn: CAFile, CertFile and KeyFile need an https:// URL")
	case config.Transport != nil:
		return nil, errors.New("sojourn: give CAFile, CertFile and KeyFile, or a Transport with its own TLS settings, not both")
	case (config.CertFile == "") != (config.KeyFile == ""):
		return nil, errors.New("sojourn: CertFile and KeyFile need each other")
	}
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if config.CAFile != "" {
		_, authorities, err := readPEM(config.CAFile)
		if err != nil {
			return nil, fmt.Errorf("sojourn: reading CAFile: %w", err)
		} else if len(authorities) == 0 {
			return nil, errors.New("sojourn: CAFile holds no PEM certificate")
		}
		settings.RootCAs = x509.NewCertPool()
		for _, authority := range authorities {
			settings.RootCAs.AddCert(authority)
		}
	}
	if config.CertFile == "" {
		return settings, nil
	}

	first, err := readKeyPair(config.CertFile, config.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("sojourn: reading CertFile and KeyFile: %w", err)
	}
	var last atomic.Pointer[keyPair]
	last.Store(first)
	settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		// A renewal writes one file before the other, and its certificate may not be valid yet.
		// Until the new pair is usable, the last good pair is used.
		if next, err := readKeyPair(config.CertFile, config.KeyFile); err == nil && (next.isValid() || !last.Load().isValid()) {
			last.Store(next)
		}
		return &last.Load().Certificate, nil
	}
	return settings, nil
}

type keyPair struct {
	tls.Certificate
	chain []*x509.Certificate
}

func readKeyPair(certFile, keyFile string) (*keyPair, error) {
	cert, chain, certErr := readPEM(certFile)
	key, _, keyErr := readPEM(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	return &keyPair{pair, chain}, err
}

// isValid allows an expired intermediate, since the server may know another path to a root.
func (p *keyPair) isValid() bool {
	now := time.Now()
	for i, certificate := range p.chain {
		if now.Before(certificate.NotBefore) || i == 0 && now.After(certificate.NotAfter) {
			return false
		}
	}
	return true
}
