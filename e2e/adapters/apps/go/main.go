// Command go is the application in which the adapters' suite tests the Go middleware.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/client"
	"github.com/sojourn-sessions/sojourn/client/middleware"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	seconds, _ := strconv.Atoi(os.Getenv("SOJOURN_TIMEOUT_SECONDS")) // zero is the default
	config := client.Config{
		URL:        os.Getenv("SOJOURN_URL"),
		APIKey:     os.Getenv("SOJOURN_API_KEY"),
		APIKeyFile: os.Getenv("SOJOURN_API_KEY_FILE"),
		Timeout:    time.Duration(seconds) * time.Second,
	}
	if file := os.Getenv("SOJOURN_CA_FILE"); file != "" {
		certificates, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(certificates)
		config.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	}
	sojourn, err := client.New(config)
	if err != nil {
		return err
	}
	sessions, err := middleware.New(sojourn, middleware.Options{
		CookieName: os.Getenv("COOKIE_NAME"), Insecure: true, SharedLogin: os.Getenv("SHARED_LOGIN") == "1",
		Passive: func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/passive/") },
	})
	if err != nil {
		return err
	}
	app := application{sojourn: sojourn, sessions: sessions}
	app.lifetimeSeconds, _ = strconv.Atoi(os.Getenv("LIFETIME_SECONDS"))
	if app.lifetimeSeconds != 0 {
		if lifetime, err := sojourn.CheckLifetime(context.Background(), "", app.lifetimeSeconds); err == nil && lifetime.Warning != "" {
			log.Print(lifetime.Warning)
		}
	}
	server := http.Server{
		Addr:              "127.0.0.1:" + os.Getenv("PORT"),
		Handler:           sessions.Load(hold(os.Getenv("HOLD_URL"), app.routes())),
		ReadHeaderTimeout: time.Minute,
	}
	return server.ListenAndServe()
}

// hold lets a test act between the loading of a request's session and its route.
func hold(base string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := r.URL.Query().Get("hold"); name != "" {
			if answer, err := http.Get(base + "/" + name); err == nil {
				_ = answer.Body.Close()
			}
		}
		next.ServeHTTP(w, r)
	})
}
