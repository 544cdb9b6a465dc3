package redisconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
)

func misconfigured(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrMisconfigured, fmt.Errorf(format, args...))
}

// explain turns a failure to connect into an ErrMisconfigured if trying again cannot mend it.
// It may probe an address for two seconds, so it is not for the path of a request.
func (c *Conn) explain(err error) error {
	if err == nil || errors.Is(err, ErrMisconfigured) {
		return err
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return explainCertificate(untrusted.Err)
	}
	text := err.Error()
	switch {
	case isLoginError(err):
		return misconfigured("it refused the user or password; %s", c.target.loginRemedy())
	case strings.Contains(text, "ERR DB index"), strings.Contains(text, "ERR SELECT"):
		return misconfigured("it has no database %d (a Cluster has only 0); change the URL's path", c.target.db)
	case redis.IsPermissionError(err) && strings.Contains(text, "'select'"):
		return misconfigured("its user may not choose database %d; add +select to the user's ACL", c.target.db)
	case redis.HasErrorPrefix(err, "DENIED"):
		return misconfigured("it is in protected mode, which admits only its own host; give it a password")
	case isReply(err), errors.Is(err, context.Canceled), errors.Is(err, syscall.ECONNREFUSED):
		return err
	}
	addr := c.target.seeds[len(c.target.seeds)-1] // err came from the last address that Connect tried
	if primary, ok := errors.AsType[primaryError](err); ok {
		addr = primary.addr
	}
	return cmp.Or(c.target.findTLSMismatch(addr), err)
}

// RefusedConnection returns an ErrMisconfigured if err is a refused password or certificate of any
// node, and otherwise nil. It is for start-up: a running service waits for such a node to be mended.
func (c *Conn) RefusedConnection(err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return explainCertificate(untrusted.Err)
	}
	switch {
	case isLoginError(err):
		return misconfigured("a node refused the user or password; give every node the same ones")
	case isRefusalAlert(err):
		return misconfigured("a node requires a client certificate that it trusts; give one with --redis-cert-file and --redis-key-file")
	}
	return nil
}

func isLoginError(err error) bool {
	return redis.IsAuthError(err) || err != nil && strings.Contains(err.Error(), "WRONGPASS")
}

// quotesRemedy is needed because a password is sent as it is: it may really have the quotes.
const quotesRemedy = "the password has quotes around it, which are sent as part of it, so remove them"

func (t *target) loginRemedy() string {
	user, password, _ := t.credentials(context.Background())
	switch {
	case configfile.Quoted(password):
		return quotesRemedy
	case t.password != nil:
		return "check --redis-password-file, and the user in the URL"
	case t.master != "":
		return "the Sentinel let Sojourn in, so give the data nodes' own with --redis-password-file, or ?username= and ?password= in the URL"
	case password == "" && user != "":
		return "the URL has a user but no password, so write redis://:password@host or redis://user:password@host"
	case password == "":
		return "give a password in the URL or with --redis-password-file"
	}
	return "check them in the URL, where special characters must be percent-encoded"
}

func explainCertificate(err error) error {
	if name, ok := errors.AsType[wrongNameError](err); ok {
		return misconfigured("%w; if that is the right server, give its name with --redis-server-name", name)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return misconfigured("its certificate is valid from %s to %s, and it or its issuer is out of date; renew it, or set this host's clock",
			invalid.Cert.NotBefore.Format("2006-01-02 15:04 MST"), invalid.Cert.NotAfter.Format("2006-01-02 15:04 MST"))
	}
	return misconfigured("its certificate is not trusted (%w); give its authority, or the certificate itself, with --redis-ca-file", err)
}

// findTLSMismatch returns nil unless the port proves that the TLS settings are wrong. A reset or a
// silence proves nothing, since a restarting Redis or a proxy without a backend looks the same.
func (t *target) findTLSMismatch(addr string) error {
	if t.tls == nil {
		// The second probe rules out a port that takes both, and whose Redis has just come back.
		if t.probe(addr, true) != probeSilent && t.probe(addr, false) == probeSilent {
			return misconfigured("%s speaks only TLS; begin the URL with rediss://", addr)
		}
		return nil
	}
	plain := make(chan probeResult, 1)
	go func() { plain <- t.probe(addr, false) }()
	switch secure := t.probe(addr, true); {
	case secure == probeRefusedCertificate && t.tls.GetClientCertificate == nil:
		return misconfigured("it requires a client certificate; give one with --redis-cert-file and --redis-key-file")
	case secure == probeRefusedCertificate:
		return misconfigured("it refused the client certificate; --redis-cert-file must be in date, allow client authentication, " +
			"and come from an authority in Redis's tls-ca-cert-file")
	case secure == probeSilent && <-plain == probeAnswered && t.probe(addr, true) == probeSilent:
		return misconfigured("%s does not speak TLS; begin the URL with redis://, or use its TLS port", addr)
	}
	return nil
}
