package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/apiclient"
	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/keypair"
)

// apiClientFlags are those of a command that calls the API.
func apiClientFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("url", "", "`URL` of the API"),
		textFlag("api-key", "", "API `KEY` to call with"),
		textFlag("api-keys-file", "", "the API's keys `FILE`; the first key with the needed scopes is used"),
		textFlag("api-key-file", "", "`FILE` with one key or JWT, read again for each request"),
		textFlag("ca-file", "", "PEM `FILE` of the authorities to trust for the API"),
		textFlag("cert-file", "", "PEM `FILE` of a client certificate for the API"),
		textFlag("key-file", "", "PEM `FILE` of that certificate's key"),
		textFlag("server-name", "", "`NAME` that the API's certificate must carry, if not the URL's host"),
	}
}

// apiClient reads apiClientFlags. needs names the scopes for a message, as in "the scope import".
func apiClient(cmd *cli.Command, needs string, scopes ...string) (*apiclient.Client, error) {
	if cmd.String("url") == "" {
		return nil, errors.New("say where the API is, with --url")
	}
	key, err := callerKey(cmd, needs, scopes)
	if err != nil {
		return nil, err
	}
	secure, err := callerTLS(cmd)
	if err != nil {
		return nil, err
	}
	return apiclient.New(cmd.String("url"), key, secure)
}

// callerKey returns the source of the command's key or JWT.
func callerKey(cmd *cli.Command, needs string, scopes []string) (func() (string, error), error) {
	file, path := cmd.String("api-key-file"), cmd.String("api-keys-file")
	switch key := configfile.Clean(cmd.String("api-key")); {
	case file != "":
		_, err := configfile.Secret(file)
		return func() (string, error) { return configfile.Secret(file) }, err
	case key != "":
		return func() (string, error) { return key, nil }, nil
	case path == "":
		return nil, errors.New("the command needs a key: set --api-key, --api-key-file or --api-keys-file")
	}
	keys, err := auth.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if key.Secret != "" && !slices.ContainsFunc(scopes, func(scope string) bool { return !key.Allows(scope) }) {
			return func() (string, error) { return key.Secret, nil }, nil
		}
	}
	return nil, fmt.Errorf("no key in %s has %s", path, needs)
}

// callerTLS returns nil if no flag concerns TLS.
func callerTLS(cmd *cli.Command) (_ *tls.Config, err error) {
	ca, cert, key := cmd.String("ca-file"), cmd.String("cert-file"), cmd.String("key-file")
	config := &tls.Config{ServerName: cmd.String("server-name"), MinVersion: tls.VersionTLS12}
	switch {
	case ca+cert+key+config.ServerName == "":
		return nil, nil
	case (cert == "") != (key == ""):
		return nil, errors.New("--cert-file and --key-file need each other")
	case cert != "":
		files, err := keypair.Open(cert, key)
		if err != nil {
			return nil, fmt.Errorf("--cert-file and --key-file: %w", err)
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return files.Current(), nil }
	}
	if ca != "" {
		if config.RootCAs, err = keypair.ReadAuthorities(ca); err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
	}
	return config, nil
}
