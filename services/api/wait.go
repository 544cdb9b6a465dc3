package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
)

// Thousands of pulls and streams wait at once, each on its own goroutine. A goroutine's stack stays large
// once it has grown, and huma needs 16 KiB where the rest needs 8. So huma checks such a request on a
// short-lived goroutine, and the waiting begins after huma has returned.

// waitFunc is the part of an operation that waits and answers. It sets the headers and the status on w.
type waitFunc func(w http.ResponseWriter) reply

// waitAfterReturn has wait give the answer, in place of the operation's handler, which must return no output.
func waitAfterReturn(ctx context.Context, wait waitFunc) { callOf(ctx).wait = wait }

// answerWaiting serves an operation that waits.
func (r *route) answerWaiting(c huma.Context, call *routedCall) reply {
	inNewGoroutine(func() { r.handler(c) })
	if call.wait == nil { // the request was refused
		return reply{c.Status(), call.answer}
	}
	return call.wait(call.ResponseWriter)
}

// problemOfWait returns nil if a wait that has ended with err may be answered.
func (s *Server) problemOfWait(ctx context.Context, operation string, err error) *Problem {
	if isWithdrawn(ctx) {
		return withdrawn
	} else if err != nil {
		return s.problemOf(operation, err)
	}
	return nil
}

// inNewGoroutine waits for f, and passes its panic on.
func inNewGoroutine(f func()) {
	panicked := make(chan any)
	go func() {
		defer func() { panicked <- recover() }()
		f()
	}()
	if cause := <-panicked; cause != nil {
		panic(cause) // net/http logs it
	}
}
