package tracing

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/keypair"
)

const ignoring = "ignoring an OTEL_ setting; its default applies"

// readEnvironment reports whether traces are wanted. It fails for the settings that the SDK would
// pass over, sending the spans to localhost or in a form that the collector does not expect.
func readEnvironment(log *slog.Logger) (wanted bool, err error) {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			if err := setClean(name, value); err != nil {
				return false, err
			}
		}
	}
	name, endpoint := exporterSetting("ENDPOINT")
	exporters := listSetting("OTEL_TRACES_EXPORTER", "otlp")
	if endpoint == "" || slices.Contains(exporters, "none") || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return false, nil
	}
	if !slices.Contains(exporters, "otlp") {
		return false, errors.New("OTEL_TRACES_EXPORTER must be otlp or none")
	}
	if !isEndpoint(endpoint) {
		return false, fmt.Errorf("%s must look like http://collector:4318, without a user or password", name)
	}
	if name, protocol := exporterSetting("PROTOCOL"); protocol != "" && protocol != "http/protobuf" && protocol != "http/json" {
		return false, fmt.Errorf("%s must be http/protobuf or http/json, which a collector usually takes on port 4318", name)
	}
	if len(exporters) > 1 {
		log.Warn(ignoring, "error", "OTEL_TRACES_EXPORTER: only otlp is supported")
	}
	if slices.ContainsFunc(listSetting("OTEL_PROPAGATORS", "tracecontext"), func(name string) bool { return name != "tracecontext" && name != "baggage" }) {
		log.Warn(ignoring, "error", "OTEL_PROPAGATORS: only tracecontext is supported")
	}
	return true, nil
}

func listSetting(name, fallback string) []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(cmp.Or(os.Getenv(name), fallback)), ",", " "))
}

// takeTLSFiles reads the exporter's PEM files as Sojourn reads all others, and hides their variables
// from the SDK. It returns nil if there are none.
func takeTLSFiles() (_ *tls.Config, err error) {
	caName, ca := exporterSetting("CERTIFICATE")
	certName, cert := exporterSetting("CLIENT_CERTIFICATE")
	_, key := exporterSetting("CLIENT_KEY")
	if ca == "" && cert == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		if config.RootCAs, err = keypair.ReadAuthorities(ca); err != nil {
			return nil, fmt.Errorf("%s: %w", caName, err)
		}
	}
	if cert != "" {
		files, err := keypair.Open(cert, cmp.Or(key, cert))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", certName, err)
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return files.Current(), nil }
	}
	for _, suffix := range []string{"CERTIFICATE", "CLIENT_CERTIFICATE", "TRACES_CERTIFICATE", "TRACES_CLIENT_CERTIFICATE"} {
		err = cmp.Or(err, os.Unsetenv("OTEL_EXPORTER_OTLP_"+suffix))
	}
	return config, err
}

// setClean drops what an env file leaves around a value. The SDK reads the environment itself.
func setClean(name, value string) error {
	if value = configfile.Clean(value); value == "" {
		return os.Unsetenv(name)
	}
	return os.Setenv(name, value)
}

// exporterSetting returns the variable for traces if it is set, and otherwise the general one.
func exporterSetting(suffix string) (name, value string) {
	if name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix; os.Getenv(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, os.Getenv(name)
}

func isEndpoint(text string) bool {
	u, err := url.Parse(text)
	if err != nil {
		return false
	}
	_, err = strconv.ParseUint("0"+u.Port(), 10, 16)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil
}

// logComplaints makes a warning of each setting that the SDK passes over.
func logComplaints(log *slog.Logger) {
	otel.SetLogger(logr.New(&complaints{log}))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		if text := err.Error(); strings.Contains(text, "sampler") || strings.Contains(text, "trace ID ratio") {
			err = fmt.Errorf("OTEL_TRACES_SAMPLER or its _ARG: %w", err) // the SDK names neither
		}
		log.Warn(ignoring, "error", err)
	}))
}

// complaints is a logr.LogSink that logs errors without the values beside them, which may be secret.
type complaints struct{ log *slog.Logger }

func (c *complaints) Error(err error, message string, _ ...any) {
	c.log.Warn(ignoring, "error", fmt.Errorf("%s: %w", message, err))
}

func (*complaints) Init(logr.RuntimeInfo)            {}
func (*complaints) Enabled(int) bool                 { return false }
func (*complaints) Info(int, string, ...any)         {}
func (c *complaints) WithValues(...any) logr.LogSink { return c }
func (c *complaints) WithName(string) logr.LogSink   { return c }
