package redisconn

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"regexp"
	"time"
)

// probeTimeout is short because a probe that gets no answer proves nothing, and is repeated
// with the next attempt to connect.
const probeTimeout = time.Second

// probeResult is what a port did with one PING.
type probeResult int

const (
	probeSilent             probeResult = iota // it was closed or silent, or is not Redis
	probeAnswered                              // Redis answered
	probeRefusedCertificate                    // it asked for a client certificate, then sent a TLS alert
)

// pingReply leaves out -ERR, with which some servers answer plain text on a TLS port.
var pingReply = regexp.MustCompile(`^(\+PONG|-(NOAUTH|NOPERM|LOADING|BUSY|MASTERDOWN|DENIED))\b`)

// probe sends PING to addr, with or without TLS. It sends no password and only serves to word an
// error, so it does not check the server's certificate.
func (t *target) probe(addr string, withTLS bool) probeResult {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	plain := target{mapHost: t.mapHost}
	socket, err := plain.dial(ctx, "tcp", addr)
	if err != nil {
		return probeSilent
	}
	defer socket.Close() //nolint:errcheck // the answer has been read
	deadline, _ := ctx.Deadline()
	_ = socket.SetDeadline(deadline)

	conn, asked := socket, false
	if withTLS {
		conn = tls.Client(socket, t.probeConfig(addr, &asked))
	}
	_, _ = conn.Write([]byte("*1\r\n$4\r\nPING\r\n")) // if this fails, the read finds the alert that says why
	reply, err := bufio.NewReader(conn).ReadSlice('\n')
	switch {
	case pingReply.Match(reply):
		return probeAnswered
	case asked && isRefusalAlert(err):
		return probeRefusedCertificate
	}
	return probeSilent
}

// probeConfig returns TLS settings that set asked when the server asks for a client certificate.
func (t *target) probeConfig(addr string, asked *bool) *tls.Config {
	config := t.tlsFor(addr)
	if config == nil {
		host, _, _ := net.SplitHostPort(addr)
		config = &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	}
	config.InsecureSkipVerify, config.VerifyConnection = true, nil
	configured := config.GetClientCertificate
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		*asked = true
		if configured == nil {
			return new(tls.Certificate), nil
		}
		return configured(request)
	}
	return config
}

// refusalAlert matches the alerts with which a server turns a client's certificate down. crypto/tls
// gives them only as text. "internal error" is left out, since a proxy in trouble sends it.
var refusalAlert = regexp.MustCompile(`certificate|handshake failure|access denied|error decrypting`)

func isRefusalAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" && refusalAlert.MatchString(op.Err.Error())
}
