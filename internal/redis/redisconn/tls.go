package redisconn

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/keypair"
)

// secure applies the TLS options to t.tls, which is nil unless the URL asks for TLS.
func (t *target) secure(o Options) error {
	if t.tls == nil {
		if o.CA != nil || o.Certificate != nil || o.ServerName != "" {
			return errors.New("a Redis CA, client certificate or server name needs a rediss:// URL")
		}
		return nil
	}
	if strings.ContainsAny(o.ServerName, "/@") {
		return errors.New("the Redis server name must be a name from its certificate, not a URL")
	}
	t.serverName = o.ServerName
	if o.CA != nil {
		var err error
		if t.tls.RootCAs, err = keypair.ParseAuthorities(o.CA); err != nil {
			return fmt.Errorf("the Redis CA: %w", err)
		}
	}
	if o.Certificate != nil {
		if _, err := o.Certificate(); err != nil {
			return fmt.Errorf("the Redis client certificate: %w", err)
		}
		t.tls.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return o.Certificate() }
	}
	return nil
}

// tlsFor returns the TLS settings for a connection to one node, or nil without TLS.
func (t *target) tlsFor(addr string) *tls.Config {
	if t.tls == nil {
		return nil
	}
	host, _, _ := net.SplitHostPort(addr)
	names := slices.Compact([]string{host, t.tls.ServerName})
	if t.serverName != "" {
		names = []string{t.serverName}
	}
	config := t.tls.Clone()
	// A proxy may route by the name in the handshake, which cannot be an IP address.
	if _, err := netip.ParseAddr(names[0]); err != nil {
		config.ServerName = names[0]
	}
	// crypto/tls can check only one name, so verify does all of its checks in its place.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := t.verify(state.PeerCertificates, names); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
	return config
}

// verify checks that a chain is trusted and that its first certificate carries one of the names.
func (t *target) verify(chain []*x509.Certificate, names []string) error {
	leaf, intermediates := chain[0], x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: t.tls.RootCAs, Intermediates: intermediates}); err != nil {
		return err
	}
	if slices.ContainsFunc(names, func(name string) bool { return leaf.VerifyHostname(name) == nil }) {
		return nil
	}
	carried := slices.Clone(leaf.DNSNames)
	for _, ip := range leaf.IPAddresses {
		carried = append(carried, ip.String())
	}
	if len(carried) == 0 {
		// Many self-made certificates have only a common name, which crypto/x509 ignores. It counts
		// when the user has given both that name and the authority.
		if t.serverName != "" && t.tls.RootCAs != nil && strings.EqualFold(leaf.Subject.CommonName, t.serverName) {
			return nil
		}
		carried = []string{cmp.Or(leaf.Subject.CommonName, "nothing")}
	}
	return wrongNameError{carried: carried, wanted: names}
}

// wrongNameError is a trusted certificate that was made for another host.
type wrongNameError struct{ carried, wanted []string }

func (e wrongNameError) Error() string {
	return fmt.Sprintf("its certificate names %q, not %s", strings.Join(e.carried, ", "), strings.Join(e.wanted, " or "))
}
