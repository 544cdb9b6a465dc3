package api

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

var emptyObject = []byte("{}")

// route hands the requests of one operation to huma.
type route struct {
	*Server
	op      *huma.Operation
	handler func(huma.Context)
	// hasSteps says that the operation may change Redis in several steps, so it must be finished even if its caller leaves.
	hasSteps bool
	waits    bool // for events
}

// read is the endpoint's step before admission.
func (r *route) read(w http.ResponseWriter, request *http.Request) (requestBody, *Problem) {
	if refusal := cleanParameters(r.op, request); refusal != nil {
		return requestBody{}, refusal
	}
	body, refusal := r.readBody(w, request)
	switch {
	case refusal != nil:
		return body, refusal
	case r.op.RequestBody == nil && body.text != nil && string(body.text) != "{}":
		return body, invalid("this operation takes no body")
	case r.waits && body.reserved > 0: // it would keep its part of the byte budget for as long as it waits
		return body, pullTooLarge
	}
	return body, nil
}

func (r *route) answer(ctx context.Context, c call, w http.ResponseWriter, request *http.Request) reply {
	var source io.ReadCloser = http.NoBody
	if r.op.RequestBody != nil {
		body := emptyObject
		if c.body != nil {
			var refusal *Problem
			if body, refusal = cleanJSON(c.body); refusal != nil {
				return reply{status: refusal.write(w)}
			}
		}
		source = io.NopCloser(bytes.NewReader(body))
		request.Header.Set("Content-Type", jsonType)
	}
	if r.hasSteps {
		var cancel context.CancelFunc
		ctx, cancel = withoutCancel(ctx)
		defer cancel()
	}
	routed := &routedCall{ResponseWriter: w, caller: c.caller, method: request.Method, hasBody: c.body != nil}
	request = request.WithContext(context.WithValue(ctx, callKey{}, routed))
	request.Body = source
	humaContext := humago.NewContext(r.op, request, routed)
	if r.op.OperationID == "streamEvents" {
		inNewGoroutine(func() { r.handler(humaContext) })
	} else {
		r.handler(humaContext)
	}
	if routed.stream != nil {
		routed.stream(w)
		return reply{status: http.StatusOK}
	}
	if routed.answer == nil {
		w.WriteHeader(routed.status)
	}
	return reply{routed.status, routed.answer}
}

// inNewGoroutine waits for f, and passes its panic on. A goroutine's stack stays large once it has grown. Thousands
// of streams are open at once, so their deep calls run on a goroutine that ends.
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

// routedCall is a request on its way through huma. It is also huma's http.ResponseWriter, and
// keeps the answer for the endpoint to send.
type routedCall struct {
	http.ResponseWriter
	caller  *auth.Principal
	method  string
	hasBody bool // if not, the operation gets emptyObject
	status  int
	answer  []byte
	stream  func(http.ResponseWriter) // if set, it writes the answer after huma has returned
}

func (c *routedCall) WriteHeader(status int) { c.status = status }

func (c *routedCall) Write(p []byte) (int, error) {
	c.answer = append(c.answer, p...)
	return len(p), nil
}

// Unwrap lets huma reach the connection's deadlines.
func (c *routedCall) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// callKey finds the *routedCall in an operation's context.
type callKey struct{}

func callOf(ctx context.Context) *routedCall { return ctx.Value(callKey{}).(*routedCall) }

// callerOf returns an operation's caller. It is the only source of a realm.
func callerOf(ctx context.Context) session.Caller { return callOf(ctx).caller.Caller }
