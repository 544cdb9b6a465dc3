// Command plain is a session store as one writes it by hand: net/http, go-redis with its
// defaults, one string for each session, and no index.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	keyPrefix   = "plain:"
	idleTimeout = 30 * time.Minute
)

type sessions struct {
	redis *redis.Client
	getex bool
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to serve on")
	url := flag.String("redis-url", "redis://127.0.0.1:6379", "where Redis is")
	getex := flag.Bool("getex", false, "validate with GETEX, in place of GET and EXPIRE")
	flag.Parse()

	options, err := redis.ParseURL(*url)
	if err != nil {
		log.Fatal(err)
	}
	s := sessions{redis.NewClient(options), *getex}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/sessions", s.create)
	mux.HandleFunc("GET /v1/session", s.validate)
	server := &http.Server{Addr: *listen, Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

func (s sessions) create(w http.ResponseWriter, r *http.Request) {
	session, err := io.ReadAll(r.Body)
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	token := rand.Text()
	if err := s.redis.Set(r.Context(), keyPrefix+token, session, idleTimeout).Err(); err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	_, _ = io.WriteString(w, `{"token":"`+token+`"}`)
}

// readAndSlide returns a session and moves its deadline.
func (s sessions) readAndSlide(ctx context.Context, key string) ([]byte, error) {
	if s.getex {
		return s.redis.GetEx(ctx, key, idleTimeout).Bytes()
	}
	session, err := s.redis.Get(ctx, key).Bytes()
	if err != nil {
		return nil, err
	}
	return session, s.redis.Expire(ctx, key, idleTimeout).Err()
}

func (s sessions) validate(w http.ResponseWriter, r *http.Request) {
	session, err := s.readAndSlide(r.Context(), keyPrefix+r.Header.Get("Session-Token"))
	switch {
	case errors.Is(err, redis.Nil):
		w.WriteHeader(http.StatusNotFound)
	case err != nil:
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(session) //nolint:gosec // served as JSON
	}
}
