package main

import (
	"flag"
	"net/http"
	"path/filepath"
	"time"

	"github.com/sojourn-sessions/sojourn/e2e/kube/stubprovider"
)

var providerURL = flag.String("provider", "", "the issuer's URL, which must lead to port 8443 of this pod")

func serveProvider() error {
	provider := stubprovider.New()
	provider.URL = *providerURL
	server := &http.Server{Addr: ":8443", Handler: provider, ReadHeaderTimeout: 10 * time.Second}
	return server.ListenAndServeTLS(filepath.Join(*credentials, "tls.crt"), filepath.Join(*credentials, "tls.key"))
}
