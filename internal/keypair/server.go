package keypair

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sojourn-sessions/sojourn/internal/pause"
)

// ServerFiles names the files of a TLS listener.
type ServerFiles struct {
	Cert, Key string
	ClientCA  string // if set, every client must show a certificate that it signed
}

// Server is the TLS settings of a listener, which follow their files.
type Server struct {
	files       *Files
	clientCA    string
	pair        atomic.Pointer[tls.Certificate]
	authorities atomic.Pointer[x509.CertPool]
}

// NewServer fails unless the files can be used.
func NewServer(files ServerFiles) (*Server, error) {
	s := &Server{files: &Files{certPath: files.Cert, keyPath: files.Key}, clientCA: files.ClientCA}
	if err := s.loadPair(); err != nil {
		return nil, fmt.Errorf("--tls-cert-file and --tls-key-file: %w", err)
	}
	if err := s.loadAuthorities(); err != nil {
		return nil, fmt.Errorf("--tls-client-ca-file: %w", err)
	}
	return s, nil
}

// Config returns settings under which each handshake uses the newest good files.
func (s *Server) Config() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}, Certificates: []tls.Certificate{*s.pair.Load()}}
		if s.clientCA != "" {
			config.ClientAuth = tls.RequireAndVerifyClientCert
			config.ClientCAs = s.authorities.Load()
		}
		return config, nil
	}}
}

func (s *Server) loadPair() error {
	if err := s.files.load(); err != nil {
		return err
	}
	if err := checkDates(s.files.pair); err != nil {
		return err
	}
	s.pair.Store(s.files.pair)
	return nil
}

func (s *Server) loadAuthorities() error {
	if s.clientCA == "" {
		return nil
	}
	pool, err := ReadAuthorities(s.clientCA)
	if err == nil {
		s.authorities.Store(pool)
	}
	return err
}

// Watch reads the files every second until ctx ends. A bad file leaves the last good one in use.
func (s *Server) Watch(ctx context.Context, log *slog.Logger, metrics prometheus.Registerer) {
	promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sojourn_tls_certificate_expiry_timestamp_seconds", Help: "When the certificate that the listeners show expires.",
	}, func() float64 { return float64(s.pair.Load().Leaf.NotAfter.Unix()) })
	bad := promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "sojourn_tls_file_bad", Help: "1 while the file cannot be used, so that the last good one stays.",
	}, []string{"file"})

	loggedErrors := map[string]string{}
	reload := func(file string, load func() error) {
		err := load()
		if err == nil {
			bad.WithLabelValues(file).Set(0)
			delete(loggedErrors, file)
		} else if err.Error() != loggedErrors[file] {
			bad.WithLabelValues(file).Set(1)
			loggedErrors[file] = err.Error()
			log.Error("keeping the old TLS file", "file", file, "error", err)
		}
	}
	for ctx.Err() == nil {
		reload("certificate", s.loadPair)
		reload("client_ca", s.loadAuthorities)
		pause.For(ctx, time.Second)
	}
}
