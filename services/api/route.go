package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

var emptyObject = []byte("{}")

// route hands the requests of one operation to huma.
type route struct {
	*Server
	op       *huma.Operation
	handler  func(huma.Context)
	decoder  *bodyDecoder // nil if the operation takes no body, or decodes it by itself
	waits    bool         // the operation waits for events
	hasSteps bool         // it may change Redis in several steps, so it must be finished even if its caller leaves
}

// read is the endpoint's step before admission.
func (r *route) read(w http.ResponseWriter, request *http.Request) ([]byte, *Problem) {
	if refusal := cleanParameters(r.op, request); refusal != nil {
		return nil, refusal
	}
	body, refusal := r.readBody(w, request)
	switch {
	case refusal != nil:
		return nil, refusal
	case r.op.RequestBody == nil && body != nil && string(body) != "{}":
		return nil, invalid("this operation takes no body")
	case r.waits && len(body) > smallBytes: // it would keep the turn of a large body for as long as it waits
		return nil, pullTooLarge
	}
	return body, nil
}

func (r *route) answer(ctx context.Context, c call, w http.ResponseWriter, request *http.Request) reply {
	hasBody := len(c.body) > 0
	if !hasBody {
		c.body = emptyObject
	}
	routed := &routedCall{ResponseWriter: w, call: c, method: request.Method, hasBody: hasBody}
	var source io.ReadCloser = http.NoBody
	if r.decoder != nil {
		// huma gets only a body that the decoder does not accept. It decodes that, or says what is wrong.
		if routed.decoded = r.decoder.decode(c.body); !routed.decoded.IsValid() {
			body, refusal := cleanJSON(c.body)
			if refusal != nil {
				return reply{status: refusal.write(w)}
			}
			source, request.Header["Content-Type"] = io.NopCloser(bytes.NewReader(body)), jsonType
		}
	}
	if r.hasSteps && !isOneStep(routed.decoded) {
		deadline, _ := ctx.Deadline()
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(context.WithoutCancel(ctx), deadline)
		defer cancel()
	}
	request = request.WithContext(context.WithValue(ctx, callKey{}, routed))
	request.Body = source
	humaContext := humago.NewContext(r.op, request, routed)
	if r.waits {
		return r.answerWaiting(humaContext, routed)
	}
	r.handler(humaContext)
	return reply{humaContext.Status(), routed.answer}
}

// routedCall is a request on its way through huma. It is also huma's http.ResponseWriter, and
// keeps the answer's body for the endpoint to send.
type routedCall struct {
	http.ResponseWriter
	call
	method  string
	hasBody bool          // if not, the operation gets emptyObject
	decoded reflect.Value // the input's Body, if the route has decoded it
	answer  *buffer
	wait    waitFunc // if set, it answers instead of huma
}

func (c *routedCall) WriteHeader(status int) {
	if c.wait == nil {
		c.ResponseWriter.WriteHeader(status)
	}
}

func (c *routedCall) Write(p []byte) (int, error) {
	if c.answer == nil {
		c.answer = newBuffer()
	}
	*c.answer = append(*c.answer, p...)
	return len(p), nil
}

// Unwrap lets huma reach the connection's deadlines.
func (c *routedCall) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// callKey finds the *routedCall in an operation's context.
type callKey struct{}

func callOf(ctx context.Context) *routedCall { return ctx.Value(callKey{}).(*routedCall) }

// callerOf returns an operation's caller. It is the only source of a realm.
func callerOf(ctx context.Context) session.Caller { return callOf(ctx).caller.Caller }
