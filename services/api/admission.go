package api

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/httpconn"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
)

// endpoint is the one way in for every request that can reach Redis: huma's operations, lists
// and forward auth. It authenticates, authorises, applies the limits, traces and counts.
//
// A request holds a slot of its class only while it is being answered. Its body is read before that
// and its answer is sent afterwards, so a slow client holds no slot.
type endpoint struct {
	*Server
	operation string
	class     class
	slots     *limit
	answer    answerFunc

	scopes []string        // a caller needs one of them
	anyone *auth.Principal // if set, no credentials are needed, and every caller is this principal
	// read, if set, checks a request's parameters and reads its body.
	read func(w http.ResponseWriter, r *http.Request) (requestBody, *Problem)
}

// answerFunc serves a request that has been admitted. It sets the headers on w.
type answerFunc func(ctx context.Context, c call, w http.ResponseWriter, r *http.Request) reply

// call is what admission has learnt about a request.
type call struct {
	caller *auth.Principal
	body   []byte
}

// reply is the status of an answer, and its body. Without a body, the answer has been written already.
type reply struct {
	status int
	body   []byte
}

func (s *Server) newEndpoint(operation string, kind class, answer answerFunc) *endpoint {
	// Start the series at 0, or rate() would miss the first errors.
	s.metrics.requests.WithLabelValues(operation, "503")
	s.metrics.duration.WithLabelValues(operation)
	return &endpoint{Server: s, operation: operation, class: kind, slots: s.limits.ofClass[kind], answer: answer}
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	beginAnswer(w, r)
	ctx := r.Context()
	var seen *observation
	if e.observed() {
		ctx, seen = e.observe(e.operation, w, r)
	}
	var answer reply
	verdict := e.authenticate(r)
	if verdict.Caller == nil {
		answer = e.refuseCaller(w, r, verdict)
	} else {
		if e.anyone == nil {
			httpconn.Trust(ctx)
		}
		answer = e.admit(ctx, verdict.Caller, w, r)
	}
	if answer.body != nil {
		e.send(w, answer.status, answer.body)
	}
	if answer.status == http.StatusServiceUnavailable && r.Context().Err() != nil {
		e.metrics.abandoned.WithLabelValues(string(e.class)).Inc()
	}
	e.metrics.countAnswer(e.operation, answer.status, time.Since(began))
	if seen != nil {
		seen.end(ctx, answer.status, verdict)
	}
}

// admit refuses the request of an accepted caller, or has it answered.
func (e *endpoint) admit(ctx context.Context, caller *auth.Principal, w http.ResponseWriter, r *http.Request) reply {
	c := call{caller: caller}
	if e.read != nil {
		body, refusal := e.read(w, r)
		defer e.limits.bytes.release(body.reserved)
		if refusal != nil {
			return e.refuse(w, r, refusal)
		}
		c.body = body.text
	}

	// The context ends when the caller leaves, and a command whose context has ended is not sent to
	// Redis. An ending is the exception: a logout must hold even if nobody waits for its answer.
	if e.class == ending {
		ctx = context.WithoutCancel(ctx)
	}
	var cancel context.CancelFunc
	if e.class == wait {
		ctx, cancel = e.keys.WhileAllowed(ctx, r.Header.Get("Authorization"), e.scopes[0], caller.Realm)
	} else {
		ctx, cancel = context.WithTimeout(ctx, redisconn.Timeout)
	}
	defer cancel()
	if isWithdrawn(ctx) {
		return e.refuse(w, r, withdrawn)
	} else if errors.Is(ctx.Err(), context.Canceled) {
		return e.refuse(w, r, callerGone)
	}
	return e.answerWithinLimits(ctx, c, w, r)
}

// answerWithinLimits takes what the request's work costs, and holds it while the request is answered.
func (e *endpoint) answerWithinLimits(ctx context.Context, c call, w http.ResponseWriter, r *http.Request) reply {
	// A large body waits before it takes a slot, so that the slots stay free for small ones.
	if size := int64(len(c.body)); size > smallBytes {
		if refusal := awaitShare(ctx, e.limits.runningBodies, size, tooManyBytes); refusal != nil {
			return e.refuse(w, r, refusal)
		}
		defer e.limits.runningBodies.Release(size)
	}
	if !e.slots.acquire() {
		return e.refuse(w, r, tooManyRequests)
	}
	defer e.slots.release()

	if e.class == scan {
		ofPath := e.limits.scansOfPath(r.URL.Path)
		if !ofPath.acquire() {
			return e.refuse(w, r, tooManyRequests)
		}
		defer ofPath.release()
		for _, running := range []*semaphore.Weighted{ofPath.running, e.limits.runningScans} {
			if refusal := awaitShare(ctx, running, 1, tooManyRequests); refusal != nil {
				return e.refuse(w, r, refusal)
			}
			defer running.Release(1)
		}
	}
	return e.answer(ctx, c, w, r)
}

// awaitShare acquires part of a semaphore. It returns ifBusy if that takes more than maxWait.
func awaitShare(ctx context.Context, running *semaphore.Weighted, share int64, ifBusy *Problem) *Problem {
	waiting, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	switch err := running.Acquire(waiting, share); {
	case errors.Is(err, context.Canceled):
		return callerGone
	case err != nil:
		return ifBusy
	}
	return nil
}

// withoutCancel returns a context that keeps the request's deadline, but goes on if the caller leaves.
func withoutCancel(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithDeadline(context.WithoutCancel(ctx), deadline)
}

// send writes an answer's body.
func (e *endpoint) send(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	if len(body) <= smallBytes {
		_, _ = w.Write(body) // it fails only if the client has gone
		return
	}
	t := &transfer{bytes: cap(body), setDeadline: http.NewResponseController(w).SetWriteDeadline}
	e.limits.bytes.beginAnswer(t)
	_, _ = w.Write(body)
	if e.limits.bytes.finish(t) {
		e.limits.bytes.release(t.bytes)
	} else {
		e.metrics.slowReaders.Inc()
	}
}
