package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/httpconn"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
)

// endpoint is the one way in for every request that can reach Redis: huma's operations, plain
// validation and forward auth. It authenticates, authorises, reserves capacity, traces and counts.
//
// A request holds a place only while it is at work. Its body is read before that and its answer
// is sent afterwards, so a slow client holds none.
type endpoint struct {
	*Server
	operation string
	class     class
	places    *limit
	meter     *meter
	answer    answerFunc

	scope  string          // the scope that a caller needs
	anyone *auth.Principal // if set, no credentials are needed, and every caller is this principal
	// read, if set, checks a request's parameters and returns its body.
	read func(w http.ResponseWriter, r *http.Request) ([]byte, *Problem)
	// timed gives the work a deadline. Plain validation has none, because the store keeps its own
	// and a timer for each request costs CPU.
	timed bool
}

// answerFunc serves a request that has been admitted. It sets the headers and the status on w.
type answerFunc func(ctx context.Context, c call, w http.ResponseWriter, r *http.Request) reply

// call is what admission has learnt about a request. It is an argument because putting it in the
// context would cost an allocation.
type call struct {
	caller *auth.Principal
	body   []byte
}

// reply is the status of an answer, and its body if that has yet to be sent.
type reply struct {
	status int
	body   *buffer
}

func (s *Server) newEndpoint(operation string, answer answerFunc) *endpoint {
	kind := cmp.Or(classOf[operation], write)
	return &endpoint{Server: s, operation: operation, class: kind, places: s.capacity.places[kind], meter: s.metrics.meter(operation), answer: answer}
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
		answer = e.admit(ctx, call{caller: verdict.Caller}, w, r)
	}
	if answer.body != nil {
		e.send(w, answer.body)
	}
	if answer.status == http.StatusServiceUnavailable && r.Context().Err() != nil {
		e.metrics.abandoned.WithLabelValues(string(e.class)).Inc()
	}
	e.meter.observe(began, answer.status)
	if seen != nil {
		seen.end(ctx, answer.status, verdict)
	}
}

// admit refuses the request of an accepted caller, or has it answered.
func (e *endpoint) admit(ctx context.Context, c call, w http.ResponseWriter, r *http.Request) reply {
	if e.capacity.mustYield(e.class) {
		return e.refuse(w, yielded)
	}
	if e.read != nil {
		var refusal *Problem
		if c.body, refusal = e.read(w, r); refusal != nil {
			return e.refuse(w, refusal)
		}
	}

	// The context ends when the caller leaves, and a command whose context has ended is not sent to
	// Redis. An ending is the exception: a logout must hold even if nobody waits for its answer.
	if e.class == ending {
		ctx = context.WithoutCancel(ctx)
	}
	if e.class == wait {
		var cancel context.CancelFunc
		ctx, cancel = e.keys.WhileAllowed(ctx, r.Header.Get("Authorization"), e.scope, c.caller.Realm)
		defer cancel()
	}
	if e.timed {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, redisconn.Timeout)
		defer cancel()
	}
	return e.reserve(ctx, c, w, r)
}

// reserve takes what the request's work costs, and holds it while the request is answered.
func (e *endpoint) reserve(ctx context.Context, c call, w http.ResponseWriter, r *http.Request) reply {
	size, queueing := len(c.body), ctx
	if size > smallBytes || e.class == scan {
		var cancel context.CancelFunc
		queueing, cancel = context.WithTimeout(ctx, maxQueueTime)
		defer cancel()
	}
	// A large body waits before it takes a place, so that the places stay free for small ones.
	if size > smallBytes {
		if !e.capacity.largeBodies.enter(queueing, int64(size)) {
			return e.refuse(w, unlessGone(ctx, tooManyBytes))
		}
		defer e.capacity.largeBodies.leave(int64(size), size)
	}
	if !e.places.take(1) {
		return e.refuse(w, tooManyRequests)
	}
	defer e.places.release(1)
	if e.class == scan {
		return e.workInTurn(ctx, queueing, c, w, r)
	}
	return e.work(ctx, c, w, r)
}

// workInTurn is work for a scan, which waits for its turn until queueing ends.
func (e *endpoint) workInTurn(ctx, queueing context.Context, c call, w http.ResponseWriter, r *http.Request) (answer reply) {
	for _, q := range []*queue{e.capacity.queueOfPath(r.URL.Path), e.capacity.scans} {
		if !q.enter(queueing, 1) {
			return e.refuse(w, unlessGone(ctx, tooManyScans))
		}
		defer func() { q.leave(1, answer.body.size()) }()
	}
	return e.work(ctx, c, w, r)
}

// work has the request answered, unless its caller has left.
func (e *endpoint) work(ctx context.Context, c call, w http.ResponseWriter, r *http.Request) reply {
	if ctx.Err() != nil {
		if isWithdrawn(ctx) {
			return e.refuse(w, withdrawn)
		}
		return e.refuse(w, callerGone)
	}
	return e.answer(ctx, c, w, r)
}

// send writes an answer's body.
func (e *endpoint) send(w http.ResponseWriter, body *buffer) {
	defer body.free()
	if len(*body) <= smallBytes {
		_, _ = w.Write(*body) // it fails only if the client has gone
	} else if !e.capacity.sending.run(cap(*body), http.NewResponseController(w).SetWriteDeadline, func() { _, _ = w.Write(*body) }) {
		e.metrics.slowReaders.Inc()
	}
}
