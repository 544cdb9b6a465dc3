package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

var (
	user        = flag.String("login", "", "the user to log in")
	credentials = flag.String("credentials", "", "a directory with tls.crt and tls.key, and for -login also token and ca.crt")
)

// logIn calls over TLS as a pod with no API key does. An answer other than 201 is an error.
func logIn() error {
	file := func(name string) string { return filepath.Join(*credentials, name) }
	token, tokenErr := os.ReadFile(file("token"))
	authority, authorityErr := os.ReadFile(file("ca.crt"))
	pair, pairErr := tls.LoadX509KeyPair(file("tls.crt"), file("tls.key"))
	if err := errors.Join(tokenErr, authorityErr, pairErr); err != nil {
		return err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}}
	config.RootCAs.AppendCertsFromPEM(authority)
	client := &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{TLSClientConfig: config}}

	*apiKey = string(token)
	status, answer, err := exchange(client, http.MethodPost, "/v1/sessions", "", fmt.Sprintf(`{"userId": %q}`, *user))
	if err != nil {
		return err
	}
	if status != http.StatusCreated {
		return fmt.Errorf("%d %s: %s", status, http.StatusText(status), answer)
	}
	fmt.Println("201 Created")
	return nil
}
